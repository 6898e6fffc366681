"""MQTT: the status and each standing alarm retained, every change as an event, and a last will."""

import zlib
from typing import Final
from urllib.parse import quote, unquote

from msgspec.json import encode
from msgspec.structs import asdict

from keelwatch.config.outlets import MqttOutlet
from keelwatch.links.mqtt import Broker
from keelwatch.messages import Alarm
from keelwatch.outlets.board import Board, Report, Revision, revision
from keelwatch.outlets.outlet import Outlet, Timer
from keelwatch.transport.protocol import Notice

REPEAT: Final = 60.0
"""Seconds between statuses that say the same, so that one kept by a crashed broker looks old."""
_UNKNOWN: Final = "", -1


class Topics(Outlet):
    journalled = True

    def __init__(self, settings: MqttOutlet, board: Board) -> None:
        self.board = board
        self._root = settings.topic or f"keelwatch/{quote(board.name)}"
        self._alarms = f"{self._root}/alarms/"
        self._shown: dict[str, Revision] = {}
        self._leftovers: set[str] = set()
        self._said: object = None
        self._timer = Timer(REPEAT)
        will = Report(name=board.name, state="silent", worst="high", utc=None)
        self._broker = Broker(
            settings,
            # Always the same, so that a dead connection's will goes out before we speak, not after.
            client_id=f"keelwatch{zlib.crc32(self._root.encode()):08x}",
            will=(f"{self._root}/status", _brief(will)),
        )
        try:
            self._broker.subscribe([f"{self._alarms}#"])
        except OSError:
            self.close()
            raise

    def show(self) -> None:
        self._find_leftovers()
        for alarm_id, alarm in self.board.changes(self._shown):
            payload = encode(alarm) if alarm else b""
            self._broker.publish(self._alarms + quote(alarm_id), payload, retain=True)
            if alarm:
                self._shown[alarm_id] = revision(alarm)
            else:
                del self._shown[alarm_id]
        status = self.board.status
        if (
            gist := (self.board.worst, status and status.monitors)
        ) != self._said or self._timer.due:
            self._broker.publish(f"{self._root}/status", _brief(self.board.report()), retain=True)
            self._said = gist
            self._timer.restart()
        self._broker.flush()

    def deliver(self, event: Alarm | Notice) -> None:
        self._broker.publish(f"{self._root}/events", encode(event))
        self._broker.flush()

    def close(self) -> None:
        self._broker.close()

    def _find_leftovers(self) -> None:
        """What an earlier connection retained. Only the service can say that it is over."""
        while messages := self._broker.read(0):
            retained = (each.topic.removeprefix(self._alarms) for each in messages if each.retain)
            self._leftovers.update(map(unquote, retained))
        if self.board.status:
            self._shown = dict.fromkeys(self._leftovers, _UNKNOWN) | self._shown
            self._leftovers.clear()


def _brief(report: Report) -> bytes:
    """Without the alarms, which have topics of their own."""
    fields = {name: value for name, value in asdict(report).items() if name != "alarms"}
    return encode({"type": "status"} | fields)
