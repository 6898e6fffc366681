"""Puts one stream's rows in time order, once each."""

from typing import Final

import numpy as np
from msgspec import Struct

from keelwatch.messages import Floats, Ints

NEVER: Final = -(1 << 62)


class Sorter(Struct):
    """Holds nothing back until the stream first runs backwards, and `wait` from then on.

    An orderly stream so costs no latency. Whether a row is late depends only on the rows before
    it, and never on how they were cut into blocks.
    """

    newest: int = NEVER
    floor: int = NEVER
    """Every row up to this time is final."""
    orderly_until: int | None = None
    """The newest time when it first ran backwards, if it has."""
    waiting: list[tuple[Ints, Floats]] = []

    def add(self, times: Ints, values: Floats, wait: int, too_late: int) -> int:
        """Take rows by channels. Returns how many were in time, and not repeats."""
        newest = np.maximum.accumulate(np.concatenate(([self.newest], times)))
        floors = newest
        if self.orderly_until is not None:
            floors = np.maximum(newest - wait, self.floor)
        elif (backwards := times < newest[:-1]).any():
            first, floors = backwards.argmax(), newest.copy()
            floors[first:] = np.maximum(newest[first:] - wait, newest[first])
            self.orderly_until = int(newest[first])
        self.newest, self.floor = int(newest[-1]), int(floors[-1])
        keep = times > np.maximum(floors[:-1], too_late)
        if kept := int(np.count_nonzero(keep)):
            self.waiting.append((times[keep], values.compress(keep, axis=0)))
        return kept

    def release(self) -> tuple[Ints, Floats] | None:
        """The rows that have become final, in order."""
        if not self.waiting:
            return None
        times, values = (np.concatenate(parts) for parts in zip(*self.waiting, strict=True))
        if self.orderly_until is not None:
            times, first = np.unique(times, return_index=True)
            values = values[first]
        final = np.searchsorted(times, self.floor, side="right")
        self.waiting = [(times[final:], values[final:])] if final < len(times) else []
        return (times[:final], values[:final]) if final else None

    def released_at(self, times: Ints, wait: int) -> Ints:
        """The time that the stream had to reach for rows at `times` to become final."""
        return times if self.orderly_until is None else times + wait * (times > self.orderly_until)
