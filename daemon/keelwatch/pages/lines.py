"""Lines for plots, thinned so that they stay small and lose no extreme."""

import math
from typing import Self

import numpy as np
from msgspec import Struct

from keelwatch.messages import Bools, Floats, Ints

_FLOAT32_MAX = float(np.finfo(np.float32).max)


class Drawn(Struct, frozen=True):
    """Offsets from an origin, as float32, which would not do for a latitude or a late time."""

    origin: tuple[float, float]
    x: bytes
    y: bytes
    """NaN lifts the pen."""
    resolution: float
    """The width of the buckets of which only the lowest and highest points remain, or 0."""


class Line:
    """Points in time order. Thinning keeps the lowest and the highest of each bucket."""

    def __init__(self, x: Floats | None = None, y: Floats | None = None, width: float = 0) -> None:
        self.x: Floats = np.empty(0) if x is None else x
        self.y: Floats = np.empty(0) if y is None else y
        self.width = width

    def __len__(self) -> int:
        return len(self.x)

    def extend(self, other: Line) -> None:
        x, y = np.concatenate((self.x, other.x)), np.concatenate((self.y, other.y))
        order = np.argsort(x, kind="stable") if (x[1:] < x[:-1]).any() else slice(None)
        self.x, self.y, self.width = x[order], y[order], max(self.width, other.width)

    def between(self, start: float, end: float = math.inf) -> Self:
        part = slice(self.x.searchsorted(start), self.x.searchsorted(end, side="right"))
        return type(self)(self.x[part], self.y[part], self.width)

    def thinned(self, points: int) -> Self:
        """Widths are powers of two, so thinning again gives what thinning once would have."""
        if len(self) <= points:
            return self
        span = max(float(self.x[-1] - self.x[0]), 1e-9)
        return self.bucketed(2.0 ** math.ceil(math.log2(2 * span / points)))

    def bucketed(self, width: float) -> Self:
        starts = np.flatnonzero(np.diff(self.x // width, prepend=-math.inf))
        if len(starts) * 2 >= len(self) and np.diff(starts, append=len(self)).max(initial=0) <= 2:
            return self
        bucket = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(self)))
        lowest, highest = (
            _first_of_each(self.y == extreme.reduceat(self.y, starts)[bucket], bucket)
            for extreme in (np.minimum, np.maximum)
        )
        kept = np.union1d(np.append(lowest, len(self) - 1), highest)
        return type(self)(self.x[kept], self.y[kept], max(width, self.width))

    def drawn(self, max_gap: float = math.inf) -> Drawn:
        """With the pen lifted over each gap longer than `max_gap`."""
        origin = (float(self.x[0]), float(np.median(self.y))) if len(self) else (0.0, 0.0)
        gaps = np.flatnonzero(np.diff(self.x) > max_gap + 2 * self.width) + 1
        x = np.insert(self.x, gaps, self.x[gaps]) - origin[0]
        y = (np.insert(self.y, gaps, np.nan) - origin[1]).clip(-_FLOAT32_MAX, _FLOAT32_MAX)
        return Drawn(origin, x.astype("<f4").tobytes(), y.astype("<f4").tobytes(), self.width)


def _first_of_each(found: Bools, bucket: Ints) -> Ints:
    places = np.flatnonzero(found)
    return places[np.diff(bucket[places], prepend=-1) > 0]


def merged(spans: Floats, most: int) -> Floats:
    """Rows of start and end, joined where they touch, and then across the shortest gaps."""
    if not len(spans):
        return spans
    spans = spans[np.argsort(spans[:, 0], kind="stable")]
    ends = np.maximum.accumulate(spans[:, 1])
    gaps = spans[1:, 0] - ends[:-1]
    least = np.sort(gaps)[-most] if len(gaps) >= most else 0
    cuts = np.flatnonzero(gaps > max(least, 1e-6))
    return np.column_stack((spans[np.append(0, cuts + 1), 0], ends[np.append(cuts, -1)]))
