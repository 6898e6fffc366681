"""One step of one monitor, in the terms that verdicts and alarms use."""

import math
from collections.abc import Iterable
from functools import cached_property

from keelwatch.messages import Evidence, Finding, Kind, SensorFlags
from keelwatch.stages import flags
from keelwatch.stages.conditioner import Steps
from keelwatch.stages.plan import Plan


class Step:
    def __init__(self, steps: Steps, index: int, plan: Plan) -> None:
        self.steps, self.index, self.plan = steps, index, plan
        self.time = int(steps.times[index])
        self.flags: list[int] = steps.judgement.flags[index].tolist()

    @cached_property
    def flagged(self) -> dict[str, int]:
        return {
            name: bits for name, bits in zip(self.plan.channels, self.flags, strict=True) if bits
        }

    @property
    def sensor_flags(self) -> SensorFlags:
        return {name: flags.names(bits) for name, bits in self.flagged.items()}

    @cached_property
    def without(self) -> tuple[str, ...]:
        """The model's channels that are masked."""
        if not self.flagged:
            return ()
        trusted = self.steps.judgement.trusted[self.index, : self.plan.inputs]
        return tuple(self.plan.channels[column] for column in (~trusted).nonzero()[0])

    def evidence(
        self, column: int, quantity: str, observed: float, usual: tuple[float | None, float | None]
    ) -> Evidence:
        low, high = (None if x is None or not math.isfinite(x) else _short(x) for x in usual)
        unit = _UNITS.get(quantity, self.plan.declared[column].unit)
        return Evidence(
            channel=self.plan.channels[column],
            quantity=quantity,
            observed=_short(observed),
            usual=(low, high),
            unit=unit,
        )

    def against_others(self, column: int) -> Evidence:
        """A channel's level beside what the other channels predict of it."""
        at, judgement = (self.index, column), self.steps.judgement
        expected, tolerance = judgement.expected[at], judgement.tolerance[at]
        usual = (expected - tolerance, expected + tolerance)
        return self.evidence(column, "level, given the others", self.steps.level[at], usual)

    def against_usual(self, column: int, quantity: str) -> Evidence:
        """A channel's `level` or `noise` beside its range in healthy running."""
        spec, observed = self.plan.spec, getattr(self.steps, quantity)[self.index, column]
        known = spec.inputs[column].usual if spec and column < self.plan.inputs else {}
        return self.evidence(column, quantity, observed, known.get(quantity, (None, None)))

    def finding(self, alarm: str, kind: Kind, label: str, *, active: bool) -> Finding:
        return Finding(
            id=alarm,
            active=active,
            kind=kind,
            label=label,
            monitor=self.plan.name,
            sensor_flags=self.sensor_flags,
            without=self.without if self.plan.spec else (),
        )


_UNITS = {"time without a sample": "s"}


def _short(value: float) -> float:
    return float(f"{value:.5g}")


def describe(evidence: Iterable[Evidence]) -> str:
    return "; ".join(map(_in_words, evidence))


def _in_words(evidence: Evidence) -> str:
    """For example, `voltage level 5.97 V (usual 11.5 to 12.4)`."""
    text = f"{evidence.channel} {evidence.quantity} {evidence.observed:.4g} {evidence.unit}".strip()
    match evidence.usual:
        case None, None:
            return text
        case None, high:
            return f"{text} (usual up to {high:.4g})"
        case low, None:
            return f"{text} (usual from {low:.4g})"
    return f"{text} (usual {evidence.usual[0]:.4g} to {evidence.usual[1]:.4g})"
