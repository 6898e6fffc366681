"""Bridge alerts: ALF for each change, ALC for the list and HBT, with ACN obeyed or refused."""

import re
import time
from collections import deque
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import batched, count, cycle
from typing import Final

from pynmeagps import calc_checksum

from keelwatch.config.address import Address
from keelwatch.config.outlets import Nmea0183Outlet
from keelwatch.links.streams import open_link
from keelwatch.messages import Alarm, Priority
from keelwatch.outlets.board import Board, is_announced, needs_operator, number, revision, urgency
from keelwatch.outlets.outlet import Outlet, Timer, plain

MAX_SENTENCE: Final = 82
TITLE: Final = 16
MAX_LISTED: Final = 99 * 3
"""An ALC has at most 99 sentences, and three alerts fit in each."""
HEARTBEAT, LIST, SILENCE = 5, 10, 30
"""Seconds between HBTs, between ALCs, and for which an ACN can silence an alert."""

_PRIORITIES: Final[dict[Priority, str]] = {"low": "C", "medium": "W", "high": "A", "critical": "A"}
_COMMAND: Final = re.compile(
    r"\$(?P<body>\w\wACN,[\d.]*,(?P<maker>\w*),(?P<number>\d{1,7}),(?P<instance>\d{0,6}),"
    r"(?P<command>[AQOS]),C)\*(?P<checksum>\w\w)",
    re.ASCII,
)


@dataclass
class _Alert:
    """An alarm as the bridge knows it."""

    alarm: Alarm
    number: int
    instance: int
    state: str = "N"
    changed: str = ""
    revision: int = 0
    escalations: int = 0
    silent_until: float = 0.0
    owed: bool = False
    """Whether its ALF is yet to be sent."""

    def follow(self, alarm: Alarm | None) -> None:
        news = alarm is not None and revision(alarm) != revision(self.alarm)
        if alarm and news:
            self.alarm, self.silent_until = alarm, 0.0
            if alarm.change in ("escalated", "reminded"):
                self.escalations = self.escalations % 9 + 1
        state = _state(alarm, self.silent_until) if alarm else "N"
        if news or state != self.state:
            self.state, self.changed, self.owed = state, _now(), True
            self.revision = self.revision % 99 + 1


