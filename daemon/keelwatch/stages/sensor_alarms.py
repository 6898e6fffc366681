"""One alarm for each episode of a bad sensor, and just one when a whole source fails."""

import math
from collections.abc import Iterator

from msgspec.structs import replace

from keelwatch.messages import SECOND, Evidence, Finding
from keelwatch.stages.episodes import Episodes
from keelwatch.stages.flags import ALARMING, CERTAIN, NO_DATA, RELATION, Flag, reasons
from keelwatch.stages.plan import Plan
from keelwatch.stages.step import Step, describe

_SHORTEST_UNIT = 3 * SECOND // 2  # Delays count in windows, but a vibration window is a blink.
_THINNED = NO_DATA | Flag.WRONG_RATE


class SensorAlarms:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        # Monitors that share a sensor share its alarm, unless each listens to its own vehicle.
        scope = "".join(f"{source}/" for source in plan.settings.sources or ())
        self._ids = [f"sensor/{scope}{channel}" for channel in plan.channels]
        self._unit = max(plan.nanoseconds(plan.window), _SHORTEST_UNIT)

    def follow(self, step: Step, episodes: Episodes) -> Iterator[Finding]:
        if not (step.flagged or episodes.active or episodes.turning):
            return
        current = [bits & ALARMING for bits in step.steps.judgement.current[step.index].tolist()]
        for source, columns in _by_source(step.steps.owners).items():
            shared = self._shared_failure(step, columns, current)
            alarm = f"source/{source or 'unheard'}"
            if self._turns(alarm, shared, not shared, step, episodes):
                yield _source_finding(alarm, source, shared, step)
            covered = shared or alarm in episodes.active
            for column in columns:
                alarm, bits = self._ids[column], 0 if covered else current[column]
                # A sensor that was masked is well again only when its flags have gone too.
                well = not step.flags[column] & ALARMING and step.steps.applies[step.index]
                if self._turns(alarm, bits, bool(well), step, episodes):
                    yield _channel_finding(alarm, column, bits, step)

    def _turns(self, alarm: str, bits: int, well: bool, step: Step, episodes: Episodes) -> bool:
        if alarm in episodes.active:
            units = 1 / 2
        else:
            units = min((reason.alarm_after or 0 for reason in reasons(bits)), default=0)
        delay = round(units * self._unit)
        return episodes.turns(alarm, step.time, begins=bits > 0, ends=well, delay=delay)

    def _shared_failure(self, step: Step, columns: list[int], current: list[int]) -> int:
        """The flags of a failure that has taken all of a source's channels together."""
        if len(columns) < 2:
            return 0
        found = 0
        for column in columns:
            found |= current[column]
        ages = step.steps.age[step.index]
        # Channels time out one by one, so those that are merely overdue count as lost already.
        lost = (current[c] & _THINNED or ages[c] >= self._plan.spacing[c] for c in columns)
        if found & _THINNED and not found & Flag.OUT_OF_RANGE and all(lost):
            return found & _THINNED
        sensors = [column for column in columns if not self._plan.command[column]]
        frozen = len(sensors) > 2 and step.steps.judgement.motionless[step.index, sensors].all()
        return found & Flag.STUCK if frozen else 0


def _by_source(owners: list[str | None]) -> dict[str | None, list[int]]:
    groups: dict[str | None, list[int]] = {}
    for column, owner in enumerate(owners):
        groups.setdefault(owner, []).append(column)
    return groups


def _source_finding(alarm: str, source: str | None, bits: int, step: Step) -> Finding:
    subject = f"Source {source}" if source else "The source of several channels"
    if not bits:
        finding = step.finding(alarm, "sensor", "recovered", active=False)
        return replace(finding, message=f"{subject} is back.")
    reason = reasons(bits)[0]
    finding = step.finding(alarm, "sensor", reason.name, active=True)
    words = reason.words if source else "has never reported"
    return replace(finding, priority="high", message=f"{subject} {words}.")


def _channel_finding(alarm: str, column: int, bits: int, step: Step) -> Finding:
    channel = step.plan.channels[column]
    if not bits:
        finding = step.finding(alarm, "sensor", "recovered", active=False)
        return replace(finding, channel=channel, message=f"{channel} is trusted again.")
    reason, evidence = reasons(bits)[0], _evidence(column, bits, step)
    sentences = [f"{channel} {reason.words}: {describe(evidence)}."]
    if not bits & CERTAIN:
        sentences.append("Either the sensor or what it measures could be the cause.")
    if step.plan.spec and channel in step.without:
        sentences.append("The diagnosis goes on without it.")
    return replace(
        step.finding(alarm, "sensor", reason.name, active=True),
        channel=channel,
        message=" ".join(sentences),
        evidence=evidence,
        suspects=() if bits & CERTAIN else (channel,),
    )


def _evidence(column: int, bits: int, step: Step) -> tuple[Evidence, ...]:
    plan, at = step.plan, (step.index, column)
    reading = float(step.steps.reading[at])
    if bits & Flag.OUT_OF_RANGE and math.isfinite(reading):
        allowed = (plan.low[column], plan.high[column])
        return (step.evidence(column, "last reading in range", reading, allowed),)
    if bits & (_THINNED | Flag.OUT_OF_RANGE):
        silent, usual = step.steps.age[at] / plan.rate, plan.interval[column] / plan.rate
        return (step.evidence(column, "time without a sample", silent, (None, usual)),)
    noise = step.against_usual(column, "noise")
    if bits & RELATION:
        return step.against_others(column), noise
    if bits & Flag.STUCK:
        return step.evidence(column, "reading", reading, (None, None)), noise
    return (noise,)
