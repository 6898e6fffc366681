"""Turns findings, operators' commands and the passing of time into numbered alarms."""

from collections.abc import Mapping
from typing import Final

from msgspec import Struct
from msgspec.structs import asdict, replace

from keelwatch.config.alarms import AlarmPolicy, matches, policy_for
from keelwatch.messages import (
    PRIORITIES,
    SECOND,
    Alarm,
    AlarmState,
    Command,
    Finding,
    Priority,
    nanoseconds,
)
from keelwatch.stages.transitions import TRANSITIONS, Trigger

FLOOD_ALARMS: Final = 10
FLOOD_PERIOD: Final = 600 * SECOND
MAX_SHELVE: Final = 86_400.0


class Moment(Struct, frozen=True):
    """When something is decided: on the engine's clock, in stream time, and in UTC if known."""

    time: int
    elapsed: float
    utc: str | None


class Entry(Struct):
    """An alarm that is not in the state `normal`. Times are on `LifecycleState.clock`."""

    finding: Finding
    state: AlarmState = "normal"
    latest: Alarm | None = None
    onset: int = 0
    """The `seq` at which the condition began, which orders causes before consequences."""
    escalate_at: int | None = None
    until: int | None = None
    """When the shelf or the acknowledgement runs out."""


class LifecycleState(Struct):
    """All that must survive a reboot."""

    seq: int = 0
    entries: dict[str, Entry] = {}
    sounded: list[int] = []
    """When the last few alarms called the operator."""
    clock: int = 0
    """Time spent running. No other clock on board can be trusted across a power cut."""
    time: int | None = None
    """The latest `Moment.time`. Set it to None when that clock starts afresh."""

    @property
    def flood(self) -> bool:
        return len(self.sounded) > FLOOD_ALARMS and self.clock - self.sounded[0] < FLOOD_PERIOD


