"""Giving each row of a log its own time: in order, once, and spread out if stamps are shared."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from keelwatch.messages import SECOND, Bools, Floats, Ints
from keelwatch.sources.table import BadRow, Times

GAP = 1.75
"""A step of more than this many periods is a gap."""
_HEAD_STAMPS = 16
_MAX_HELD_VALUES = 1 << 24


def estimate_rate(steps: Ints) -> float:
    """Samples a second from their intervals, gaps aside, with no more digits than they justify."""
    usual = steps[steps < GAP * np.quantile(steps, 0.5, method="lower")]
    return round_rate(SECOND / usual.mean(), 3 * usual.std() / usual.mean() / len(usual) ** 0.5)


def round_rate(rate: float, tolerance: float) -> float:
    """The roundest rate within a relative tolerance."""
    roundings = (float(f"{rate:.{digits}g}") for digits in range(1, 8))
    return next(r for r in roundings if abs(r / rate - 1) <= np.clip(tolerance, 1e-6, 0.02))


class Timeline:
    """Takes stamped rows in file order, and holds back those that a late row could precede."""

    def __init__(self, rate: float | None, skipped: Counter[str]) -> None:
        self._rate = rate or 0.0
        self._skipped = skipped
        self._held: list[tuple[Times, Floats]] = []
        self._newest: int | None = None
        self._tick = 0  # The usual step between distinct stamps, once it is known.
        self._jitter = 0
        self._coarse = False
        self._base: int | None = None
        self._previous = 0
        self._cursor = -np.inf

    def add(self, stamps: Times, values: Floats) -> None:
        steps = np.diff(stamps, prepend=stamps[0] if self._newest is None else self._newest)
        if self._newest is None and (steps < 0).sum() > 10 * (steps > 0).sum() + 2:
            raise BadRow(np.argmax(steps < 0), "time runs backwards; sort the rows oldest first")
        newest = np.maximum.accumulate(np.maximum(stamps, stamps[0] - steps[0]))
        if (steps < 0).any():
            late = newest - stamps > _lateness(self._tick or _tick_of(stamps))
            if late.any():
                row = np.argmax(late)
                back = (newest[row] - stamps[row]) / SECOND
                raise BadRow(row, f"time goes back by {back:g} s; sort the rows or split the log")
        self._newest = int(newest[-1])
        self._held.append((stamps, values))

    def release(self, *, final: bool) -> Iterator[tuple[Times, Floats]]:
        """The rows whose times are now certain, if there are any."""
        if not self._held:
            return
        stamps, values = (np.concatenate(each) for each in zip(*self._held, strict=True))
        if (stamps[1:] < stamps[:-1]).any():
            order = np.argsort(stamps, kind="stable")
            stamps, values = stamps[order], values[order]
        final = final or values.size > _MAX_HELD_VALUES
        if not self._tick and (final or len(_groups(stamps)[0]) >= _HEAD_STAMPS):
            self._learn(*_merged(stamps, values))
        ready = len(stamps)
        if not final:
            ready = np.searchsorted(stamps, stamps[-1] - _lateness(self._tick)) if self._tick else 0
        self._held = [(stamps[ready:], values[ready:])] if ready < len(stamps) else []
        if ready:
            yield self._placed(stamps[:ready], values[:ready], final)

    def _learn(self, stamps: Times, values: Floats) -> None:
        """Find the stamps' resolution, and the rate of the rows if they come faster than that."""
        self._tick = _tick_of(stamps)
        starts, counts = _groups(stamps)
        if len(starts) < 3:  # No tick is known to be whole.
            self._coarse = len(starts) < len(stamps)
            self._rate = self._rate or counts.max() * SECOND / self._tick
            if len(starts) == 1:
                self._tick = max(self._tick, round(counts[0] * SECOND / self._rate))
            return
        steps = np.diff(stamps[starts])
        ticks = estimate_rate(steps)
        self._jitter = int(np.abs(steps[steps < 1.5 * self._tick] - self._tick).max())
        written, distinct = counts[1:-1], np.add.reduceat(~_repeats(stamps, values), starts)[1:-1]
        each = self._rate / ticks
        if not 0.9 * _usual_count(distinct) <= each <= 1.1 * _usual_count(written):
            # Repeats make the counts uneven. A quiet sensor's equal readings leave them even.
            repeated = distinct.std() < written.std() or (written.max() == 2 > distinct.max())
            each = _usual_count(distinct if repeated else written)
            self._rate = round_rate(each * ticks, 1 / (each * len(starts)))
        self._coarse = each > 1.1 and len(starts) < len(stamps)

    def _placed(self, stamps: Times, values: Floats, final: bool) -> tuple[Times, Floats]:
        first = self._base is None
        if self._base is None:
            self._base = int(stamps[0])
            self._previous = self._base - (1 << 60)
        if not self._coarse and (stamps[1:] > stamps[:-1]).all():
            self._previous = int(stamps[-1])
            return stamps, values
        surplus = _repeats(stamps, values)
        if self._coarse:
            surplus = self._beyond_room(stamps, surplus, first, final)
        if surplus.any():
            self._skipped["repeated row"] += int(surplus.sum())
            stamps, values = stamps[~surplus], values[~surplus]
        if self._coarse:
            return self._on_grid(stamps, self._base), values
        stamps, values = _merged(stamps, values)
        return self._unbunched(stamps), values

    def _beyond_room(self, stamps: Times, repeats: Bools, first: bool, final: bool) -> Bools:
        """Within one coarse stamp equal rows may be real, so only those with no room are not."""
        starts, counts = _groups(stamps)
        excess = np.repeat(counts - np.ceil(self._rate * self._tick / SECOND), counts)
        total = np.cumsum(repeats)
        surplus: Bools = repeats & (total - np.repeat(total[starts], counts) <= excess)
        # A log's first and last stamps have room to spare, so they follow the rest.
        ends = (first & (stamps == stamps[0])) | (final & (stamps == stamps[-1]))
        inner = ~ends
        return repeats if inner.any() and (surplus == repeats)[inner].all() else surplus

    def _on_grid(self, stamps: Times, base: int) -> Times:
        """Rows one period apart, for as long as that agrees with their stamps."""
        starts, counts = _groups(stamps)
        scale = self._rate / SECOND
        room = self._tick * scale  # Everything here is in periods.
        slack = max(2.0, 0.05 * room, 2 * self._jitter * scale) + 1e-6
        placed, cursor = [], self._cursor
        opens = np.round((stamps[starts] - base) * scale, 6)
        for begin, count in zip(opens.tolist(), counts.tolist(), strict=True):
            end = begin + room
            if cursor < begin - slack:  # After a gap, the rows are the last of their tick.
                cursor = max(begin, end - count)
            drift = cursor + count - end
            astray = drift > slack or (drift < -slack and count >= room - slack)
            step = max(end - cursor, room / 2) / count if astray else 1.0
            placed.append((cursor, step))
            cursor += count * step
        self._cursor = cursor
        origins, steps = np.repeat(placed, counts, axis=0).T
        periods = origins + steps * (np.arange(len(stamps)) - np.repeat(starts, counts))
        times: Times = base + np.rint(periods / scale).astype(np.int64)
        return times

    def _unbunched(self, stamps: Times) -> Times:
        """A logger that stalls stamps its backlog all at once, so those rows came before."""
        starts, counts = _groups(stamps)
        room = np.diff(stamps[starts], prepend=self._previous)
        self._previous = int(stamps[-1])
        behind = np.repeat(starts + counts - 1, counts) - np.arange(len(stamps))
        times: Times = stamps - behind * np.repeat(np.minimum(self._tick, room // counts), counts)
        return times


def _lateness(tick: int) -> int:
    """How far out of order a row may be."""
    return min(max(10 * SECOND, 64 * tick), 16_384 * tick)


def _tick_of(stamps: Times) -> int:
    steps = np.diff(np.unique(stamps))
    return int(np.quantile(steps, 0.5, method="lower")) if len(steps) else SECOND


def _usual_count(counts: Ints) -> float:
    return float(counts[np.abs(counts - np.quantile(counts, 0.5, method="lower")) <= 1].mean())


def _groups(stamps: Times) -> tuple[Ints, Ints]:
    """Where each run of equal stamps begins, and its length."""
    starts = np.flatnonzero(np.diff(stamps, prepend=stamps[0] - 1))
    return starts, np.diff(starts, append=len(stamps))


def _repeats(stamps: Times, values: Floats) -> Bools:
    """Which rows equal an earlier one, stamp and all."""
    repeats = np.zeros(len(stamps), bool)
    counts = _groups(stamps)[1]
    shared = np.flatnonzero(np.repeat(counts > 1, counts))
    rows = np.ascontiguousarray(np.column_stack([stamps[shared].view(np.float64), values[shared]]))
    firsts = np.unique(rows.view(f"V{rows.shape[1] * 8}"), return_index=True)[1]
    repeats[np.delete(shared, firsts)] = True
    return repeats


def _merged(stamps: Times, values: Floats) -> tuple[Times, Floats]:
    """Join the rows of one stamp that each hold different channels."""
    starts, counts = _groups(stamps)
    if len(starts) == len(stamps):
        return stamps, values
    joinable = np.add.reduceat(~np.isnan(values), starts).max(axis=1) <= 1
    values = values.copy()
    values[starts[joinable]] = np.fmax.reduceat(values, starts)[joinable]
    keep = np.repeat(~joinable, counts)
    keep[starts] = True
    return stamps[keep], values[keep]
