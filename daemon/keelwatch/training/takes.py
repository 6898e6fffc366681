"""Labelled recordings, held in memory because training goes over them many times."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Final

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from keelwatch.config.pipeline import Pipeline
from keelwatch.errors import KeelwatchError
from keelwatch.messages import SECOND, Block, Floats, Ints, is_healthy
from keelwatch.sources.ros.log import bag_parts
from keelwatch.training.dataset import list_recordings

MAX_VALUES: Final = 500_000_000


class Take(Struct, frozen=True):
    """One recording, or a stretch of one."""

    name: str
    label: str
    """Empty if the condition is not known."""
    group: str
    """Takes of one group always fall on the same side of a split."""
    blocks: tuple[Block, ...]
    origin: str = ""
    """Identifies the file that it came from."""
    severity: float | str | None = None

    @property
    def start(self) -> int:
        return int(self.blocks[0].times[0])

    @property
    def end(self) -> int:
        return max(int(block.times[-1]) for block in self.blocks)

    @property
    def seconds(self) -> float:
        return (self.end - self.start) / SECOND

    @property
    def fingerprint(self) -> str:
        """The same for two copies of a recording, whatever they are called."""
        digest = hashlib.sha256()
        for block in self.blocks:
            digest.update(block.values.tobytes())
        return digest.hexdigest()[:16]

    def between(self, start: float, end: float) -> Take | None:
        """The samples from `start` up to `end`, on the take's own clock, if there are any."""
        cuts = (slice(*block.times.searchsorted((start, end))) for block in self.blocks)
        blocks = tuple(
            replace(block, times=block.times[cut], values=block.values[cut])
            for block, cut in zip(self.blocks, cuts, strict=True)
            if cut.stop > cut.start
        )
        return replace(self, blocks=blocks) if blocks else None

    def series(self, channel: str) -> tuple[Ints, Floats]:
        """One channel's times and values, from every block that has it."""
        own = [block for block in self.blocks if channel in block.channels]
        times = [block.times for block in own]
        values = [block.values[:, block.channels.index(channel)] for block in own]
        return np.concatenate([*times, np.empty(0, np.int64)]), np.concatenate([*values, []])

    def with_series(self, channel: str, values: Floats) -> Take:
        """A copy in which these stand for the values of `series(channel)`."""
        blocks, done = list(self.blocks), 0
        for index, block in enumerate(blocks):
            if channel in block.channels:
                changed = block.values.astype(np.float64)
                changed[:, block.channels.index(channel)] = values[done : done + len(changed)]
                blocks[index], done = replace(block, values=changed), done + len(changed)
        return replace(self, blocks=tuple(blocks))


def load_takes(data: Path, pipeline: Pipeline, *, unlabelled: bool = False) -> list[Take]:
    takes, values, origins = [], 0, dict[str, str]()
    for recording in list_recordings(data, unlabelled=unlabelled):
        blocks = []
        for block in recording.blocks(pipeline):
            blocks.append(block)
            if (values := values + block.values.size) > MAX_VALUES:
                raise KeelwatchError(f"{data}: more than {MAX_VALUES:,} values; use fewer logs")
        if (name := str(recording.path)) not in origins:
            origins[name] = _digest(recording.path)
        label, group = recording.label, recording.group or name
        takes.append(Take(name, label, group, tuple(blocks), origins[name], recording.severity))
    return takes


def _digest(log: Path) -> str:
    digest = hashlib.sha256()
    for path in bag_parts(log) if log.is_dir() else [log]:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()[:16]


def labels_of(takes: Iterable[Take]) -> tuple[str, ...]:
    """The healthy class first, then the faults by name."""
    labels = {take.label for take in takes if take.label}
    return tuple(sorted(labels, key=lambda it: (not is_healthy(it), it)))
