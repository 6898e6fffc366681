"""Follows the service, and remembers a bounded past of what it said."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Final

from keelwatch.console.spectra import Spectra
from keelwatch.errors import KeelwatchError
from keelwatch.messages import Alarm, Verdict
from keelwatch.pages.plots import Plots
from keelwatch.transport.addresses import Remote
from keelwatch.transport.client import Client
from keelwatch.transport.notify import Notifier
from keelwatch.transport.protocol import Status
from keelwatch.transport.subscriber import Subscriber

HISTORY: Final = 10_000
"""Changes of alarms."""
PAST: Final = 600.0
"""Seconds of traces."""
PERIOD: Final = 0.5
PATIENCE: Final = 3.0
"""Seconds without an answer after which the service counts as lost."""
_FINEST: Final = 1 / 16
_GATHERING: Final = 0.05
"""Seconds for which a burst of alarms may share one question about the status."""

log = logging.getLogger(__name__)


class Watch:
    """`run` writes, in a thread of its own. Others read while they hold `lock`."""

    def __init__(self, state_dir: Path | None, remote: Remote | None = None) -> None:
        self.lock = threading.Lock()
        self.status: Status | None = None
        self.trouble = ""
        """Why the service could not be asked, the last time that it could not."""
        self.version = 0
        self.history: deque[Alarm] = deque(maxlen=HISTORY)
        self.verdicts: dict[str, Verdict] = {}
        self.plots, self.spectra = Plots(), Spectra()
        self._state_dir, self._remote = state_dir, remote
        self._client = Client(state_dir, remote=remote, timeout=PATIENCE)
        self._run, self._serial = "", 0
        self._heard = time.monotonic()
        self._stopping, self._systemd = threading.Event(), Notifier()

    @property
    def quiet_for(self) -> float:
        """Worked out when asked, so that it runs on even if the thread is stuck."""
        return time.monotonic() - self._heard

    def stop(self) -> None:
        self._stopping.set()

    def run(self, changed: Callable[[], object]) -> None:
        while not self._stopping.is_set():
            try:
                self._follow(changed)
            except KeelwatchError as error:
                if str(error) != self.trouble:
                    log.warning("%s", error)
                self.trouble = str(error)
                changed()
                self._systemd.alive()
                self._stopping.wait(PERIOD)

    def _follow(self, changed: Callable[[], object]) -> None:
        status = self._client.snapshot()
        last = self.history[-1] if self.history else None
        since, epoch = (last.seq, last.epoch) if last else (max(status.seq - HISTORY, 0), "")
        with Subscriber(
            self._state_dir, since=since, epoch=epoch, verdicts=True, remote=self._remote
        ) as subscriber:
            due = 0.0
            while not self._stopping.is_set():
                self._listen(subscriber, due)
                if time.monotonic() >= due:
                    self._take_sights()
                    due = time.monotonic() + PERIOD
                status = self._client.snapshot()
                with self.lock:
                    self.status, self._heard, self.trouble = status, time.monotonic(), ""
                    self.version += 1
                changed()
                self._systemd.alive()

    def _listen(self, subscriber: Subscriber, until: float) -> None:
        """An alarm cuts the wait short."""
        while (left := until - time.monotonic()) > 0:
            message = subscriber.receive(left)
            with self.lock:
                if isinstance(message, Alarm):
                    self.history.append(message)
                    until = min(until, time.monotonic() + _GATHERING)
                elif isinstance(message, Verdict):
                    self.verdicts[message.monitor] = message
                    self.plots.note(message)

    def _take_sights(self) -> None:
        sights = self._client.look(self._run, self._serial)
        with self.lock:
            if sights.run != self._run:
                self.plots, self.spectra, self.verdicts = Plots(), Spectra(), {}
            for traces in sights.traces:
                self.plots.add(traces, _FINEST)
                self.spectra.add(traces)
            self.plots.forget(self.plots.now - PAST)
        self._run, self._serial = sights.run, sights.serial