class BridgeAlerts(Outlet):
    def __init__(self, settings: Nmea0183Outlet, board: Board) -> None:
        self.board = board
        self._settings = settings
        self._link = open_link(settings.url)
        baud = Address.parse(settings.url).options.get("baud")
        self._byte_time = 11 / int(baud) if baud else 0.0
        self._busy_until = 0.0
        self._alerts: dict[str, _Alert] = {}
        self._heard = ""
        self._listing: deque[str] = deque()
        self._heartbeat, self._list = Timer(HEARTBEAT), Timer(LIST)
        self._working: bool | None = None
        self._serials = {"HBT": cycle(range(10)), "ALF": cycle(range(10)), "ALC": cycle(range(100))}

    def show(self) -> None:
        self._listen()
        self._follow_board()
        working = self.board.status is not None
        if working != self._working or self._heartbeat.due:
            self._send(f"HBT,{HEARTBEAT},{'A' if working else 'V'},{next(self._serials['HBT'])}")
            self._working = working
            self._heartbeat.restart()
        owed = [alert for alert in self._alerts.values() if alert.owed]
        for alert in sorted(owed, key=lambda alert: urgency(alert.alarm), reverse=True):
            if self._has_room:
                self._send_alert(alert)
        self._send_list()

    def close(self) -> None:
        self._link.close()

    @property
    def _has_room(self) -> bool:
        """Little waits in a slow port's buffer, so that an urgent alert can go ahead."""
        return self._busy_until < time.monotonic() + 0.5

    def _follow_board(self) -> None:
        for alarm in self.board.alarms.values():
            if alarm.id not in self._alerts and _state(alarm, 0) != "N":
                own = number(alarm.id)
                taken = {alert.instance for alert in self._alerts.values() if alert.number == own}
                instance = next(each for each in count(1) if each not in taken)
                self._alerts[alarm.id] = _Alert(alarm, own, instance)
        for alarm_id, alert in self._alerts.items():
            alert.follow(self.board.alarms.get(alarm_id))

    def _send_alert(self, alert: _Alert) -> None:
        alarm, serial = alert.alarm, next(self._serials["ALF"])
        name = f"{self._name(alert)},{alert.revision},{alert.escalations}"
        kind = f"B,{_PRIORITIES[alarm.priority]},{alert.state}"
        title = plain(alarm.id.removeprefix(f"{alarm.monitor}/"))[:TITLE]
        self._send(f"ALF,2,1,{serial},{alert.changed},{kind},{name},", title)
        self._send(f"ALF,2,2,{serial},,,,,{name},", plain(alarm.message or alarm.id))
        alert.owed = False
        if alert.state == "N":
            del self._alerts[alarm.id]

    def _send_list(self) -> None:
        if self._list.due and not self._listing:
            alerts = sorted(self._alerts.values(), key=lambda a: urgency(a.alarm), reverse=True)
            entries = [f",{self._name(a)},{a.revision}" for a in alerts if a.state != "N"]
            groups = list(batched(entries[:MAX_LISTED], 3, strict=False)) or [()]
            serial = next(self._serials["ALC"])
            for index, group in enumerate(groups, 1):
                head = f"ALC,{len(groups):02},{index:02},{serial:02},{len(group)}"
                self._listing.append(head + "".join(group))
        while self._listing and self._has_room:
            self._send(self._listing.popleft())
            self._list.restart()

    def _listen(self) -> None:
        """A bridge's line carries much else, and only a whole ACN with a good checksum counts."""
        until = time.monotonic() + 0.05
        while time.monotonic() < until and (data := self._link.read(0)):
            self._heard += data.decode("latin-1")
            end = 0
            for found in _COMMAND.finditer(self._heard):
                end = found.end()
                if found["checksum"].upper() == calc_checksum(found["body"]):
                    self._obey(found)
            self._heard = self._heard[end:][-MAX_SENTENCE:]

    def _obey(self, order: re.Match[str]) -> None:
        """A number or an instance of 0 means all, though not for an acknowledgement."""
        wanted, instance = int(order["number"]), int(order["instance"] or 0)
        if wanted and order["maker"] != self._settings.manufacturer:
            return
        alerts = [
            alert
            for alert in self._alerts.values()
            if wanted in (0, alert.number) and instance in (0, alert.instance)
        ]
        for alert in alerts:
            if order["command"] == "Q":
                alert.owed = True
            elif order["command"] == "S":
                alert.silent_until = time.monotonic() + SILENCE
            elif not (order["command"] == "A" and wanted and len(alerts) == 1 and self._ack(alert)):
                self._refuse(alert, order["command"])

    def _ack(self, alert: _Alert) -> bool:
        # While its ALF is owed, the officer has not seen what would be acknowledged.
        if not self._settings.acknowledge or alert.owed:
            return False
        return alert.alarm.state == "acknowledged" or self.acknowledge(alert.alarm, "NMEA 0183")

    def _refuse(self, alert: _Alert, command: str) -> None:
        if self._has_room:
            self._send(f"ARC,{_now()},{self._name(alert)},{command}")

    def _name(self, alert: _Alert) -> str:
        return f"{self._settings.manufacturer},{alert.number},{alert.instance}"

    def _send(self, fields: str, text: str = "") -> None:
        body = self._settings.talker + fields
        body += escape(text, MAX_SENTENCE - len(f"${body}*00\r\n"))
        line = f"${body}*{calc_checksum(body)}\r\n".encode()
        self._link.write(line)
        self._busy_until = max(self._busy_until, time.monotonic()) + len(line) * self._byte_time


def escape(text: str, room: int) -> str:
    """As much as fits, with each reserved character as `^` and its code, and none cut in two."""
    escaped = re.sub(r"[$*,!\\^~]", lambda found: f"^{ord(found[0]):02X}", text)
    return re.sub(r"\^.?$", "", escaped[:room])


def _state(alarm: Alarm, silent_until: float) -> str:
    if alarm.priority == "low":  # A caution is there or not, and takes no acknowledgement.
        return "A" if is_announced(alarm) else "N"
    if needs_operator(alarm):
        return "S" if time.monotonic() < silent_until else "V"
    return {"acknowledged": "A", "returned": "U"}.get(alarm.state, "N")


def _now() -> str:
    return f"{datetime.now(UTC):%H%M%S.%f}"[:9]
