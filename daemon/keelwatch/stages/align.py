"""From checked rows at any times to the cells of a monitor's grid."""

import math
from functools import lru_cache
from typing import Final

import numpy as np
from msgspec import Struct

from keelwatch.messages import Floats, Ints
from keelwatch.stages.arrays import last_true, next_true, pick
from keelwatch.stages.flags import Flag, Flags

REACH: Final = 0.75
"""A cell takes the nearest sample within this many periods. Jitter then leaves no hole, while a
lost sample does, and nothing is interpolated that would soften a vibration."""

LOBES: Final = 8
"""How many cells the low-pass filter looks each way."""

_PHASES = 64  # To a cell. A sample's place is rounded to one of them.
_CUTOFF = 0.85  # Of the grid's Nyquist frequency.
_GATHER = 1 << 20  # Values gathered at once, which bounds the filter's memory.


class Rows(Struct, frozen=True):
    """Checked rows in time order, as channels by rows."""

    times: Ints
    held: Floats
    """The latest good value. `flags` says whether it belongs to this row."""
    flags: Flags

    def __getitem__(self, part: slice) -> Rows:
        return Rows(self.times[part], self.held[:, part], self.flags[:, part])

    def __add__(self, other: Rows) -> Rows:
        return Rows(
            np.concatenate((self.times, other.times)),
            np.concatenate((self.held, other.held), axis=1),
            np.concatenate((self.flags, other.flags), axis=1),
        )


def nearest(rows: Rows, grid: Ints, period: float) -> tuple[Floats, Flags]:
    """Each cell's nearest sample with its flags, or NaN where there is no good one."""
    count = len(rows.times)
    after = np.searchsorted(rows.times, grid)[None]
    before = after - 1
    present = rows.flags & Flag.MISSING == 0
    if not present.all():
        before = np.where(before < 0, -1, last_true(present)[:, before[0]])
        after = np.where(after < count, next_true(present)[:, after[0] % count], count)
    far = np.iinfo(np.int64).max
    behind = np.where(before >= 0, grid - rows.times[before], far)
    ahead = np.where(after < count, rows.times[after % count] - grid, far)
    found = np.minimum(behind, ahead) <= REACH * period
    chosen = np.where(ahead <= behind, after, before) % count
    flags = pick(rows.flags, chosen) * found
    good = found & (flags & Flag.OUT_OF_RANGE == 0)
    return np.where(good, pick(rows.held, chosen), np.nan), flags


def flags_between(rows: Rows, grid: Ints, previous: int) -> Flags:
    """Every flag raised since the cell before, for streams with several rows to a cell."""
    edges = np.searchsorted(rows.times, np.concatenate(([previous], grid)), side="right")
    padded = np.pad(rows.flags[:, : edges[-1]] & ~np.uint16(Flag.MISSING), ((0, 0), (0, 1)))
    flags: Flags = np.bitwise_or.reduceat(padded, edges[:-1], axis=1) * (np.diff(edges) > 0)
    return flags


def half_length(ratio: float) -> int:
    """How many rows the low-pass filter needs on each side, at `ratio` rows to a cell."""
    return math.ceil(LOBES * ratio)


def filter_ends(times: Ints, ratio: float, period: float) -> Ints:
    """For each row, the last one that its filter needs; past the end if that is still to come.

    Where samples come at under half of `ratio` on both sides, the source has slowed down, and the
    filter would smooth its signal away. It then ends short, at the row that shows this.
    """
    half, longest = half_length(ratio), round(2 * LOBES * period)
    ends = np.arange(len(times)) + half
    sparse = np.concatenate(
        (
            np.arange(len(times))[:half],
            half + np.flatnonzero(times[half:] - times[:-half] > longest),
        )
    )
    ends[sparse] = np.minimum(ends[sparse], times.searchsorted(times[sparse] + longest))
    return ends


def low_pass(times: Ints, values: Floats, grid: Ints, ratio: float, period: float) -> Floats:
    """The band that the grid can carry, at each cell's own time and with no delay; or NaN."""
    half, taps = half_length(ratio), _taps(ratio)
    before = np.clip(np.searchsorted(times, grid, side="right") - 1, 0, len(times) - 1)
    gap = np.maximum(times[np.minimum(before + 1, len(times) - 1)] - times[before], 1)
    phase = np.round(np.clip((grid - times[before]) / gap, 0, 1) * (len(taps) - 1)).astype(int)
    padded = np.pad(values, ((0, 0), (half, half)), mode="edge")
    around = np.lib.stride_tricks.sliding_window_view(padded, 2 * half + 1, axis=1)
    at_once = max(_GATHER // (len(values) * (2 * half + 1)), 1)
    parts = (slice(start, start + at_once) for start in range(0, len(grid), at_once))
    filtered = [(around[:, before[part]] * taps[phase[part]]).sum(axis=-1) for part in parts]
    sparse = filter_ends(times, ratio, period)[before] < before + half
    return np.where(sparse, np.nan, np.concatenate(filtered, axis=1))


@lru_cache(maxsize=16)
def _taps(ratio: float) -> Floats:
    """A Hann-windowed sinc for each fraction of a row by which a cell can follow a sample."""
    half, fractions = half_length(ratio), np.linspace(0, 1, math.ceil(_PHASES / ratio) + 1)
    cells = (np.arange(-half, half + 1) - fractions[:, None]) / ratio
    taps = np.sinc(_CUTOFF * cells) * np.cos(np.pi / 2 * np.clip(cells / LOBES, -1, 1)) ** 2
    normalized: Floats = taps / taps.sum(axis=1, keepdims=True)
    return normalized
