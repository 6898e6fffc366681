"""Gathers a monitor's streams onto one grid, and decides how far that grid may advance."""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from keelwatch.messages import Block, Floats, Ints
from keelwatch.stages.checks.samples import Memory
from keelwatch.stages.flags import Flags
from keelwatch.stages.order import NEVER
from keelwatch.stages.plan import Plan
from keelwatch.stages.stream import Stream

MAX_STREAMS = 256
MAX_LAG = 60
"""How many times `wait` a source may fall behind the others while it is still sending."""

_CHUNK = 1 << 19  # Window values that are worked on at once.
_EARLY = 0.01  # Cells look for their sample this much early, so rounding never makes one wait.


class Cells(Struct, frozen=True):
    """A stretch of the grid that ends on a step, as channels by cells."""

    first: int
    """Counted from the start of the grid. Zero means that nothing before it is connected."""
    times: Ints
    values: Floats
    flags: Flags


class Intake(Struct):
    """A step falls at every hop, placed so that one of them completes the first window."""

    streams: dict[str, Stream] = {}
    origin: int | None = None
    done: int = 0
    """Cells handed on since `origin`."""
    latest: int = NEVER
    """The time of the last row that those cells covered."""
    began: int = NEVER
    now: int = NEVER
    late: int = 0

    def add(self, block: Block, plan: Plan) -> bool:
        """Take the block's rows of this monitor's channels. Says whether any were of use."""
        picks = [index for index, name in enumerate(block.channels) if name in plan.channels]
        stream = self._stream(block, [block.channels[pick] for pick in picks], plan)
        too_late = self._cut(plan) if self.done else NEVER
        taken = stream.sorter.add(block.times, block.values[:, picks], plan.wait, too_late)
        self.late += len(block.times) - taken
        # A log has no arrivals, so there each block is heard for as long as it lasts.
        self.now = int(block.times[0]) if block.arrival is None else block.arrival
        if taken:
            stream.heard = int(block.times[-1]) if block.arrival is None else block.arrival
        if self.began == NEVER:
            self.began = self.now
        return taken > 0

    def advance(self, plan: Plan) -> Iterator[Cells]:
        """Every step that no sample still worth waiting for could change."""
        newest = max((stream.sorter.newest for stream in self.streams.values()), default=NEVER)
        due = self._step_after(self.done, plan) - 1
        if self.origin is not None and newest < self._times(due, plan, _EARLY):
            return
        for stream in self.streams.values():
            stream.check(plan)
        ready = self._ready(plan)
        times = self._unused_times()
        if self.origin is None:
            if not len(times) or ready < times[0]:
                return
            self.origin = self.latest = int(times[0])
        # Across a long hole, run only until its alarms are out, and then start a new grid.
        patience = plan.nanoseconds(2 * plan.window + plan.stale_after.max())
        times = np.concatenate(([self.latest], times))
        for hole in np.flatnonzero(np.diff(times) > patience):
            yield from self._cut_until(min(ready, int(times[hole]) + patience), times, plan)
            if ready < times[hole + 1]:
                return
            self.origin = self.latest = int(times[hole + 1])
            self.done = 0
        yield from self._cut_until(ready, times, plan)

    def owners(self, plan: Plan) -> list[str | None]:
        """The source of each channel, where it has ever had one."""
        owners: list[str | None] = [None] * len(plan.channels)
        for stream in sorted(self.streams.values(), key=lambda stream: stream.heard):
            for column in stream.columns:
                owners[column] = stream.source
        return owners

    def _stream(self, block: Block, channels: list[str], plan: Plan) -> Stream:
        key = repr((block.source, *channels))
        if key not in self.streams or self.streams[key].run != block.run:
            if len(self.streams) >= MAX_STREAMS:
                del self.streams[min(self.streams, key=lambda each: self.streams[each].heard)]
            columns = np.array([plan.channels.index(name) for name in channels])
            self.streams[key] = Stream(block.source, block.run, columns, Memory.empty(len(columns)))
        return self.streams[key]

    def _ready(self, plan: Plan) -> int:
        """A channel is given up on once it is `wait` behind and has been quiet for as long."""
        progress = np.full(len(plan.channels), NEVER)
        heard = np.full(len(plan.channels), self.began)
        for stream in self.streams.values():
            columns = stream.columns
            progress[columns] = np.maximum(progress[columns], stream.progress(plan))
            heard[columns] = np.maximum(heard[columns], stream.heard)
        allowed = np.where(self.now - heard > plan.wait, plan.wait, MAX_LAG * plan.wait)
        return int(np.maximum(progress, progress.max() - allowed).min())

    def _unused_times(self) -> Ints:
        after = self.latest if self.origin is not None else NEVER
        parts = [each.rows.times for each in self.streams.values() if each.rows is not None]
        times = np.sort(np.concatenate([np.empty(0, np.int64), *parts]), kind="stable")
        return times[times > after]

    def _cut_until(self, time: int, row_times: Ints, plan: Plan) -> Iterator[Cells]:
        assert self.origin is not None
        count = int((time - self.origin) / plan.period + _EARLY) + 2
        while count > self.done and self._times(count - 1, plan, _EARLY) > time:
            count -= 1
        steps = max(_CHUNK // (plan.window * len(plan.channels)), 1)
        while (first := self._step_after(self.done, plan)) <= count:
            end = first + min((count - first) // plan.hop, steps - 1) * plan.hop
            cells = self._take(end, plan)
            covered = int(np.searchsorted(row_times, self._cut(plan), side="right")) - 1
            self.latest = max(self.latest, int(row_times[max(covered, 0)]))
            yield cells

    def _take(self, end: int, plan: Plan) -> Cells:
        numbers = np.arange(self.done, end)
        grid, previous = self._times(numbers, plan, _EARLY), self._cut(plan)
        values = np.full((len(plan.channels), len(grid)), np.nan)
        flags = np.zeros(values.shape, np.uint16)
        for stream in self.streams.values():
            if taken := stream.take(grid, previous, plan):
                known = values[stream.columns]
                values[stream.columns] = np.where(np.isnan(known), taken[0], known)
                flags[stream.columns] |= taken[1]
        first, self.done = self.done, end
        return Cells(first, self._times(numbers, plan), values, flags)

    def _cut(self, plan: Plan) -> int:
        return int(self._times(self.done - 1, plan, _EARLY))

    def _times(self, numbers: Ints | int, plan: Plan, early: float = 0.0) -> Ints:
        assert self.origin is not None
        times: Ints = self.origin + np.round((numbers - early) * plan.period).astype(np.int64)
        return times

    @staticmethod
    def _step_after(done: int, plan: Plan) -> int:
        return done + 1 + (plan.window - done - 1) % plan.hop
