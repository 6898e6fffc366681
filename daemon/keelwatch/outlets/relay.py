"""Keeps one outlet connected and up to date, whichever side goes away."""

import logging
import pkgutil
import time
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Final

from keelwatch.config.outlets import OutletSettings
from keelwatch.messages import Alarm
from keelwatch.outlets.board import Board
from keelwatch.outlets.bookmark import Bookmark, Place
from keelwatch.outlets.outlet import Outlet
from keelwatch.transport.addresses import Remote
from keelwatch.transport.client import Client
from keelwatch.transport.notify import Notifier
from keelwatch.transport.protocol import HEARTBEAT_PERIOD, Heartbeat, Notice
from keelwatch.transport.subscriber import Subscriber

KINDS: Final = {
    "signalk": "Notifications",
    "nmea0183": "BridgeAlerts",
    "mavlink": "StatusTexts",
    "mqtt": "Topics",
    "webhook": "Webhook",
    "prometheus": "Metrics",
    "summary": "Summaries",
}
"""The class in each module."""

TURN: Final = 0.25
"""The most seconds for which the other side goes unheard. An alarm never waits for it."""
PATIENCE, ANSWER = 3.0, 3.0
"""Seconds without a heartbeat after which the service is asked, and that it has to answer."""
FIRST_RETRY, LAST_RETRY = 0.5, 15.0
SETTLED: Final = 10.0
"""Seconds for which a connection must last for the next trouble to be a new one."""

log = logging.getLogger(__name__)


class Relay:
    def __init__(
        self,
        name: str,
        settings: OutletSettings,
        bookmark: Path,
        *,
        state_dir: Path | None = None,
        remote: Remote | None = None,
        grace: float = 0.0,
    ) -> None:
        """`name` is the pipeline's. For `grace` seconds, a service yet to start sounds no horn."""
        kind, chosen = settings.chosen
        outlet = pkgutil.resolve_name(f"{__package__}.{kind}:{KINDS[kind]}")
        self._board = Board(name, Client(state_dir, remote=remote, timeout=ANSWER))
        self._open = partial(outlet, chosen, self._board)
        self._subscribe = partial(Subscriber, state_dir, remote=remote)
        self._bookmark = Bookmark(bookmark) if outlet.journalled else None
        self._notifier = Notifier()
        self._started = self._asked = time.monotonic()
        self._excused_until = self._started + grace
        self._trouble, self._retry = "", FIRST_RETRY
        self._stopping = False

    def stop(self) -> None:
        self._stopping = True

    def run(self) -> None:
        self._notifier.ready()
        try:
            while not self._stopping:
                try:
                    self._connect()
                except OSError as error:
                    self._rest(error.strerror or str(error) or type(error).__name__)
        finally:
            if self._bookmark:
                self._bookmark.save(now=True)

    def _connect(self) -> None:
        """Nothing is queued during an outage: the service's journal is the queue."""
        self._ask()
        place = self._bookmark.place if self._bookmark else None
        feed = self._subscribe(since=place.seq, epoch=place.epoch) if place else self._subscribe()
        with feed, closing(self._open()) as outlet:
            opened = time.monotonic()
            if not self._trouble:
                log.info("connected")
            while not self._stopping:
                outlet.show()
                self._turn(feed, outlet)
                if self._trouble and time.monotonic() > opened + SETTLED:
                    log.info("working again")
                    self._trouble, self._retry = "", FIRST_RETRY
            self._board.fall_silent("Keelwatch has stopped reporting here.")
            outlet.show()

    def _turn(self, feed: Subscriber, outlet: Outlet) -> None:
        message = feed.receive(TURN)
        if isinstance(message, Alarm):
            self._board.apply(message)
            self._deliver(outlet, message)
        elif isinstance(message, Notice) and message.kind == "missed":
            log.warning("%s", message.message)
            outlet.deliver(message)
        age = time.monotonic() - self._asked
        if isinstance(message, Heartbeat) and age > HEARTBEAT_PERIOD / 2:
            self._ask()
        elif self._board.status is None:
            self._fall_silent()
        elif age > PATIENCE:
            self._ask()
        if self._bookmark:
            self._bookmark.save()
        self._notifier.alive()

    def _deliver(self, outlet: Outlet, alarm: Alarm) -> None:
        if self._bookmark is None:
            return
        if self._bookmark.place is None:
            self._ask()  # The service has only now appeared, and its feed begins with old alarms.
        place = self._bookmark.place
        if place is None or place.epoch != alarm.epoch or place.seq < alarm.seq:
            outlet.deliver(alarm)
            self._bookmark.place, self._retry = Place(alarm.epoch, alarm.seq), FIRST_RETRY

    def _ask(self) -> None:
        before = self._board.status
        self._board.refresh()
        self._asked = time.monotonic()
        if (status := self._board.status) is None:
            if before:
                log.warning("the service is silent")
            self._fall_silent()
            return
        if not before:
            log.info("following the service, which runs %s", status.pipeline)
        self._excused_until = 0.0
        if self._bookmark and self._bookmark.place is None:
            # A new outlet is owed no history, unless the service began while it was waiting.
            whole = self._bookmark.damaged or status.uptime < self._asked - self._started
            self._bookmark.place = Place(status.epoch, status.seq_at_start if whole else status.seq)
            self._bookmark.save(now=True)

    def _fall_silent(self) -> None:
        if time.monotonic() < self._excused_until:
            self._board.fall_silent("Keelwatch has not started yet.", "low")
        else:
            self._board.fall_silent("Keelwatch is silent: nothing is being watched.")

    def _rest(self, trouble: str) -> None:
        if trouble != self._trouble:
            log.warning("%s; trying again", trouble)
        self._trouble = trouble
        if self._bookmark:
            self._bookmark.save(now=True)
        until, self._retry = time.monotonic() + self._retry, min(2 * self._retry, LAST_RETRY)
        while time.monotonic() < until and not self._stopping:
            self._notifier.alive()
            time.sleep(TURN)
