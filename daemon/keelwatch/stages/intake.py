"""Gathers a monitor's streams onto one grid, and decides how far that grid may advance."""

from collections.abc import Iterator, Mapping

import numpy as np
from msgspec import Struct

from keelwatch.messages import Block, Floats, Ints
from keelwatch.stages.checks.samples import Memory
from keelwatch.stages.flags import Flags
from keelwatch.stages.order import NEVER
from keelwatch.stages.plan import Plan
from keelwatch.stages.stream import Progress, Stream

MAX_STREAMS = 256

_CHUNK = 1 << 18  # Window values that are worked on at once.
_MOST_BLOCKS = 64  # Rows are checked together when a step is due, or when this many blocks wait.
_EARLY = 0.01  # Cells look for their sample this much early, so rounding never makes one wait.


class Cells(Struct, frozen=True):
    """A stretch of the grid that ends on a step, as channels by cells."""

    first: int
    """Counted from the start of the grid. Zero means that nothing before it is connected."""
    times: Ints
    values: Floats
    flags: Flags
    known: Ints
    """For each step, the time of the row that completed it, however the rows were cut up."""


class Intake(Struct):
    """A step falls at every hop, placed so that one of them completes the first window."""

    streams: dict[str, Stream] = {}
    origin: int | None = None
    done: int = 0
    """Cells handed on since `origin`."""
    latest: int = NEVER
    """The time of the last row that those cells covered."""
    began: int = NEVER
    """Every source has `wait` from this time to be heard, on the clock of the arrivals."""
    now: int = NEVER
    late: int = 0

    def add(self, block: Block, plan: Plan) -> bool:
        """Take the block's rows of this monitor's channels. Says whether any were of use."""
        picks = [index for index, name in enumerate(block.channels) if name in plan.columns]
        stream = self._stream(block, [block.channels[pick] for pick in picks], plan)
        if len(stream.sorter.waiting) > _MOST_BLOCKS:
            stream.check(plan)
        if stream.backlog > plan.capacity:
            # Its clock has all but stopped, so these rows would never make a window.
            self.late += stream.backlog
            stream.rows, stream.sorter.waiting = None, []
        if self.began == NEVER or self._ends_a_stall(block, stream, plan):
            self.began = _heard_from(block)
        too_late = self._time(self.done - 1, plan) if self.done else NEVER
        taken = stream.sorter.add(
            block.times, block.values.take(picks, axis=1), plan.wait, too_late
        )
        self.late += len(block.times) - taken
        self.now = _heard_from(block)
        if taken:
            stream.heard = int(block.times[-1]) if block.arrival is None else block.arrival
        return taken > 0

    def advance(self, plan: Plan) -> Iterator[Cells]:
        """Every step that no sample still worth waiting for could change."""
        due = self._step_after(self.done, plan) - 1
        if self.origin is not None and self._newest < self._time(due, plan):
            return
        for stream in self.streams.values():
            stream.check(plan)
        progress = {key: stream.progress(plan) for key, stream in self.streams.items()}
        for end in self._stretches(self._ready(progress, plan), plan):
            yield self._take(end, [each for each in progress.values() if each], plan)

    def afresh(self, without: str) -> Intake:
        """A new grid, which still knows who supplies each channel, apart from one source."""
        others = {key: old.afresh() for key, old in self.streams.items() if old.source != without}
        return Intake(others, late=self.late)

    def is_broken_by(self, block: Block, plan: Plan, *, was_silent: bool) -> bool:
        """Whether the block cannot continue this grid, and no other source is keeping it going."""
        own = [stream for stream in self.streams.values() if stream.source == block.source]
        others = [stream for stream in self.streams.values() if stream.source != block.source]
        if any(stream.run != block.run for stream in own) and not others:
            return True
        if not was_silent or not self.streams:
            return False
        if any((block.arrival or 0) - stream.heard <= plan.wait for stream in others):
            return False
        # The silence has had its alarm. To go through the hole now would raise a second one.
        return _after_hole(block, self._newest, plan) or bool(block.times[-1] <= self.latest)

    def has_hole_before(self, block: Block, plan: Plan) -> bool:
        """Whether the block's source will have gone stale on this grid before its first row."""
        own = [each.sorter.newest for each in self.streams.values() if each.source == block.source]
        return bool(own) and _after_hole(block, max(own), plan)

    def owners(self, plan: Plan) -> list[str | None]:
        """The source of each channel, where it has ever had one."""
        owners: list[str | None] = [None] * len(plan.channels)
        for stream in sorted(self.streams.values(), key=lambda stream: stream.heard):
            for column in stream.columns:
                owners[column] = stream.source
        return owners

    @property
    def _newest(self) -> int:
        return max((stream.sorter.newest for stream in self.streams.values()), default=NEVER)

    def _stream(self, block: Block, channels: list[str], plan: Plan) -> Stream:
        key = repr((block.source, *channels))
        if key not in self.streams or self.streams[key].run != block.run:
            if len(self.streams) >= MAX_STREAMS:
                del self.streams[min(self.streams, key=lambda each: self.streams[each].heard)]
            columns = np.array([plan.columns[name] for name in channels])
            self.streams[key] = Stream(block.source, block.run, columns, Memory.empty(len(columns)))
        return self.streams[key]

    def _ends_a_stall(self, block: Block, stream: Stream, plan: Plan) -> bool:
        """Whether nothing has come for long, and now a backlog does. Others' may be behind it."""
        if block.arrival is None or stream.sorter.newest == NEVER:
            return False
        return block.arrival - self.now > plan.wait + int(block.times[-1]) - stream.sorter.newest

    def _ready(self, streams: Mapping[str, Progress | None], plan: Plan) -> int:
        """A channel is given up on once it is `wait` behind and has been quiet for as long."""
        progress = np.full(len(plan.channels), NEVER)
        heard = np.full(len(plan.channels), self.began)
        for key, stream in self.streams.items():
            columns = stream.columns
            heard[columns] = np.maximum(heard[columns], stream.heard)
            if own := streams[key]:
                progress[columns] = np.maximum(progress[columns], own.final[-1])
        allowed = np.where(self.now - heard > plan.wait, plan.wait, plan.max_lag)
        return int(np.maximum(progress, progress.max() - allowed).min())

    def _unused_times(self) -> Ints:
        after = self.latest if self.origin is not None else NEVER
        parts = [each.rows.times for each in self.streams.values() if each.rows is not None]
        times = np.sort(np.concatenate([np.empty(0, np.int64), *parts]), kind="stable")
        return times[times > after]

    def _stretches(self, ready: int, plan: Plan) -> Iterator[int]:
        """Where each stretch of cells ends. Each must be taken before the next is asked for."""
        times = self._unused_times()
        if self.origin is None:
            if not len(times) or ready < times[0]:
                return
            self.origin = self.latest = int(times[0])
        # Across a long hole, run only until its alarms are out, and then start a new grid.
        times = np.concatenate(([self.latest], times))
        for hole in np.flatnonzero(np.diff(times) > plan.patience):
            yield from self._stretches_to(min(ready, int(times[hole]) + plan.patience), times, plan)
            if ready < times[hole + 1]:
                return
            self.origin = self.latest = int(times[hole + 1])
            self.done = 0
        yield from self._stretches_to(ready, times, plan)

    def _stretches_to(self, time: int, row_times: Ints, plan: Plan) -> Iterator[int]:
        assert self.origin is not None
        count = int((time - self.origin) / plan.period + _EARLY) + 2
        while count > self.done and self._time(count - 1, plan) > time:
            count -= 1
        steps = max(_CHUNK // (plan.window * len(plan.channels)), 1)
        while (first := self._step_after(self.done, plan)) <= count:
            end = first + min((count - first) // plan.hop, steps - 1) * plan.hop
            covered = int(row_times.searchsorted(self._time(end - 1, plan), side="right")) - 1
            self.latest = max(self.latest, int(row_times[max(covered, 0)]))
            yield end

    def _take(self, end: int, progress: list[Progress], plan: Plan) -> Cells:
        numbers = np.arange(self.done, end)
        grid, previous = self._times(numbers - _EARLY, plan), self._time(self.done - 1, plan)
        values = np.full((len(plan.channels), len(grid)), np.nan)
        flags = np.zeros(values.shape, np.uint16)
        for stream in self.streams.values():
            if taken := stream.take(grid, previous, plan):
                known = values[stream.columns]
                values[stream.columns] = np.where(np.isnan(known), taken[0], known)
                flags[stream.columns] |= taken[1]
        first, self.done = self.done, end
        steps = np.maximum(grid[:: -plan.hop][::-1], self._times(np.zeros(1), plan))
        return Cells(first, self._times(numbers, plan), values, flags, _known(steps, progress))

    def _time(self, cell: int, plan: Plan) -> int:
        """Where a cell looks for its sample."""
        assert self.origin is not None
        return self.origin + round((cell - _EARLY) * plan.period)

    def _times(self, cells: Floats | Ints, plan: Plan) -> Ints:
        assert self.origin is not None
        times: Ints = self.origin + np.rint(cells * plan.period).astype(np.int64)
        return times

    @staticmethod
    def _step_after(done: int, plan: Plan) -> int:
        return done + 1 + (plan.window - done - 1) % plan.hop


def _heard_from(block: Block) -> int:
    """A log has no arrivals, so there each block is heard for as long as it lasts."""
    return int(block.times[0]) if block.arrival is None else block.arrival


def _after_hole(block: Block, newest: int, plan: Plan) -> bool:
    return int(block.times[0]) - newest > plan.nanoseconds(plan.stale_after.min())


def _known(steps: Ints, progress: list[Progress]) -> Ints:
    known = steps
    for reached, final in progress:
        known = np.maximum(known, reached[np.minimum(final.searchsorted(steps), len(final) - 1)])
    return known
