"""Stream time: what the engine knows of the time from its inputs alone."""

from datetime import UTC, datetime, timedelta

from msgspec import Struct

from keelwatch.messages import SECOND, Block, Tick
from keelwatch.stages.lifecycle import Moment

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class StreamClock(Struct):
    first: int | None = None
    """The time of the first sample."""
    now: int = 0
    lead: int = 0
    """How far the samples' clock is ahead of the ticks'. A log can be published at any speed."""
    utc: int | None = None
    """The Unix time at which the samples' clock read zero, as their source tells it."""
    host_utc: int | None = None
    ticked: int | None = None

    def note_block(self, block: Block) -> None:
        if self.first is None:
            self.first = int(block.times[0])
        self.now = int(block.times[-1])
        if block.arrival is not None:
            self.lead = self.now - block.arrival
        self.utc = block.utc

    def note_tick(self, tick: Tick) -> int:
        """Gives the time since the tick before."""
        before, self.ticked = self.ticked, tick.time
        self.now = tick.time + self.lead
        self.host_utc = None if tick.utc is None else tick.utc - self.now
        return 0 if before is None else tick.time - before

    def moment(self, time: int | None = None) -> Moment:
        time = self.now if time is None else time
        elapsed = 0 if self.first is None else max(time - self.first, 0)
        zero = self.host_utc if self.utc is None else self.utc
        return Moment(time, round(elapsed / SECOND, 6), None if zero is None else _iso(zero + time))


def _iso(unix: int) -> str:
    when = _EPOCH + timedelta(microseconds=unix // 1000)
    return when.isoformat(timespec="milliseconds").replace("+00:00", "Z")
