"""Steady times from clocks that wrap, restart, get set, or are read late."""

from collections import Counter
from typing import Final

from keelwatch.messages import SECOND

DAY: Final = 86_400 * SECOND
MAX_DELAY: Final = 3 * SECOND
"""A message that seems to have taken longer has a clock that wrapped or restarted."""
_RELAXING: Final = 50  # The least delay is forgotten by a fiftieth of a second each second.
_DATED: Final = range(946_684_800 * SECOND, 4_102_444_800 * SECOND)  # The years 2000 to 2099.


class Latency:
    """How much later than usual each message arrives, by the sender's own clock.

    Arrival less this delay spaces a burst as it was sampled. It is never far from the arrival,
    whatever the sender's clock does.
    """

    def __init__(self) -> None:
        self.delay = 0
        self._least: int | None = None
        self._arrival = 0

    def update(self, arrival: int, stamp: int) -> None:
        offset, least = arrival - stamp, self._least
        if least is not None:
            least += (arrival - self._arrival) // _RELAXING
        if least is None or not 0 <= offset - least <= MAX_DELAY:
            least = offset
        self.delay, self._least, self._arrival = offset - least, least, arrival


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
