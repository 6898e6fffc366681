"""Keeps one connection open, through absence, errors and silence."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from pkgutil import resolve_name
from typing import Any, Final

from keelwatch.adapters.feed import Feed
from keelwatch.config.adapters import Adapter
from keelwatch.messages import Block
from keelwatch.sources.buses.sink import Sink
from keelwatch.sources.series import Wanted

# By name, so that only the library in use need be installed.
FEEDS: Final = {
    "mavlink": "streams:MavlinkFeed",
    "nmea0183": "streams:nmea0183_feed",
    "nmea2000": "streams:nmea2000_feed",
    "modbus": "modbus:ModbusFeed",
    "mqtt": "mqtt:MqttFeed",
    "signalk": "signalk:SignalKFeed",
    "raw": "raw:RawFeed",
}
PERIOD: Final = 0.05
"""Seconds from one batch to the next."""
RETRY: Final = 1.0

log = logging.getLogger(__name__)


class Listener:
    def __init__(self, adapter: Adapter, wanted: Wanted) -> None:
        self.skipped = Counter[str]()
        self.trouble = "nothing has come yet"
        """Why nothing is being heard. Empty while something is."""
        self._adapter, self._sink = adapter, Sink(self.skipped, wanted, warn=True)
        self._open: Callable[[Any, Sink], Feed]
        self._open = resolve_name(f"{__package__}.{FEEDS[adapter.protocol]}")

    def batches(self) -> Iterator[list[Block]]:
        """Series, many times a second even when there are none, until a source ends for good."""
        while True:
            try:
                with closing(self._open(self._adapter.source, self._sink)) as feed:
                    yield from self._listen(feed)
            except EOFError:
                return
            except OSError as error:
                self._report(error.strerror or str(error) or type(error).__name__)
            for _ in range(round(RETRY / PERIOD)):
                yield []
                time.sleep(PERIOD)

    def _listen(self, feed: Feed) -> Iterator[list[Block]]:
        """Returns on silence: after a USB reset, a port can stay open and dead."""
        sink, last = self._sink, time.monotonic()
        damage = self.skipped.total()
        while feed.may_be_quiet or time.monotonic() - last < self._adapter.reopen_after:
            heard, end = sink.heard, time.monotonic() + PERIOD
            try:
                while not sink.full and (left := end - time.monotonic()) > 0:
                    feed.poll(left)
            except OSError, EOFError:
                yield feed.take()
                raise
            if sink.heard > heard:
                last, damage = time.monotonic(), self.skipped.total()
                self._report("")
            yield feed.take()
        garbled = self.skipped.total() > damage
        self._report("only noise; check the speed and the protocol" if garbled else "silent")

    def _report(self, trouble: str) -> None:
        """Once for each change, so that a device that is off for a week does not fill the log."""
        if trouble and trouble != self.trouble:
            log.warning("%s: %s; trying again until it works", self._adapter.source.url, trouble)
        elif self.trouble and not trouble:
            log.info("%s: receiving", self._adapter.source.url)
        self.trouble = trouble
