"""Replays takes with each failure injected into each channel, and tabulates what happened."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Final, NamedTuple

import numpy as np
from msgspec import Struct

from keelwatch.config.model import ModelSpec
from keelwatch.config.pipeline import Pipeline
from keelwatch.inference.backends import Scorer
from keelwatch.jobs import SERIAL, Workers
from keelwatch.messages import CANNOT_ASSESS, UNKNOWN, is_healthy
from keelwatch.training.failures import DISTURBANCES, SENSOR_FAILURES, Scene
from keelwatch.training.outcomes import Outcome, run_take, share
from keelwatch.training.takes import Take

PROMPTLY: Final = 3.0
"""Seconds within which a failed channel should be named, or one window if that is longer."""


class Case(NamedTuple):
    failure: str
    channels: tuple[str, ...]
    """Empty for a disturbance of all measured channels."""
    onset: float
    """As a share of each recording."""


class Row(Struct, frozen=True, kw_only=True):
    """Each figure is a share of the recordings."""

    failure: str
    channels: tuple[str, ...]
    onset: str
    accuracy: float
    """Of the last verdict. `cannot_assess` is right only where the failed sensor is what tells
    the recording's class from another, by the pipeline's `sensor_faults`."""
    cannot_assess: float
    named: float | None
    """A sensor alarm named a failed channel promptly."""
    ever_named: float | None
    blamed_other: float
    """A sensor alarm named a channel of some other sensor."""
    false_fault: float | None
    """Of the healthy recordings, those that raised a fault or `unknown` alarm."""


class _Result(NamedTuple):
    right: bool
    blind: bool
    named: bool
    ever_named: bool
    blamed_other: bool
    false_fault: bool | None


class Stress:
    def __init__(
        self, pipeline: Pipeline, monitor: str, seed: int, workers: Workers = SERIAL
    ) -> None:
        self._pipeline, self._monitor, self._workers = pipeline, monitor, workers
        self._seeds = np.random.SeedSequence(seed)
        self._results: dict[Case, list[_Result]] = defaultdict(list)

    def cases(self, spec: ModelSpec) -> Iterator[Case]:
        """Each measured channel alone, and the channels of each shared sensor together."""
        sensors = defaultdict(list)
        for name in _measured(spec):
            sensors[self._pipeline.channels[name].sensor].append(name)
        targets: list[tuple[str, ...]] = [(name,) for name in _measured(spec)]
        targets += [tuple(names) for sensor, names in sensors.items() if sensor and len(names) > 1]
        yield Case("none", (), 0.0)
        for failure in SENSOR_FAILURES:
            yield from (Case(failure, each, onset) for each in targets for onset in (0.0, 0.5))
        yield from (Case(name, (), 0.0) for name in DISTURBANCES if targets)

    def run(
        self,
        scorer: Scorer,
        takes: Sequence[Take],
        cases: Sequence[Case],
        progress: Callable[[float], None] = lambda _: None,
    ) -> None:
        clean = [run_take(self._pipeline, self._monitor, scorer, take) for take in takes]
        # An untaught fault that was missed is not found just because a failure upsets the model.
        unseen = [each.expected == UNKNOWN != each.last for each in clean]
        power = _noise_amplitude(scorer.spec, takes)
        attempt = partial(_attempt, self._pipeline, self._monitor, scorer, takes, power)
        seeded = zip(cases, self._seeds.spawn(len(cases)), strict=True)
        for done, results in enumerate(self._workers.map(attempt, seeded)):
            for result, lucky in zip(results, unseen, strict=True):
                right = result.right and not lucky
                self._results[cases[done]].append(result._replace(right=right))
            progress((done + 1) / len(cases))

    def rows(self) -> list[Row]:
        rows = []
        for case, results in self._results.items():
            healthy = [each.false_fault for each in results if each.false_fault is not None]
            row = Row(
                failure=case.failure,
                channels=case.channels,
                onset="middle" if case.onset else "start",
                accuracy=share(each.right for each in results),
                cannot_assess=share(each.blind for each in results),
                named=share(each.named for each in results) if case.channels else None,
                ever_named=share(each.ever_named for each in results) if case.channels else None,
                blamed_other=share(each.blamed_other for each in results),
                false_fault=share(healthy) if healthy else None,
            )
            rows.append(row)
        return rows


def _attempt(
    pipeline: Pipeline,
    monitor: str,
    scorer: Scorer,
    takes: Sequence[Take],
    power: dict[str, float],
    seeded: tuple[Case, np.random.SeedSequence],
) -> list[_Result]:
    """Each case has a seed of its own, so it goes the same way wherever it runs."""
    case, rng, spec = seeded[0], np.random.default_rng(seeded[1]), scorer.spec
    broken = (_inject(take, case, spec, power, rng) for take in takes)
    outcomes = (run_take(pipeline, monitor, scorer, take) for take in broken)
    return [_judge(pipeline, monitor, outcome, case, spec) for outcome in outcomes]


def _inject(
    take: Take, case: Case, spec: ModelSpec, power: dict[str, float], rng: np.random.Generator
) -> Take:
    failure = (SENSOR_FAILURES | DISTURBANCES).get(case.failure)
    if failure is None:
        return take
    onset, end = take.start + case.onset * (take.end - take.start), take.end
    for name in case.channels or _measured(spec):
        own, (times, values) = spec.inputs[spec.channels.index(name)], take.series(name)
        if (struck := (times >= onset) & ~np.isnan(values)).any():
            progress = (times[struck] - onset) / max(end - onset, 1)
            scene = Scene(progress, own.center or 0, own.scale, power[name], rng)
            values[struck] = failure(values[struck], scene)
            take = take.with_series(name, values)
    return take


def _judge(
    pipeline: Pipeline, monitor: str, outcome: Outcome, case: Case, spec: ModelSpec
) -> _Result:
    declared = pipeline.channels
    sensors = {declared[name].sensor or name for name in case.channels}
    struck = {name for name, each in declared.items() if (each.sensor or name) in sensors}
    failures = pipeline.monitors[monitor].sensor_faults
    hidden = [label for label, channel in failures.items() if channel in struck]
    excused = bool(hidden) and (outcome.label in hidden or is_healthy(outcome.label))
    blind = outcome.last == CANNOT_ASSESS
    onset = case.onset * outcome.seconds
    deadline = onset + max(PROMPTLY, spec.window / spec.rate)
    alarms = [alarm for alarm in outcome.sensor_alarms if alarm.elapsed >= onset]
    return _Result(
        right=outcome.last == outcome.expected or (blind and excused),
        blind=blind,
        named=any(a.channel in case.channels and a.elapsed <= deadline for a in alarms),
        ever_named=any(alarm.channel in case.channels for alarm in alarms),
        blamed_other=any(alarm.channel not in struck for alarm in alarms),
        false_fault=bool(outcome.machine_alarms) if is_healthy(outcome.label) else None,
    )


def _measured(spec: ModelSpec) -> list[str]:
    return [each.name for each in spec.inputs if each.kind != "command"]


def _noise_amplitude(spec: ModelSpec, takes: Sequence[Take]) -> dict[str, float]:
    """The paper adds noise after min-max scaling, at a share of the mean square of all channels."""
    series = (np.concatenate([take.series(name)[1] for take in takes]) for name in spec.channels)
    values = [each[np.isfinite(each)] for each in series]
    spans = [float(np.ptp(each)) if len(each) else 0.0 for each in values]
    squares = [np.mean((v - v.min()) ** 2) / s**2 for v, s in zip(values, spans, strict=True) if s]
    level = float(np.sqrt(np.mean(squares))) if squares else 0.0
    return {name: level * span for name, span in zip(spec.channels, spans, strict=True)}
