"""MAVLink STATUSTEXT. It sends nothing else, not even a HEARTBEAT, which a failsafe might heed."""

import time
from collections import deque
from itertools import cycle
from typing import Final

from pymavlink.dialects.v20 import common as mavlink

from keelwatch.config.outlets import MavlinkOutlet
from keelwatch.links.streams import open_link
from keelwatch.messages import Alarm, Priority
from keelwatch.outlets.board import Board, Revision, needs_operator, revision
from keelwatch.outlets.outlet import Outlet, Timer, plain

CHUNK: Final = 50
MAX_TEXT: Final = 3 * CHUNK - 1
"""A chunk that is not full is what ends a text."""
SPACING: Final = 0.2
"""Seconds between texts, so that a flood of alarms cannot crowd a radio link."""

_SEVERITIES: Final[dict[Priority, int]] = {
    "low": mavlink.MAV_SEVERITY_NOTICE,
    "medium": mavlink.MAV_SEVERITY_WARNING,
    "high": mavlink.MAV_SEVERITY_ERROR,
    "critical": mavlink.MAV_SEVERITY_CRITICAL,
}
_NO_MARKUP: Final = str.maketrans("<>&", "[]+")  # Ground stations show these texts as HTML.


class StatusTexts(Outlet):
    def __init__(self, settings: MavlinkOutlet, board: Board) -> None:
        self.board = board
        self._link = open_link(settings.url)
        self._mav = mavlink.MAVLink(self._link, settings.system, settings.component)
        self._shown: dict[str, Revision] = {}
        self._reminders: deque[str] = deque()
        self._repeat, self._spacing = Timer(settings.repeat), Timer(SPACING)
        self._repeat.restart()
        self._ids = cycle(range(1, 1 << 16))

    def show(self) -> None:
        # Telemetry is of no use here, but left unread it would stall the router that sends it.
        until = time.monotonic() + 0.05
        while self._link.read(0) and time.monotonic() < until:
            pass
        if self._repeat.due and not self._reminders:
            # Nothing confirms a text, so saying it again is the only way to catch up.
            self._reminders += (each.id for each in self.board.by_urgency() if needs_operator(each))
            self._repeat.restart()
        if self._spacing.due:
            self._say_next()

    def close(self) -> None:
        self._link.close()

    def _say_next(self) -> None:
        for alarm_id, alarm in self.board.changes(self._shown):
            if alarm:
                self._shown[alarm_id] = revision(alarm)
            else:
                del self._shown[alarm_id]
            return self._say(alarm_id, alarm)
        while self._reminders:
            if (alarm := self.board.alarms.get(self._reminders.popleft())) and needs_operator(
                alarm
            ):
                return self._say(alarm.id, alarm)
        return None

    def _say(self, alarm_id: str, alarm: Alarm | None) -> None:
        severity, text = _word(alarm_id, alarm)
        data = plain(text).translate(_NO_MARKUP).encode()[:MAX_TEXT]
        if len(data) <= CHUNK:
            self._mav.statustext_send(severity, data)
        else:
            text_id = next(self._ids)
            for index in range(len(data) // CHUNK + 1):
                chunk = data[index * CHUNK : (index + 1) * CHUNK]
                self._mav.statustext_send(severity, chunk, text_id, index)
        self._spacing.restart()


def _word(alarm_id: str, alarm: Alarm | None) -> tuple[int, str]:
    if alarm and needs_operator(alarm):
        text = f"KW {alarm.priority.upper()} {alarm_id}: {alarm.message} {alarm.action}"
        return _SEVERITIES[alarm.priority], text
    state = alarm.state if alarm and alarm.active else "cleared"
    return mavlink.MAV_SEVERITY_INFO, f"KW {state} {alarm_id}"
