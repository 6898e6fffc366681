"""One alarm for each episode of a bad sensor, and just one when a whole source fails."""

import math
from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from msgspec.structs import replace

from keelwatch.messages import SECOND, Evidence, Finding, nanoseconds
from keelwatch.stages.episodes import Episodes
from keelwatch.stages.flags import ALARMING, CERTAIN, NO_DATA, RELATION, Flag, reasons
from keelwatch.stages.plan import Plan
from keelwatch.stages.step import Step, measurement

_SHORTEST_UNIT = 3 * SECOND // 2  # Delays count in windows, but a vibration window is a blink.
_HEAD_START = 3 * SECOND
_THINNED = NO_DATA | Flag.WRONG_RATE
_UNHEARD = "source/unheard"
_MOST_NAMED = 4
_ALARMING = np.uint16(ALARMING)

# What an alarm rests on, and so what it takes to end it.
_DATA, _STILLNESS = "data", "stillness"


class SensorAlarms:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        # Monitors that share a sensor share its alarm, unless each listens to its own vehicle.
        scope = "".join(f"{source}/" for source in plan.settings.sources or ())
        self._ids = [f"sensor/{scope}{channel}" for channel in plan.channels]
        self._unit = max(plan.nanoseconds(plan.window), _SHORTEST_UNIT)
        # What could be the machine's doing waits almost as long as a fault would.
        self._doubt = nanoseconds(plan.settings.raise_after or 0) - _HEAD_START

    def follow(self, step: Step, episodes: Episodes) -> Iterator[Finding]:
        current, pending = self._current(step), (*episodes.active, *episodes.turning)
        if not (any(current) or any(each.startswith(("sensor/", "source/")) for each in pending)):
            return
        for alarm, columns in _by_source(step, current, episodes).items():
            shared = self._shared_failure(step, columns, current)
            if self._turns(alarm, shared, not shared, step, episodes):
                yield _source_finding(alarm, columns, shared, step)
            covered = shared or alarm in episodes.active
            for column in columns:
                bits = 0 if covered else current[column]
                if bits or self._ids[column] in episodes.active:
                    yield from self._follow_channel(column, bits, step, episodes)
                else:
                    episodes.turning.pop(self._ids[column], None)

    def _current(self, step: Step) -> list[int]:
        """The flags that count towards an alarm. A slow channel may take its time to start."""
        steps, index = step.steps, step.index
        flags = steps.judgement.current[index] & _ALARMING
        if step.lacks_data:
            flags &= ~Flag.MISSING.where(step.unread & (steps.age[index] <= self._plan.max_gap))
        return list(flags.tolist())

    def _follow_channel(
        self, column: int, bits: int, step: Step, episodes: Episodes
    ) -> Iterator[Finding]:
        alarm, steps, index = self._ids[column], step.steps, step.index
        flags, basis = step.flags[column] & ALARMING, episodes.active.get(alarm)
        if basis == _STILLNESS and not (flags or steps.judgement.motionless[index, column]):
            basis = episodes.active[alarm] = ""
        # Most checks are off in standby and before the first window, which is no sign of health.
        checked = basis == _DATA or (basis != _STILLNESS and steps.applies[index])
        well = bool(checked and steps.full[index] and not flags)
        if self._turns(alarm, bits, well, step, episodes):
            if bits & (_THINNED | Flag.OUT_OF_RANGE | Flag.STUCK):
                episodes.active[alarm] = _STILLNESS if bits & Flag.STUCK else _DATA
            yield _channel_finding(alarm, column, bits, step)

    def _turns(self, alarm: str, bits: int, well: bool, step: Step, episodes: Episodes) -> bool:
        if alarm in episodes.active:
            delay = self._unit // 2
        elif alarm == _UNHEARD:
            delay = self._plan.grace  # Adapters start in any order.
        else:
            units = min((reason.alarm_after or 0 for reason in reasons(bits)), default=0)
            delay = max(round(units * self._unit), 0 if bits & CERTAIN else self._doubt)
        return episodes.turns(alarm, step.time, begins=bits > 0, ends=well, delay=delay)

    def _shared_failure(self, step: Step, columns: list[int], current: list[int]) -> int:
        """The flags of a failure that has taken all of a source's channels together."""
        found = 0
        for column in columns:
            found |= current[column]
        if not found & (_THINNED | Flag.STUCK) or len(columns) == len(current) == 1:
            return 0
        ages = step.steps.age[step.index]
        # Channels time out one by one, so those that are merely overdue count as lost already.
        lost = (current[c] & _THINNED or ages[c] >= self._plan.spacing[c] for c in columns)
        if found & _THINNED and not found & Flag.OUT_OF_RANGE and all(lost):
            return found & _THINNED
        sensors = [column for column in columns if not self._plan.command[column]]
        frozen = len(sensors) > 2 and step.steps.judgement.motionless[step.index, sensors].all()
        return found & Flag.STUCK if frozen else 0


def _by_source(step: Step, current: list[int], episodes: Episodes) -> dict[str, list[int]]:
    """The channels under each source's alarm. Those whose source is yet to start share one."""
    owners = _owners_heard(step, current, episodes) if step.lacks_data else step.steps.owners
    groups = _by_owner(tuple(owners))
    # Once every channel has a source, the alarm of one that has no channels left can end.
    if _UNHEARD not in groups:
        standing = (*episodes.active, *episodes.turning)
        groups = {alarm: [] for alarm in standing if alarm.startswith("source/")} | groups
    return groups


