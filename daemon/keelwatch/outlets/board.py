"""How things stand, as far as an outlet knows. Not knowing is an alarm."""

import time
import zlib
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Final, Literal

from msgspec import Struct
from msgspec.structs import replace

from keelwatch.errors import KeelwatchError
from keelwatch.messages import PRIORITIES, Alarm, MonitorState, Priority
from keelwatch.transport.client import Client, NoAnswer
from keelwatch.transport.protocol import Status

type State = MonitorState | Literal["silent"]
type Revision = tuple[str, int]

STATES: Final[tuple[State, ...]] = ("watching", "standby", "degraded", "waiting", "blind", "silent")
"""From best to worst."""
SILENT: Final = "system/silent"
FIRST_NUMBER: Final = 10_000


def number(alarm_id: str) -> int:
    """For formats with no room for an id: 20 bits of its CRC, above NMEA's standard alerts."""
    return FIRST_NUMBER + (zlib.crc32(alarm_id.encode()) & 0xFFFFF)


def revision(alarm: Alarm) -> Revision:
    return alarm.epoch, alarm.seq


def is_announced(alarm: Alarm) -> bool:
    """Active, and neither shelved nor suppressed."""
    return alarm.state in ("unacknowledged", "acknowledged", "latched")


def needs_operator(alarm: Alarm) -> bool:
    return alarm.state in ("unacknowledged", "latched")


def urgency(alarm: Alarm) -> tuple[bool, bool, int, bool, int]:
    rank = PRIORITIES.index(alarm.priority)
    return is_announced(alarm), alarm.active, rank, needs_operator(alarm), alarm.seq


class Report(Struct, frozen=True, kw_only=True, tag="status"):
    """The board, for those who take JSON."""

    version: int = 1
    name: str
    state: State
    worst: Priority | None
    utc: str | None
    monitors: dict[str, MonitorState] = {}
    alarms: list[Alarm] = []


class Board:
    def __init__(self, name: str, client: Client) -> None:
        self.name = name
        self.status: Status | None = None
        """None while the service is silent. The alarms then stay as they last were."""
        self.alarms: dict[str, Alarm] = {}
        """All that are not in the state `normal`."""
        self._client = client
        self._own = f"outlet-{time.time_ns():x}", 0
        """The revision of the one alarm that an outlet raises by itself."""

    @property
    def state(self) -> State:
        if self.status is None:
            return "silent"
        return max(self.status.monitors.values(), key=STATES.index, default="waiting")

    @property
    def worst(self) -> Priority | None:
        announced = (each.priority for each in self.alarms.values() if is_announced(each))
        return max(announced, key=PRIORITIES.index, default=None)

    def by_urgency(self) -> list[Alarm]:
        return sorted(self.alarms.values(), key=urgency, reverse=True)

    def report(self) -> Report:
        return Report(
            name=self.name,
            state=self.state,
            worst=self.worst,
            utc=_utc(),
            monitors=self.status.monitors if self.status else {},
            alarms=self.by_urgency(),
        )

    def changes(self, shown: Mapping[str, Revision]) -> Iterator[tuple[str, Alarm | None]]:
        """What a display that shows these lacks, the most urgent first. None is an alarm gone."""
        news = [each for each in self.alarms.values() if shown.get(each.id) != revision(each)]
        gone = [alarm_id for alarm_id in shown if alarm_id not in self.alarms]
        yield from ((each.id, each) for each in sorted(news, key=urgency, reverse=True))
        yield from ((alarm_id, None) for alarm_id in gone)

    def refresh(self) -> None:
        """Only an answer to a question counts as a sign of life. A heartbeat may have queued."""
        try:
            self.status = self._client.snapshot()
        except NoAnswer:
            self.status = None
        else:
            self.alarms = {alarm.id: alarm for alarm in self.status.alarms}

    def apply(self, alarm: Alarm) -> None:
        """History, which is older than the last answer, changes nothing."""
        if self.status and alarm.epoch == self.status.epoch and alarm.seq > self.status.seq:
            self.alarms[alarm.id] = alarm
            if alarm.state == "normal":
                del self.alarms[alarm.id]

    def fall_silent(self, message: str, priority: Priority = "high") -> None:
        self.status = None
        standing = self.alarms.get(SILENT)
        if standing is None or PRIORITIES.index(priority) > PRIORITIES.index(standing.priority):
            self._put_own(
                Alarm(
                    id=SILENT,
                    active=True,
                    kind="system",
                    label="silent",
                    message=message,
                    action="Watch by other means, and check the computer that runs Keelwatch.",
                    priority=priority,
                    seq=0,
                    change="escalated" if standing else "raised",
                    elapsed=0.0,
                    utc=_utc(),
                    sound=priority != "low",
                    durable=False,
                )
            )

    def acknowledge(self, alarm: Alarm, by: str) -> None:
        """The change comes back as an alarm. A refusal is a KeelwatchError."""
        if alarm.id == SILENT:
            done = "acknowledged"
            self._put_own(replace(alarm, change=done, state=done, sound=False, by=by))
        elif self.status is None:
            raise KeelwatchError("the service is silent")
        else:
            self._client.ack(alarm.id, by=by)

    def _put_own(self, alarm: Alarm) -> None:
        epoch, seq = self._own = self._own[0], self._own[1] + 1
        self.alarms[SILENT] = replace(alarm, epoch=epoch, seq=seq)


def _utc() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
