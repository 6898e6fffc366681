"""From verdicts and rules to the machine's own alarms, each with its evidence."""

import math
from collections.abc import Iterator

from msgspec.structs import replace

from keelwatch.config.pipeline import Comparison
from keelwatch.messages import (
    CANNOT_ASSESS,
    UNKNOWN,
    Evidence,
    Finding,
    Floats,
    Kind,
    is_healthy,
    nanoseconds,
)
from keelwatch.stages.decide import Opinion
from keelwatch.stages.episodes import Episodes
from keelwatch.stages.flags import CERTAIN, Flag
from keelwatch.stages.plan import Plan
from keelwatch.stages.severity import Gauge
from keelwatch.stages.step import Step, describe

_UNLIKELY = 0.1  # A fault clears below this probability.
_MOST_EVIDENCE = 3


def delays(plan: Plan) -> tuple[int, int]:
    """To raise and to clear. By default both outlast the windows that one glitch can touch."""
    default = max(plan.window / plan.rate, 1.0)
    rise, fall = plan.settings.raise_after, plan.settings.clear_after
    return nanoseconds(default if rise is None else rise), nanoseconds(
        default if fall is None else fall
    )


class FaultAlarms:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        classes = (
            [label for label in plan.spec.labels if not is_healthy(label)] if plan.spec else []
        )
        self._ids = {label: f"{plan.name}/{label}" for label in (*classes, UNKNOWN)}
        self._raise_after, self._clear_after = delays(plan)

    def follow(
        self, step: Step, opinion: Opinion, drivers: Floats | None, episodes: Episodes, gauge: Gauge
    ) -> Iterator[Finding]:
        for label, alarm in self._ids.items():
            active = alarm in episodes.active
            if not (active or label == opinion.label or alarm in episodes.turning):
                continue
            sure = opinion.confidence >= (
                0.5 if label == UNKNOWN else self._plan.settings.confidence
            )
            seen = label == opinion.label and sure
            if active and (level := gauge.escalates_at.get(label)):
                worse = seen and (opinion.severity or 0) >= level
                if self._lasts(f"{alarm}/worse", worse, step, episodes) and drivers is not None:
                    finding = step.finding(alarm, "fault", label, active=True)
                    finding = self._explained(finding, step, opinion, drivers, gauge)
                    yield replace(finding, message=f"It has grown worse. {finding.message}")
            # Losing the channel that showed the fault is no sign that the fault has gone.
            ends = _gone(label, opinion) and episodes.active.get(alarm) not in step.without
            if episodes.turns(
                alarm,
                step.time,
                begins=seen,
                ends=ends,
                delay=self._clear_after if active else self._raise_after,
            ):
                kind: Kind = "unknown" if label == UNKNOWN else "fault"
                finding = step.finding(alarm, kind, label, active=not active)
                if active or drivers is None:
                    yield replace(finding, message=f"{label} is no longer seen.")
                    continue
                finding = self._explained(finding, step, opinion, drivers, gauge)
                episodes.active[alarm] = finding.evidence[0].channel if finding.evidence else ""
                yield finding

    def _lasts(self, key: str, holds: bool, step: Step, episodes: Episodes) -> bool:
        """Whether something has now held for as long as a fault must. It then starts afresh."""
        lasted = episodes.turns(key, step.time, begins=holds, ends=False, delay=self._raise_after)
        episodes.active.pop(key, None)
        return lasted

    def _explained(
        self, finding: Finding, step: Step, opinion: Opinion, drivers: Floats, gauge: Gauge
    ) -> Finding:
        evidence = _leading_evidence(step, drivers)
        doubtful = ~(CERTAIN | Flag.FILLED)
        suspects = [name for name, bits in step.flagged.items() if bits & doubtful]
        sensor = self._plan.settings.sensor_faults.get(finding.label)
        if finding.kind == "unknown":
            head = "A condition unlike any in training"
        else:
            head = f"{finding.label}, {min(opinion.confidence, 0.99):.0%} sure"
        if opinion.severity is not None and (spec := self._plan.spec):
            scale = spec.severities[finding.label]
            head += f", severity {opinion.severity:.3g} of {scale.worst:g}"
            level = gauge.announce(scale)
            finding = replace(finding, severity=opinion.severity, escalates_at=level)
        sentences = [f"{head}: {describe(evidence)}."]
        if sensor:
            sentences.append(f"This is a failure of the {sensor} sensor.")
        if suspects:
            sentences.append(f"A bad sensor could also be the cause: {', '.join(suspects)}.")
        if step.without:
            sentences.append(f"Diagnosed without {', '.join(step.without)}.")
        return replace(
            finding,
            priority="medium" if finding.kind == "unknown" else "high",
            message=" ".join(sentences),
            confidence=round(opinion.confidence, 4),
            evidence=evidence,
            channel=sensor,
            suspects=tuple(dict.fromkeys([sensor, *suspects] if sensor else suspects)),
        )


def _gone(label: str, opinion: Opinion) -> bool:
    if opinion.label in (CANNOT_ASSESS, UNKNOWN):
        return False
    return label == UNKNOWN or opinion.probabilities[label] < _UNLIKELY


def _leading_evidence(step: Step, drivers: Floats) -> tuple[Evidence, ...]:
    """The channels that the model leaned on, each by whichever summary is furthest from usual."""
    found = []
    for column, driver in enumerate(drivers.tolist()):
        if step.plan.channels[column] not in step.without:
            options = [step.against_usual(column, "level"), step.against_usual(column, "noise")]
            best = max(*options, step.against_others(column), key=_excess)
            found.append((driver, _excess(best), best))
    found.sort(key=lambda each: each[:2], reverse=True)
    leading = found[:1] + [each for each in found[1:] if each[0] >= found[0][0] / 5]
    return tuple(evidence for _, _, evidence in leading[:_MOST_EVIDENCE])


def _excess(evidence: Evidence) -> float:
    """Distance from the middle of the usual range, in half-widths."""
    low, high = evidence.usual
    if low is None or high is None:
        return -math.inf
    return abs(2 * evidence.observed - low - high) / max(high - low, 1e-12)


def follow_rules(step: Step, episodes: Episodes) -> Iterator[Finding]:
    plan, steps = step.plan, step.steps
    for index, (name, rule) in enumerate(plan.settings.rules.items()):
        alarm, at = f"{plan.name}/{name}", (step.index, index)
        if episodes.turns(
            alarm, step.time, begins=steps.tripped[at], ends=steps.released[at], delay=0
        ):
            active = alarm in episodes.active
            evidence = tuple(filter(None, (_reading(each, step) for each in rule.when)))
            yield replace(
                step.finding(alarm, "fault", name, active=active),
                priority="high",
                message=f"{name}{'' if active else ' is over'}: {describe(evidence)}.",
                evidence=evidence,
                without=(),
            )


def _reading(comparison: Comparison, step: Step) -> Evidence | None:
    column = step.plan.channels.index(comparison.channel)
    value = float(step.steps.reading[step.index, column])
    usual: tuple[float | None, float | None]
    if comparison.differs_from is not None:
        usual = (comparison.differs_from, comparison.differs_from)
    elif comparison.above is None or comparison.below is None:
        usual = (comparison.below, comparison.above)
    else:
        usual = (None, None)
    return step.evidence(column, "reading", value, usual) if math.isfinite(value) else None
