"""DATA: the labelled recordings in a folder or a manifest."""

import csv
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from keelwatch.config.pipeline import Pipeline
from keelwatch.messages import Block
from keelwatch.sources.logs import read_log


class Recording(Struct, frozen=True):
    """A log, or a stretch of one, in a single condition."""

    path: Path
    label: str
    start: float | None = None
    end: float | None = None
    severity: float | None = None
    group: str | None = None

    def blocks(self, pipeline: Pipeline | None) -> Iterator[Block]:
        return read_log(self.path, pipeline)


def list_recordings(data: Path) -> list[Recording]:
    if data.is_file():
        with data.open() as file:
            return [Recording(data.parent / r["file"], r["label"]) for r in csv.DictReader(file)]
    return [Recording(path, path.parent.name) for path in sorted(data.glob("*/*.csv"))]
