"""The rows of one source that share a set of channels: ordered, checked, then aligned."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct, field

from keelwatch.messages import Floats, Ints
from keelwatch.stages import align
from keelwatch.stages.align import Rows
from keelwatch.stages.arrays import last_true
from keelwatch.stages.checks.samples import Memory, Samples, flag_samples
from keelwatch.stages.flags import Flag, Flags
from keelwatch.stages.order import NEVER, Sorter
from keelwatch.stages.plan import Plan

_GAUGE = 4  # Cells over which a new stream's rate is measured.
_FAST = 1.25  # Rows to a cell above which a stream is low-passed.


class Progress(NamedTuple):
    """Once a stream has `reached` a time, no row still to come can change a cell up to `final`."""

    reached: Ints
    final: Ints


class Stream(Struct):
    source: str
    run: str
    columns: Ints
    """The place of each of its channels among the monitor's."""
    memory: Memory
    heard: int = NEVER
    sorter: Sorter = field(default_factory=Sorter)
    rows: Rows | None = None
    ratio: float | None = None
    """Rows to a cell, as measured. A source need not run at the rate that the pipeline expects."""
    gauged: int = NEVER
    filtered: list[int] = []

    @property
    def backlog(self) -> int:
        """How many rows it holds."""
        checked = 0 if self.rows is None else len(self.rows.times)
        return checked + sum(len(times) for times, _ in self.sorter.waiting)

    def afresh(self) -> Stream:
        """The same stream, with none of its past."""
        return Stream(self.source, self.run, self.columns, Memory.empty(len(self.columns)))

    def check(self, plan: Plan) -> None:
        """Run the sample checks over every row that has become final."""
        if (released := self.sorter.release()) is None:
            return
        times, values = released
        values = np.ascontiguousarray(values.T, np.float64)
        samples = Samples(times, values, self.memory, plan, self.columns)
        self.memory = samples.memory
        rows = Rows(times, samples.held, flag_samples(samples, plan, self.columns))
        self.rows = rows if self.rows is None else self.rows + rows
        if self.ratio is None:
            self._gauge(self.rows, plan)

    def progress(self, plan: Plan) -> Progress | None:
        if self.rows is None or self.ratio is None:
            return None
        times = final = self.rows.times
        good = self.rows.flags & (Flag.MISSING | Flag.OUT_OF_RANGE) == 0
        if not good.all():
            # No sample can be nearer to a cell than one that has already come after it.
            complete = np.append(times, NEVER)[last_true(good).min(axis=0)]
            final = np.maximum(times - plan.nanoseconds(align.REACH) - 1, complete)
        if self.filtered:
            ends = np.maximum.accumulate(align.filter_ends(times, self.ratio, plan.period))
            unfinished = ends.searchsorted(np.arange(len(times)), side="right")
            final = np.minimum(final, times[unfinished] - 1)
        return Progress(self.sorter.released_at(np.maximum(times, self.gauged), plan.wait), final)

    def take(self, grid: Ints, previous: int, plan: Plan) -> tuple[Floats, Flags] | None:
        """The cells at the times in `grid`, which follow the cell at `previous`."""
        if self.rows is None:
            return None
        margin = align.half_length(self.ratio or 1) + 1
        reach = plan.nanoseconds(1)
        keep, end = np.searchsorted(self.rows.times, (grid[-1] - reach, grid[-1] + reach))
        rows, self.rows = self.rows[: end + margin], self.rows[max(keep - 2 * margin, 0) :]
        values, flags = align.nearest(rows, grid, plan.period)
        if self.ratio and self.ratio > _FAST:
            flags |= align.flags_between(rows, grid, previous)
        if self.ratio and self.filtered:
            plain = values[self.filtered]
            held = rows.held[self.filtered]
            smooth = align.low_pass(rows.times, held, grid, self.ratio, plan.period)
            values[self.filtered] = np.where(np.isnan(plain + smooth), plain, smooth)
        return values, flags

    def _gauge(self, rows: Rows, plan: Plan) -> None:
        """Measure the rates. Where a gap at the start hides one, the pipeline's word stands."""
        end = int(np.searchsorted(rows.times, rows.times[0] + plan.nanoseconds(_GAUGE)))
        if end == len(rows.times):
            return
        first, declared = rows[: end + 1], 1 / plan.interval[self.columns]
        self.gauged = int(first.times[-1])
        self.ratio = plan.period * end / (self.gauged - int(first.times[0]))
        if declared.max() > _FAST and np.diff(first.times).max() > 2 * plan.period:
            self.ratio = float(declared.max())
        share = (first.flags & Flag.MISSING == 0).mean(axis=1)
        ratios = np.where(share > 0, self.ratio * share, np.minimum(declared, self.ratio))
        plain = plan.command[self.columns] | (plan.turn[self.columns] > 0)
        self.filtered = np.flatnonzero((ratios > _FAST) & ~plain).tolist()
