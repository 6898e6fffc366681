"""DATA: the labelled recordings in a folder, a manifest or one log."""

import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from unicodedata import category, normalize

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from keelwatch.config.pipeline import Pipeline
from keelwatch.errors import KeelwatchError
from keelwatch.messages import CANNOT_ASSESS, SECOND, UNKNOWN, Block, nanoseconds
from keelwatch.sources.logs import SUFFIXES, is_log, read_log
from keelwatch.training.manifest import Entry, is_manifest, read_manifest

HEALTHY = "normal"
MAX_LABEL = 128
_NOT_DATA = re.compile(r"(?i)[.~]|__MACOSX|(read_?me|licen[cs]e|notes|changelog)(\.|$)|readme")


class Recording(Struct, frozen=True):
    """A log, or a stretch of one, in a single condition."""

    path: Path
    label: str
    """Empty if the condition is not known."""
    start: float | None = None
    """Seconds from the log's first row, like `end`, which is not included."""
    end: float | None = None
    severity: float | str | None = None
    group: str | None = None
    """Recordings of one group belong on the same side of a split."""

    def blocks(self, pipeline: Pipeline | None) -> Iterator[Block]:
        return self.crop(read_log(self.path, pipeline))

    def crop(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """This stretch of the log's blocks, with times from 0."""
        bounds = [nanoseconds(self.start or 0), nanoseconds(self.end) if self.end else 1 << 62]
        origin, latest = None, 0
        for block in blocks:
            first, last = np.searchsorted(block.times, bounds)
            if first < last:
                origin = int(block.times[first]) if origin is None else origin
                yield replace(
                    block,
                    times=block.times[first:last] - origin,
                    values=block.values[first:last],
                    utc=None if block.utc is None else block.utc + origin,
                )
            latest = int(block.times[-1])
            if last < len(block.times):
                break
        if origin is None:
            raise self.beyond(latest)

    def beyond(self, latest: int) -> KeelwatchError:
        """For a stretch with no rows, of a log that runs to this time."""
        return KeelwatchError(
            f"{self.path}: no rows from {self.start or 0:g} s to {self.end or math.inf:g} s; "
            f"these count from the log's first row, and it runs to {latest / SECOND:g} s"
        )


def list_recordings(data: Path, *, unlabelled: bool = False) -> list[Recording]:
    """Those with a label, and on request those that a manifest lists without one."""
    if not data.exists():
        raise KeelwatchError(f"{data}: no such folder or file")
    if data.is_dir() and not is_log(data):
        recordings = _in_folder(data)
    elif data.is_file() and is_manifest(data):
        recordings = [_from_entry(entry, data.parent) for entry in read_manifest(data)]
    else:
        recordings = [Recording(data, HEALTHY)]
    # `Normal` and `normal` are one class, spelt as it first comes.
    spellings = {each.label.casefold(): each.label for each in reversed(recordings)}
    wanted = (each for each in recordings if each.label or unlabelled)
    return [replace(each, label=spellings[each.label.casefold()]) for each in wanted]


def _in_folder(folder: Path) -> list[Recording]:
    loose = [path for path in _entries(folder) if is_log(path)]
    manifests = [path for path in loose if path.is_file() and is_manifest(path)]
    if len(manifests) > 1:
        raise KeelwatchError(f"{folder}: it has several manifests; name one, as in {manifests[0]}")
    if manifests:
        return list_recordings(manifests[0], unlabelled=True)
    labelled = [
        Recording(path, _checked(child.name, str(child)))
        for child in _entries(folder)
        if child not in loose
        for path in _logs_under(child)
    ]
    if loose and labelled:
        raise KeelwatchError(
            f"{loose[0]}: it has no label, unlike the logs in {labelled[0].path.parent}; "
            "move it into its label's folder or out of this one"
        )
    if not loose and not labelled:
        raise KeelwatchError(f"{folder}: it holds no logs ({', '.join(SUFFIXES)})")
    return labelled or [Recording(path, HEALTHY) for path in loose]


def _entries(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not _NOT_DATA.match(path.name))


def _logs_under(folder: Path, depth: int = 8) -> Iterator[Path]:
    for path in _entries(folder) if folder.is_dir() and depth else ():
        yield from [path] if is_log(path) else _logs_under(path, depth - 1)


def _from_entry(entry: Entry, folder: Path) -> Recording:
    # Windows turns the slashes round, and macOS takes accents apart.
    others = (normalize(form, entry.file.replace("\\", "/")) for form in ("NFC", "NFD"))
    paths = [folder / name for name in (entry.file, *others)]
    if not (path := next(filter(Path.exists, paths), None)):
        raise KeelwatchError(f"{entry.place}: no such file: {str(paths[0])!r}")
    label = _checked(entry.label, entry.place)
    return Recording(path, label, entry.start, entry.end, entry.severity, entry.group)


def _checked(label: str, place: str) -> str:
    if label.casefold() in (UNKNOWN, CANNOT_ASSESS):
        raise KeelwatchError(
            f"{place}: `{label}` is a verdict of Keelwatch's own; rename the label"
        )
    if len(label) > MAX_LABEL or any(category(each) in ("Cc", "Cs") for each in label):
        raise KeelwatchError(f"{place}: a label is at most {MAX_LABEL} printable characters")
    return label