class Lifecycle:
    def __init__(
        self, policies: Mapping[str, AlarmPolicy], state: LifecycleState | None = None
    ) -> None:
        self._policies = policies
        self.state = state or LifecycleState()

    def active(self) -> list[Finding]:
        """The conditions that are now true."""
        return [entry.finding for entry in self.state.entries.values() if entry.finding.active]

    def observe(self, finding: Finding, moment: Moment) -> list[Alarm]:
        """A finding that changes nothing emits nothing. One that is worse escalates."""
        entry = self.state.entries.get(finding.id)
        was_active = entry is not None and entry.finding.active
        if not (finding.active or was_active):
            return []
        self._keep_time(moment)
        policy = self._policy(finding.id)
        finding = replace(
            finding,
            priority=policy.priority or finding.priority,
            action=finding.action if policy.action is None else policy.action,
        )
        if entry is None or not was_active:
            return [self._begin(finding, policy, moment)]
        if not finding.active:
            return self._end(entry, finding, policy, moment)
        level = entry.finding.escalates_at
        grown = level is not None and (finding.severity or 0) >= level
        if grown:
            finding = replace(finding, priority=_above(entry.finding.priority))
        if grown or _rank(finding.priority) > _rank(entry.finding.priority):
            entry.finding = finding
            return [self._move(entry, "escalate", moment)]
        return []

    def refusal(self, command: Command) -> str | None:
        """Why a command would do nothing, if it would."""
        entry = self.state.entries.get(command.id)
        if entry is None:
            standing = ", ".join(self.state.entries) or "none"
            return f"no alarm `{command.id}` is standing (standing: {standing})"
        if command.action == "unshelve":
            return None if entry.state == "shelved" else f"`{command.id}` is not shelved"
        if (entry.state, command.action) not in TRANSITIONS:
            return f"cannot {command.action} `{command.id}`: it is {entry.state}"
        limit = self._policy(command.id).max_shelve
        limit = MAX_SHELVE if limit is None else limit
        if command.action == "shelve" and not 0 < command.seconds <= limit:
            return f"`{command.id}` can be shelved for more than 0 and at most {limit:g} s"
        return None

    def command(self, command: Command, moment: Moment) -> list[Alarm]:
        if self.refusal(command):
            return []
        self._keep_time(moment)
        entry = self.state.entries[command.id]
        if command.action == "unshelve":
            return [self._release(entry, moment, command.by)]
        shelving = command.action == "shelve"
        entry.until = self._after(
            command.seconds if shelving else self._policy(command.id).remind_after
        )
        return [self._move(entry, command.action, moment, command.by)]

    def advance(self, moment: Moment, passed: int = 0) -> list[Alarm]:
        """Whatever has fallen due: escalations, reminders and the ends of shelves.

        `passed` is real time since the last tick. It keeps the timers going after one source has
        run ahead and stopped, when the others' moments are all in the past.
        """
        if self.state.time is not None and moment.time < self.state.time - SECOND:
            self.state.clock += passed
        self._keep_time(moment)
        alarms = []
        for entry in list(self.state.entries.values()):
            if self._due(entry.escalate_at):
                higher = _above(entry.finding.priority)
                entry.finding, entry.escalate_at = replace(entry.finding, priority=higher), None
                alarms.append(self._move(entry, "escalate", moment))
            elif self._due(entry.until) and entry.state == "shelved":
                alarms.append(self._release(entry, moment))
            elif self._due(entry.until):
                alarms.append(self._move(entry, "remind", moment))
        return alarms

    def _begin(self, finding: Finding, policy: AlarmPolicy, moment: Moment) -> Alarm:
        entry = self.state.entries.setdefault(finding.id, Entry(finding))
        entry.finding, entry.onset = finding, self.state.seq
        entry.escalate_at = self._after(policy.escalate_after)
        cause = self._cause(entry)
        return self._move(entry, "follow" if cause else "begin", moment, cause)

    def _end(
        self, entry: Entry, finding: Finding, policy: AlarmPolicy, moment: Moment
    ) -> list[Alarm]:
        entry.finding, entry.escalate_at = replace(finding, priority=entry.finding.priority), None
        ended = self._move(entry, "end_latching" if policy.latch else "end", moment)
        suppressed = [each for each in self.state.entries.values() if each.state == "suppressed"]
        return [ended, *(self._release(e, moment) for e in suppressed if not self._cause(e))]

    def _release(self, entry: Entry, moment: Moment, by: str = "") -> Alarm:
        return self._move(entry, "release" if entry.finding.active else "release_idle", moment, by)

    def _cause(self, entry: Entry) -> str:
        """Only an earlier alarm can be a cause, so two can never hide each other."""
        patterns = self._policy(entry.finding.id).suppressed_by or ()
        causes = (
            alarm_id
            for pattern in patterns
            for alarm_id, other in self.state.entries.items()
            if other.finding.active and other.onset < entry.onset and matches(alarm_id, pattern)
        )
        return next(causes, "")

    def _move(self, entry: Entry, trigger: Trigger, moment: Moment, by: str = "") -> Alarm:
        state = self.state
        entry.state, change = TRANSITIONS[entry.state, trigger]
        if entry.state not in ("shelved", "acknowledged"):
            entry.until = None
        if entry.state == "normal":
            del state.entries[entry.finding.id]
        if calls := entry.state == "unacknowledged":
            state.sounded = [*state.sounded[-FLOOD_ALARMS:], state.clock]
        state.seq += 1
        shelf = entry.until if entry.state == "shelved" else None
        entry.latest = Alarm(
            **asdict(
                replace(entry.finding, active=entry.finding.active or entry.state == "latched")
            ),
            seq=state.seq,
            change=change,
            elapsed=moment.elapsed,
            utc=moment.utc,
            state=entry.state,
            sound=calls and (not state.flood or _rank(entry.finding.priority) >= _rank("high")),
            flood=state.flood,
            by=by,
            shelved_for=None if shelf is None else max(0, shelf - state.clock) / SECOND,
        )
        return entry.latest

    def _keep_time(self, moment: Moment) -> None:
        before = moment.time if self.state.time is None else self.state.time
        self.state.time = max(before, moment.time)
        self.state.clock += self.state.time - before

    def _after(self, seconds: float | None) -> int | None:
        return None if seconds is None else self.state.clock + nanoseconds(seconds)

    def _due(self, deadline: int | None) -> bool:
        return deadline is not None and deadline <= self.state.clock

    def _policy(self, alarm_id: str) -> AlarmPolicy:
        return policy_for(alarm_id, self._policies)


def _rank(priority: Priority) -> int:
    return PRIORITIES.index(priority)


def _above(priority: Priority) -> Priority:
    return PRIORITIES[min(_rank(priority) + 1, len(PRIORITIES) - 1)]
