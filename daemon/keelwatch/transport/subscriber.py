"""Every alarm, once and in order, over a PUB socket that promises neither."""

import math
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Self

import zmq

from keelwatch.messages import Alarm, Verdict
from keelwatch.transport.addresses import Remote, SocketName
from keelwatch.transport.client import Client, NoAnswer
from keelwatch.transport.protocol import (
    HEARTBEAT_PERIOD,
    Broadcast,
    Heartbeat,
    Notice,
    Page,
    decode_broadcast,
)

type Received = Alarm | Verdict | Heartbeat | Notice


class Subscriber:
    """Yields the active alarms and then live ones, or with `since`, all after that `seq`.

    Whatever the socket drops is fetched from the service's journal. To resume in another process,
    keep `seq` and `epoch` of the last alarm handled, and pass them as `since` and `epoch`.
    """

    def __init__(
        self,
        state_dir: str | Path | None = None,
        *,
        since: int | None = None,
        epoch: str = "",
        verdicts: bool = False,
        remote: Remote | None = None,
        patience: float = 3 * HEARTBEAT_PERIOD,
    ) -> None:
        self._client = Client(state_dir, remote=remote, timeout=patience)
        names: list[SocketName] = ["alarms", "verdicts"] if verdicts else ["alarms"]
        self._socket = self._client.endpoint.connect(zmq.SUB, *names)
        self._socket.subscribe(b"")
        self._seq, self._epoch = since, epoch
        self._behind = True
        self._ready: deque[Received] = deque()
        self._patience = patience
        self._created = self._heard = time.monotonic()
        self._silent = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[Received]:
        return iter(self.receive, None)

    def close(self) -> None:
        self._socket.close()

    def alarms(self) -> Iterator[Alarm]:
        return (message for message in self if isinstance(message, Alarm))

    def backlog(self) -> Iterator[Received]:
        """What is due so far, without waiting for more. The service must be running."""
        self._behind = True
        while self._behind or self._ready:
            if self._ready:
                yield self._ready.popleft()
            else:
                self._catch_up()

    def receive(self, timeout: float | None = None) -> Received | None:
        """The next message, or None after `timeout` seconds."""
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while not self._ready:
            if self._behind:
                try:
                    self._catch_up()
                    continue
                except NoAnswer:
                    self._behind = False  # The next heartbeat will show that we still are.
            self._listen(deadline)
            if not self._ready and time.monotonic() >= deadline:
                return None
        return self._ready.popleft()

    def _listen(self, deadline: float) -> None:
        overdue = math.inf if self._silent else self._heard + self._patience
        wait = min(min(deadline, overdue) - time.monotonic(), HEARTBEAT_PERIOD)
        if self._socket.poll(max(0, math.ceil(wait * 1000))):
            self._accept(decode_broadcast(self._socket.recv_multipart()[-1]))
        elif time.monotonic() >= overdue:
            self._silent = True
            text = f"no heartbeat from the service at {self._client.endpoint}"
            self._ready.append(Notice("silent", f"{text} for {self._patience:g} s"))

    def _accept(self, message: Broadcast) -> None:
        if isinstance(message, Verdict):
            self._ready.append(message)
        elif isinstance(message, Heartbeat):
            if self._silent:
                self._ready.append(Notice("alive", "the service's heartbeat is back"))
            self._heard, self._silent = time.monotonic(), False
            self._behind |= self._is_news(message)
            self._ready.append(message)
        elif message.epoch == self._epoch and message.seq - 1 == self._seq:
            self._deliver(message)
        else:
            self._behind |= self._is_news(message)

    def _is_news(self, message: Alarm | Heartbeat) -> bool:
        return self._seq is None or message.epoch != self._epoch or message.seq > self._seq

    def _deliver(self, alarm: Alarm) -> None:
        self._seq = alarm.seq
        self._ready.append(alarm)

    def _catch_up(self) -> None:
        if self._seq is not None:
            self._turn(self._client.since(self._seq, self._epoch))
            return
        status = self._client.snapshot()
        # One who was waiting for the service gets all that it has said since it started.
        waited = status.uptime < time.monotonic() - self._created
        self._seq, self._epoch = status.seq_at_start if waited else status.seq, status.epoch
        self._ready += (each for each in status.alarms if each.active and each.seq <= self._seq)
        self._behind = self._seq < status.seq

    def _turn(self, page: Page) -> None:
        if self._epoch not in ("", page.epoch):
            text = f"the service began epoch {page.epoch}; going on from alarm {page.after + 1}"
            self._ready.append(Notice("epoch", text))
        self._seq, self._epoch = page.after, page.epoch
        for alarm in page.alarms:
            if alarm.seq > self._seq + 1:
                text = f"alarms {self._seq + 1} to {alarm.seq - 1} are no longer in the journal"
                self._ready.append(Notice("missed", text))
            self._deliver(alarm)
        self._behind = bool(page.alarms) and self._seq < page.latest
