"""Steady times from clocks that wrap, restart, get set, or are read late."""

from collections import Counter
from typing import Final

from keelwatch.messages import SECOND

DAY: Final = 86_400 * SECOND
MAX_DELAY: Final = 3 * SECOND
"""A message that seems to have taken longer has a clock that wrapped or restarted."""
_DATED: Final = range(946_684_800 * SECOND, 4_102_444_800 * SECOND)  # The years 2000 to 2099.


class Latency:
    """How much later than usual each message arrives, by the sender's own clock.

    Arrival less this delay spaces a burst as it was sampled. It is never far from the arrival,
    whatever the sender's clock does.
    """

    def __init__(self) -> None:
        self.delay = 0
        self._stamp = self._since = -(1 << 62)
        self._least = self._least_before = 1 << 62

    def update(self, arrival: int, stamp: int) -> None:
        if -MAX_DELAY < stamp - self._stamp <= 0:  # An old reading, or a clock that stands still.
            return
        self._stamp, offset = stamp, arrival - stamp
        # Only the last second or two say what is usual, so a slow clock cannot pile up a delay.
        if arrival - self._since > SECOND:
            self._since, self._least_before, self._least = arrival, self._least, offset
        self._least = min(self._least, offset)
        self.delay = offset - min(self._least, self._least_before)
        if self.delay > MAX_DELAY:
            self.delay, self._least, self._least_before = 0, offset, offset


class Steady:
    """A log's stamps as time from its start. Midnight, and a clock that is set, leave no mark."""

    def __init__(self, skipped: Counter[str]) -> None:
        self.utc: int | None = None
        """The Unix time of the start, if the first stamp is a date."""
        self._skipped = skipped
        self._stamp: int | None = None
        self._time = 0

    def __call__(self, stamp: int) -> int:
        if self._stamp is None:
            self._stamp, self.utc = stamp, stamp if stamp in _DATED else None
        step = stamp - self._stamp
        if not 0 <= step <= DAY:
            if -MAX_DELAY < step < 0:
                return self._time
            if self._stamp < DAY and 0 <= step + DAY < DAY // 24:
                step += DAY
            else:
                self._skipped["step of the clock"] += 1
                step = 0
        self._stamp = stamp
        self._time += step
        return self._time
