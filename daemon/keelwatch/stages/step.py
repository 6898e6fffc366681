"""One step of one monitor, in the terms that verdicts and alarms use."""

import math
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from keelwatch.messages import Bools, Evidence, Finding, Kind, SensorFlags
from keelwatch.stages import flags
from keelwatch.stages.conditioner import Steps
from keelwatch.stages.plan import Plan


class Step:
    def __init__(self, steps: Steps, index: int, plan: Plan) -> None:
        self.steps, self.index, self.plan = steps, index, plan
        self.time = int(steps.times[index])
        self.order = int(steps.known[index]), self.time
        """Sorts the steps of several monitors as if their rows had come one at a time."""
        self.flags: list[int] = steps.judgement.flags[index].tolist()
        self.lacks_data = any(self.flags) and any(bits & flags.NO_DATA for bits in self.flags)

    @cached_property
    def flagged(self) -> dict[str, int]:
        """A channel that the vessel lacks is worth a word only if the model wants it."""
        if not any(self.flags):
            return {}
        wanted = self.plan.inputs if self.plan.spec else 0
        return {
            self.plan.channels[column]: bits
            for column, bits in enumerate(self.flags)
            if bits and (column < wanted or not self.unfitted[column])
        }

    @cached_property
    def unread(self) -> Bools:
        """Which channels have yet to give a good sample."""
        unread: Bools = np.isnan(self.steps.reading[self.index])
        return unread

    @cached_property
    def unfitted(self) -> Bools:
        """Which optional channels have given no sample at all, good or bad."""
        silent = self.steps.judgement.flags[self.index] & flags.Flag.OUT_OF_RANGE == 0
        unfitted: Bools = self.plan.optional & self.unread & silent
        return unfitted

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
        self,
        column: int,
        quantity: str,
        observed: float,
        usual: tuple[float | None, float | None],
        unit: str = "",
    ) -> Evidence:
        low, high = (None if x is None or not math.isfinite(x) else _short(x) for x in usual)
        return Evidence(
            channel=self.plan.channels[column],
            quantity=quantity,
            observed=_short(observed),
            usual=(low, high),
            unit=unit or self.plan.declared[column].unit,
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
        given = self.plan.declared[column].noise if quantity == "noise" else None
        return self.evidence(column, quantity, observed, given or known.get(quantity, (None, None)))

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


def _short(value: float) -> float:
    """Enough digits for a position in degrees."""
    return float(f"{value:.9g}")


def describe(evidence: Iterable[Evidence]) -> str:
    """For example, `voltage level 5.97 V (usual 11.5 to 12.4)`."""
    return "; ".join(f"{each.channel} {measurement(each)}" for each in evidence)


def measurement(evidence: Evidence) -> str:
    observed, low, high = _figures(evidence.observed, *evidence.usual)
    text = f"{evidence.quantity} {observed} {evidence.unit}".strip()
    if low and high:
        return f"{text} (usual {low})" if low == high else f"{text} (usual {low} to {high})"
    if low or high:
        return f"{text} (usual from {low})" if low else f"{text} (usual up to {high})"
    return text


def _figures(*values: float | None) -> list[str]:
    """With four digits, or as many more as it takes to tell them apart."""
    for digits in range(4, 10):
        figures = ["" if x is None else _figure(x, digits) for x in values]
        if len(set(figures)) == len(set(values)):
            break
    return figures


def _figure(value: float, digits: int) -> str:
    return f"{value:.0f}" if 10 ** (digits - 1) <= abs(value) < 1e9 else f"{value:.{digits}g}"
