"""The rows of one source that share a set of channels: ordered, checked, then aligned."""

import numpy as np
from msgspec import Struct, field

from keelwatch.messages import Floats, Ints
from keelwatch.stages import align
from keelwatch.stages.align import Rows
from keelwatch.stages.checks.samples import Memory, Samples, flag_samples
from keelwatch.stages.flags import Flag, Flags
from keelwatch.stages.order import NEVER, Sorter
from keelwatch.stages.plan import Plan

_GAUGE = 4  # Cells over which a new stream's rate is measured.
_FAST = 1.25  # Rows to a cell above which a stream is low-passed.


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
    filtered: list[int] = []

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

    def progress(self, plan: Plan) -> int:
        """The time up to which no row still to come can change a cell."""
        if self.rows is None or self.ratio is None:
            return NEVER
        if self.filtered:
            return int(self.rows.times[: -align.half_length(self.ratio) - 1].max(initial=NEVER))
        complete = int(self.memory.time.min()) if np.isfinite(self.memory.value).all() else NEVER
        return max(int(self.rows.times[-1]) - plan.nanoseconds(align.REACH) - 1, complete)

    def take(self, grid: Ints, previous: int, plan: Plan) -> tuple[Floats, Flags] | None:
        """The cells at the times in `grid`, which follow the cell at `previous`."""
        if self.rows is None:
            return None
        margin = align.half_length(self.ratio or 1) + 1
        reach = plan.nanoseconds(1)
        keep, end = np.searchsorted(self.rows.times, (grid[-1] - reach, grid[-1] + reach))
        rows, self.rows = self.rows[: end + margin], self.rows[max(keep - margin, 0) :]
        values, flags = align.nearest(rows, grid, plan.period)
        if self.ratio and self.ratio > _FAST:
            flags |= align.flags_between(rows, grid, previous)
        if self.ratio and self.filtered:
            plain = values[self.filtered]
            smooth = align.low_pass(rows.times, rows.held[self.filtered], grid, self.ratio)
            values[self.filtered] = np.where(np.isnan(plain + smooth), plain, smooth)
        return values, flags

    def _gauge(self, rows: Rows, plan: Plan) -> None:
        end = int(np.searchsorted(rows.times, rows.times[0] + plan.nanoseconds(_GAUGE)))
        if end == len(rows.times):
            return
        first = rows[: end + 1]
        self.ratio = plan.period * end / float(first.times[-1] - first.times[0])
        share = (first.flags & Flag.MISSING == 0).mean(axis=1)
        plain = plan.command[self.columns] | (plan.turn[self.columns] > 0)
        self.filtered = np.flatnonzero((self.ratio * share > _FAST) & ~plain).tolist()
