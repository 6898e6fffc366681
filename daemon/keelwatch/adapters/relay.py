"""From a listener to the service, with word of how that is going."""

import logging
import time
from collections import Counter
from collections.abc import Mapping
from typing import Final

from keelwatch.adapters.listener import Listener
from keelwatch.config.adapters import Adapter
from keelwatch.config.pipeline import Channel
from keelwatch.sources.mapping import Mapper
from keelwatch.transport.notify import Notifier
from keelwatch.transport.publisher import Publisher

REPORT_EVERY: Final = 60.0
_FIRST_REPORT: Final = 10.0

log = logging.getLogger(__name__)


class Relay:
    def __init__(self, adapter: Adapter, channels: Mapping[str, Channel]) -> None:
        self._channels, self._mapper = channels, Mapper(channels)
        self._listener = Listener(adapter, self._mapper.wants)
        self._notifier = Notifier()
        self._reported = Counter[str]()
        self._found: int | None = None

    def run(self, publisher: Publisher) -> None:
        """An absent device is for the service to raise an alarm about, not for systemd to cure."""
        due, status = time.monotonic() + _FIRST_REPORT, None
        try:
            for batch in self._listener.batches():
                if block := self._mapper.block(batch):
                    publisher.publish(block)
                self._notifier.alive()
                if time.monotonic() >= due:
                    due, status = time.monotonic() + REPORT_EVERY, None
                    self._report_channels()
                    self._report_skipped()
                if status != (status := self._status()):
                    self._notifier.ready(status)
        finally:
            self._notifier.stopping()
            self._report_skipped()

    def _status(self) -> str:
        state = self._listener.trouble or f"receiving {len(self._mapper.seen)} channels"
        return f"{state}; skipped {self._reported.total()}" if self._reported else state

    def _report_channels(self) -> None:
        seen = self._mapper.seen
        if not self._listener.trouble and self._found != len(seen):
            self._found = len(seen)
            if absent := [name for name in self._channels if name not in seen]:
                text = "found %d channels here, but not %s; `keelwatch inspect` lists the fields"
                log.info(text, len(seen), ", ".join(absent[:20]))

    def _report_skipped(self) -> None:
        if (skipped := self._listener.skipped) != self._reported:
            self._reported = skipped.copy()
            log.info("skipped so far: %s", ", ".join(f"{why} ({n})" for why, n in skipped.items()))
