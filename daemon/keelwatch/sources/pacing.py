"""Playing recorded blocks back at the speed at which they happened, or a multiple of it."""

import time
from collections.abc import Iterable, Iterator

import numpy as np
from msgspec.structs import replace

from keelwatch.errors import KeelwatchError
from keelwatch.messages import SECOND, Block

PERIOD = 0.05
"""The most real time that one block covers, in seconds."""


def paced(blocks: Iterable[Block], speed: float) -> Iterator[Block]:
    """The same rows in short blocks, each given when its last row is due."""
    if not speed > 0:
        raise KeelwatchError(f"the speed must be above zero, not {speed:g}")
    origin: tuple[int, int] | None = None
    for block in blocks:
        if not len(block.times):
            continue
        # Deadlines count from the start, so a slow consumer does not add up to a drift.
        first, started = origin = origin or (int(block.times[0]), time.monotonic_ns())
        due = (block.times - first) / SECOND / speed
        start = 0
        for end in (*np.flatnonzero(np.diff(due // PERIOD)) + 1, len(due)):
            time.sleep(max(0.0, due[end - 1] - (time.monotonic_ns() - started) / SECOND))
            yield replace(block, times=block.times[start:end], values=block.values[start:end])
            start = end