@lru_cache(maxsize=1024)
def _by_owner(owners: tuple[str | None, ...]) -> dict[str, list[int]]:
    """An owner of "" has yet to be heard, and a channel with None is left out."""
    groups: dict[str, list[int]] = {}
    for column, owner in enumerate(owners):
        if owner is not None:
            groups.setdefault(f"source/{owner}" if owner else _UNHEARD, []).append(column)
    return groups


def _owners_heard(step: Step, current: list[int], episodes: Episodes) -> Iterator[str | None]:
    owners = step.steps.owners
    flowing = {owner for owner, bits in zip(owners, step.flags, strict=True) if not bits & NO_DATA}
    for column, owner in enumerate(owners):
        awaited = step.unread[column] and not current[column] & Flag.OUT_OF_RANGE
        silent = awaited and owner not in flowing and f"source/{owner}" not in episodes.active
        yield None if step.unfitted[column] else "" if silent else owner or ""


def _source_finding(alarm: str, columns: list[int], bits: int, step: Step) -> Finding:
    subject = f"Source {alarm.removeprefix('source/')}"
    if not bits:
        finding = step.finding(alarm, "sensor", "recovered", active=False)
        message = f"{subject} is back." if columns else "Every channel has a source now."
        return replace(finding, message=message)
    reason, names = reasons(bits)[0], [step.plan.channels[column] for column in columns]
    listed = ", ".join(names[:_MOST_NAMED])
    if len(names) > _MOST_NAMED:
        listed += f" and {len(names) - _MOST_NAMED} more"
    words = "is frozen" if bits == Flag.STUCK else reason.words
    head = "No source has reported" if alarm == _UNHEARD else f"{subject} {words}:"
    return replace(
        step.finding(alarm, "sensor", reason.name, active=True),
        channel=names[0] if len(names) == 1 else None,
        priority="high",
        message=f"{head} {listed}.",
    )


def _channel_finding(alarm: str, column: int, bits: int, step: Step) -> Finding:
    channel = step.plan.channels[column]
    if not bits:
        finding = step.finding(alarm, "sensor", "recovered", active=False)
        return replace(finding, channel=channel, message=f"{channel} is trusted again.")
    reason, evidence = reasons(bits)[0], _evidence(column, bits, step)
    sentences = [
        f"{channel} {_complaint(column, bits, step)}: {'; '.join(map(measurement, evidence))}."
    ]
    at_odds = [name for name, its in step.flagged.items() if its & RELATION and name != channel]
    suspects = () if bits & CERTAIN else (channel, *at_odds)
    if suspects:
        sentences.append("Either the sensor or what it measures could be the cause.")
    if suspects[1:]:
        sentences.append(f"So could {' or '.join(at_odds)}, with which it is at odds.")
    if step.plan.spec and channel in step.without and step.steps.scored[step.index]:
        sentences.append("The diagnosis goes on without it.")
    return replace(
        step.finding(alarm, "sensor", reason.name, active=True),
        channel=channel,
        message=" ".join(sentences),
        evidence=evidence,
        suspects=suspects,
    )


def _complaint(column: int, bits: int, step: Step) -> str:
    reason, declared, limits = reasons(bits)[0], step.plan.declared[column], step.plan.limits
    unit = f" {declared.unit}".rstrip()
    match reason.name:
        case "out_of_range" if declared.range:
            return f"{reason.words} of {declared.range[0]:g} to {declared.range[1]:g}{unit}"
        case "stale" if step.unread[column]:
            return "has not reported"
        case "spike":
            return f"{reason.words} by more than {limits['spike'][column]:.4g}{unit}"
        case "rate_of_change":
            return (
                f"{reason.words} by more than {limits['rate_of_change'][column]:.4g}{unit} a second"
            )
    return reason.words


def _evidence(column: int, bits: int, step: Step) -> tuple[Evidence, ...]:
    plan, steps, at = step.plan, step.steps, (step.index, column)
    seconds = plan.window / plan.rate
    reading, interval = float(steps.reading[at]), plan.interval[column] / plan.rate
    if bits & Flag.OUT_OF_RANGE and math.isfinite(reading):
        return (step.evidence(column, "last good reading", reading, (None, None)),)
    if bits & (Flag.STALE | Flag.OUT_OF_RANGE):
        silent = steps.gap[at] / plan.rate
        return (step.evidence(column, "time without a good sample", silent, (None, interval), "s"),)
    if bits & Flag.STUCK:
        return (step.evidence(column, "reading", reading, (None, None)),)
    if bits & _THINNED:
        rate = steps.samples[at] / seconds
        return (step.evidence(column, "rate", rate, (1 / interval, 1 / interval), "Hz"),)
    if not bits & ~(Flag.SPIKE | Flag.RATE_OF_CHANGE):
        name, counts = ("spikes", steps.spikes) if bits & Flag.SPIKE else ("jumps", steps.jumps)
        return (step.evidence(column, name, counts[at] / seconds, (None, None), "a second"),)
    noise = step.against_usual(column, "noise")
    if bits & Flag.CLIPPING:
        return step.against_usual(column, "level"), noise
    return (step.against_others(column), noise) if bits & RELATION else (noise,)
