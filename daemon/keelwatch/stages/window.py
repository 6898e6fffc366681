"""Slides a window along the grid."""

from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from keelwatch.messages import Floats, Ints
from keelwatch.stages.arrays import wrap
from keelwatch.stages.fill import Track, interpolate
from keelwatch.stages.flags import Flag, Flags
from keelwatch.stages.plan import Plan


class Frames:
    """The window that ends at each step of a track, in physical units, with its summaries.

    Arrays are steps by channels. The summaries cover the window's last `plan.span` cells.
    """

    def __init__(self, track: Track, count: int, plan: Plan) -> None:
        """`track` is one window of history and then the new cells, which make `count` in all."""
        self.plan = plan
        length = track.held.shape[1]
        self._ends = np.arange(length - 1, plan.window - 1, -plan.hop)[::-1]
        self.cells: Ints = count - (length - 1 - self._ends)
        """Cells since the grid began. The first few windows are not yet full."""
        self._cell_flags = flags = self._slide(track.flags)
        self.age = self._slide(track.age)
        self.flags: Flags = np.bitwise_or.reduce(flags, axis=-1) | self._unread_flags(track)
        self.newest_flags: Flags = flags[..., -1]
        self.values = self._fill(track)
        """Steps by channels by cells."""
        if (self.flags & Flag.SPIKE).any():
            # A spike is flagged on the sample after it, which is the first that can know.
            spikes = flags[..., 1:] & Flag.SPIKE > 0
            self.values[..., :-1][spikes] = self.values[..., 1:][spikes]
        self._unwrap()

    @cached_property
    def span(self) -> Floats:
        return self.values[..., -self.plan.span :]

    @cached_property
    def moves(self) -> Floats:
        return np.abs(np.diff(self.span))

    @cached_property
    def level(self) -> Floats:
        level: Floats = self.span.mean(axis=-1)
        return level

    @cached_property
    def trend(self) -> Floats:
        """The mean of the span's second half, less that of its first."""
        trend: Floats = 2 * (self.span[..., self.plan.span // 2 :].mean(axis=-1) - self.level)
        return trend

    @cached_property
    def noise(self) -> Floats:
        """The mean change from one real sample to the next, which filling leaves as it was."""
        samples = np.count_nonzero(self.age[..., 1 - self.plan.span :] == 0, axis=-1)
        noise: Floats = self.moves.sum(axis=-1) / np.maximum(samples, 1)
        return noise

    def count(self, flag: Flag) -> Ints:
        """How many cells of the window have a flag that a sample check raised."""
        if not (self.flags & flag).any():
            return np.zeros(self.flags.shape, np.int64)
        counts: Ints = np.count_nonzero(self._cell_flags & flag, axis=-1)
        return counts

    def _slide[T: np.generic](self, cells: NDArray[T]) -> NDArray[T]:
        views = sliding_window_view(cells, self.plan.window, axis=1)
        return views[:, self._ends[0] + 1 - self.plan.window :: self.plan.hop].swapaxes(0, 1)

    def _unread_flags(self, track: Track) -> Flags:
        """A channel with no sample yet has nothing to fill from, however slow it may be."""
        unread = np.isnan(track.held[:, self._ends].T)
        overdue = unread & (self.age[..., -1] > self.plan.stale_after)
        return Flag.MISSING.where(unread) | Flag.STALE.where(overdue)

    def _fill(self, track: Track) -> Floats:
        held = self._slide(track.held)
        if not (track.age.any() or np.isnan(track.held[:, 0]).any()):
            return np.array(held, order="C")
        filled, rests_on = interpolate(track, self.plan)
        known = self._slide(rests_on) <= self._ends[:, None, None]
        values = np.ascontiguousarray(np.where(known, self._slide(filled), held))
        values[np.isnan(values)] = 0
        return values

    def _unwrap(self) -> None:
        """Make each angle continuous, counting back from its newest value."""
        if len(angles := np.flatnonzero(self.plan.turn)):
            backwards = self.values[:, angles, ::-1]
            steps = wrap(np.diff(backwards), self.plan.turn[angles])
            self.values[:, angles, :-1] = (backwards[..., :1] + np.cumsum(steps, -1))[..., ::-1]
