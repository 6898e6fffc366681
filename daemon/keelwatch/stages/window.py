"""Slides a window along the grid."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from keelwatch.messages import Floats, Ints
from keelwatch.stages.arrays import tally, total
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
        self._gaps = bool(track.age.any())
        self.flags = self._unread_flags(track)
        flagged = track.flags.any(axis=1)
        self.flags[:, flagged] |= np.bitwise_or.reduce(flags[:, flagged], axis=-1)
        self.newest_flags: Flags = flags[..., -1]
        self.values = self._fill(track)
        """Steps by channels by cells."""
        self._remove_spikes()
        self._unwrap(track)

    @cached_property
    def span(self) -> Floats:
        return self.values[..., -self.plan.span :]

    @cached_property
    def moves(self) -> Floats:
        moves: Floats = self.span[..., 1:] - self.span[..., :-1]
        return np.abs(moves, out=moves)

    @cached_property
    def level(self) -> Floats:
        return total(self.span) / self.plan.span

    @cached_property
    def trend(self) -> Floats:
        """The mean of the span's second half, less that of its first."""
        half = self.span[..., self.plan.span // 2 :]
        trend: Floats = 2 * (total(half) / half.shape[-1] - self.level)
        return trend

    @cached_property
    def noise(self) -> Floats:
        """The mean change from one real sample to the next, which filling leaves as it was."""
        noise: Floats = total(self.moves) / np.maximum(self._samples(self.plan.span - 1), 1)
        return noise

    @cached_property
    def samples(self) -> Ints:
        """How many cells of the window have a sample of their own."""
        return self._samples(self.plan.window)

    @property
    def gap(self) -> Ints:
        """The most cells in a row without one."""
        gap: Ints = self.age.max(axis=-1) if self._gaps else np.zeros(self.flags.shape, np.int64)
        return gap

    def count(self, flag: Flag) -> Ints:
        """How many cells of the window have a flag that a sample check raised."""
        counts, where = np.zeros(self.flags.shape, np.int64), (self.flags & flag).nonzero()
        if len(where[0]):
            counts[where] = tally(self._cell_flags[where] & flag > 0)
        return counts

    def _samples(self, cells: int) -> Ints:
        return (
            tally(self.age[..., -cells:] == 0) if self._gaps else np.full(self.flags.shape, cells)
        )

    def _slide[T: np.generic](self, cells: NDArray[T]) -> NDArray[T]:
        """What `sliding_window_view` gives, at a twentieth of its cost."""
        cells, plan = np.ascontiguousarray(cells), self.plan
        shape, size = (len(self._ends), len(cells), plan.window), cells.itemsize
        start = int(self._ends[0]) + 1 - plan.window
        return np.ndarray(
            shape, cells.dtype, cells, start * size, (plan.hop * size, *cells.strides)
        )

    def _unread_flags(self, track: Track) -> Flags:
        """A channel with no sample yet has nothing to fill from, however slow it may be."""
        unread = np.isnan(track.held[:, self._ends].T)
        overdue = unread & (self.age[..., -1] > self.plan.stale_after)
        return Flag.MISSING.where(unread) | Flag.STALE.where(overdue)

    def _fill(self, track: Track) -> Floats:
        held = self._slide(track.held)
        if not (self._gaps or np.isnan(track.held[:, 0]).any()):
            return np.array(held, order="C")
        filled, rests_on = interpolate(track, self.plan)
        known = self._slide(rests_on) <= self._ends[:, None, None]
        values = np.ascontiguousarray(np.where(known, self._slide(filled), held))
        values[np.isnan(values)] = 0
        return values

    def _remove_spikes(self) -> None:
        """A spike is flagged on the sample after it, which is the first that can know."""
        steps, channels = where = (self.flags & Flag.SPIKE).nonzero()
        if len(steps):
            spikes, values = self._cell_flags[where][:, 1:] & Flag.SPIKE > 0, self.values[where]
            self.values[steps, channels, :-1] = np.where(spikes, values[:, 1:], values[:, :-1])

    def _unwrap(self, track: Track) -> None:
        """Make each angle continuous by whole turns, counting back from its newest value."""
        turn = self.plan.turn
        for angle in turn.nonzero()[0]:
            if not np.ptp(track.held[angle]) < turn[angle] / 2:
                values = self.values[:, angle]
                turns = np.round((values[:, 1:] - values[:, :-1]) / turn[angle])
                values[:, :-1] += turn[angle] * np.cumsum(turns[:, ::-1], axis=1)[:, ::-1]
