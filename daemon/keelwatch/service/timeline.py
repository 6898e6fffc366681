"""Puts the samples of all sources on one clock, the service's own monotonic one."""

from dataclasses import dataclass, field
from typing import Final

from msgspec.structs import replace

from keelwatch.messages import SECOND, Block
from keelwatch.transport.frames import MAX_TIME, Frame, extent
from keelwatch.transport.wire import BadFrame

TOGETHER: Final = 5 * SECOND
"""Logs that start within this time of each other are played side by side."""
STEP_BACK: Final = 60 * SECOND
STEP_AHEAD: Final = 7 * 86_400 * SECOND
"""Beyond these two, a source's clock was set, and its samples are placed afresh."""
MAX_SLEW: Final = 200e-6
DEAD_BAND: Final = SECOND // 50
ESTIMATE_OVER: Final = 10 * SECOND


@dataclass(slots=True)
class _Clock:
    """A source's clock as seen from here."""

    base: int
    """What this computer's clock reads when that one reads zero."""
    lead: int
    """Added to stay after samples that came faster than real time."""
    chosen: int
    _estimates: list[int] = field(default_factory=list)
    _period: int = -1
    _steered: int | None = None

    def steer(self, estimate: int, now: int) -> None:
        """Follow another computer's crystal, which over months drifts by minutes.

        The frame that was delayed least, in this period or the last, gives the best estimate.
        """
        if (period := now // ESTIMATE_OVER) != self._period:
            self._period, self._estimates = period, [*self._estimates[-1:], estimate]
        self._estimates[-1] = min(self._estimates[-1], estimate)
        error = min(self._estimates) - self.base
        if abs(error) > DEAD_BAND and self._steered is not None:
            limit = round(MAX_SLEW * min(now - self._steered, ESTIMATE_OVER))
            self.base += max(-limit, min(limit, error))
        self._steered = now

    @property
    def offset(self) -> int:
        return self.base + self.lead


@dataclass(slots=True)
class _Source:
    run: str
    """The run as the engine knows it, which also changes when the source's clock is set."""
    opening: Frame
    clock: _Clock
    latest: int

    @property
    def live(self) -> bool:
        return self.opening.sent is not None

    def shares_clock_with(self, frame: Frame, now: int) -> bool:
        if not frame.clock or frame.clock != self.opening.clock:
            return False
        # A log of the same channels is the next one, not a companion.
        together = now - self.clock.chosen < TOGETHER and frame.channels != self.opening.channels
        return self.live or together


@dataclass(frozen=True, slots=True)
class Placed:
    block: Block
    offset: int
    fresh: bool
    """The offset is new."""
    stepped: bool
    lag: int | None
    """How old a live block's last sample is."""
    lost: int = 0
    """Blocks that went missing just before this one."""


class Timeline:
    def __init__(self) -> None:
        self._sources: dict[str, _Source] = {}

    def place(self, frame: Frame, block: Block, now: int) -> Placed:
        first, last = extent(block.times)
        if last - first > 100 * STEP_AHEAD:
            raise BadFrame("`times` span more than 700 days; was the clock set meanwhile?")
        source = self._sources.get(frame.source)
        same_run = source is not None and source.opening.run == frame.run
        step = first + source.clock.offset - source.latest if source and same_run else 0
        stepped = not -STEP_BACK <= step <= STEP_AHEAD
        fresh = stepped or not same_run
        if source is None or fresh:
            clock = None if stepped else self._shared_clock(frame, first, now)
            clock = clock or self._new_clock(frame, first, now)
            run = f"{frame.run}@{now}" if stepped else frame.run
            source = _Source(
                run, replace(frame, times=b"", values=b""), clock, first + clock.offset
            )
        if frame.sent is not None:
            source.clock.steer(now - frame.sent, now)
        offset = source.clock.offset
        utc = None if block.utc is None else block.utc - offset
        if max(abs(offset), abs(first + offset), abs(last + offset), abs(utc or 0)) > MAX_TIME:
            raise BadFrame("`times`, `sent` and `utc` are too far apart to be on one clock")
        source.latest = max(source.latest, last + offset)
        self._sources[frame.source] = source
        placed = replace(block, times=block.times + offset, run=source.run, utc=utc)
        lag = now - source.clock.base - last if source.live else None
        return Placed(placed, offset, fresh, stepped, lag)

    def _shared_clock(self, frame: Frame, first: int, now: int) -> _Clock | None:
        """The clock of the same name that is in use, if this run can join it."""
        clocks = (
            each.clock for each in self._sources.values() if each.shares_clock_with(frame, now)
        )
        clock = max(clocks, key=lambda each: each.chosen, default=None)
        own = self._sources.get(frame.source)
        return None if clock and own and first + clock.offset <= own.latest else clock

    def _new_clock(self, frame: Frame, first: int, now: int) -> _Clock:
        base = now - (first if frame.sent is None else frame.sent)
        # A log at full speed leaves its monitors in the future, where all else would be late.
        before = [
            s.latest for name, s in self._sources.items() if name == frame.source or not s.live
        ]
        lead = max((latest + 1 - first - base for latest in before), default=0)
        return _Clock(base, max(0, lead), chosen=now)
