"""What the engine made of each labelled take, and the figures that sum that up."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from keelwatch.config.pipeline import Pipeline
from keelwatch.engine.replay import replay
from keelwatch.inference.backends import Scorer
from keelwatch.messages import CANNOT_ASSESS, UNKNOWN, Alarm, is_healthy
from keelwatch.stages.decide import STANDBY
from keelwatch.training.takes import Take


class Outcome(Struct, frozen=True):
    name: str
    label: str
    expected: str
    """The right verdict: the label, or `unknown` for a fault that the model was not taught."""
    seconds: float
    verdicts: list[tuple[str, float]]
    """The label and confidence of each, leaving out the time spent on standby."""
    alarms: list[Alarm]
    """Those that were raised."""
    times: list[float] = []
    """The seconds from the start to each verdict."""
    unwatched: float = 0.0
    """The seconds on standby or in long holes, in which no false alarm could have been raised."""

    @property
    def last(self) -> str:
        return self.verdicts[-1][0] if self.verdicts else CANNOT_ASSESS

    @property
    def machine_alarms(self) -> list[Alarm]:
        return [alarm for alarm in self.alarms if alarm.kind in ("fault", "unknown")]

    @property
    def sensor_alarms(self) -> list[Alarm]:
        return [alarm for alarm in self.alarms if alarm.kind == "sensor"]

    @property
    def alarmed_rightly(self) -> bool:
        """Its own fault's alarm and no other, or none at all if it is healthy."""
        own = set() if is_healthy(self.label) else {self.expected}
        return {alarm.label for alarm in self.alarms} == own


def run_take(pipeline: Pipeline, monitor: str, scorer: Scorer, take: Take) -> Outcome:
    """Replay a take through one monitor, exactly as the service would see it."""
    alone = replace(pipeline, monitors={monitor: replace(pipeline.monitors[monitor], sources=None)})
    verdicts, alarms, times = [], [], []
    for event in replay(alone, {monitor: scorer}, take.blocks):
        if isinstance(event, Alarm):
            if event.change == "raised":
                alarms.append(event)
        elif event.reason != STANDBY:
            verdicts.append((event.label, event.confidence))
            times.append(event.elapsed)
    spec = scorer.spec
    label = {own.casefold(): own for own in spec.labels}.get(take.label.casefold(), take.label)
    expected = label if label in spec.labels or is_healthy(label) else UNKNOWN
    watched = (len(times) * spec.hop + spec.window) / spec.rate if times else 0
    unwatched = max(take.seconds - watched, 0)
    return Outcome(take.name, label, expected, take.seconds, verdicts, alarms, times, unwatched)


class Summary(Struct, frozen=True, kw_only=True):
    recordings: int
    accuracy: float
    """Of each recording's last verdict, as are `macro_f1` and `confusion`."""
    macro_f1: float
    confusion: dict[str, dict[str, int]]
    """The count of each last verdict, for each true label."""
    verdict_accuracy: float
    calibration_error: float | None
    """The mean gap between confidence and accuracy, over ten bins of all class verdicts."""
    alarm_accuracy: float
    """The share of recordings that raised their own fault's alarm and no other."""
    healthy_hours: float
    """Leaving out the time on standby."""
    false_alarms: int
    """Of any kind, in healthy recordings."""
    false_alarms_per_hour: float | None
    events: int
    missed_events: int
    """Faulty recordings that raised no fault or `unknown` alarm."""
    time_to_detect: float | None
    """The median seconds from the start of a faulty recording to its first such alarm."""
    with_sensor_alarm: int
    mistakes: list[dict[str, str]]


def summarize(outcomes: Sequence[Outcome]) -> Summary:
    healthy = [each for each in outcomes if is_healthy(each.label)]
    faulty = [each for each in outcomes if not is_healthy(each.label)]
    hours = sum(each.seconds - each.unwatched for each in healthy) / 3600
    false_alarms = sum(len(each.alarms) for each in healthy)
    detected = [each.machine_alarms[0].elapsed for each in faulty if each.machine_alarms]
    labels = dict.fromkeys(each.label for each in healthy + faulty)
    return Summary(
        recordings=len(outcomes),
        accuracy=share(each.last == each.expected for each in outcomes),
        macro_f1=_macro_f1(outcomes),
        confusion={
            label: dict(Counter(each.last for each in outcomes if each.label == label))
            for label in labels
        },
        verdict_accuracy=share(v == each.expected for each in outcomes for v, _ in each.verdicts),
        calibration_error=_calibration_error(outcomes),
        alarm_accuracy=share(each.alarmed_rightly for each in outcomes),
        healthy_hours=round(hours, 6),
        false_alarms=false_alarms,
        false_alarms_per_hour=round(false_alarms / hours, 2) if hours else None,
        events=len(faulty),
        missed_events=len(faulty) - len(detected),
        time_to_detect=round(float(np.median(detected)), 2) if detected else None,
        with_sensor_alarm=sum(bool(each.sensor_alarms) for each in outcomes),
        mistakes=[
            {"log": each.name, "label": each.label, "verdict": each.last}
            for each in outcomes
            if each.last != each.expected
        ],
    )


def share(truths: Iterable[bool]) -> float:
    counted = list(truths)
    return round(sum(counted) / len(counted), 4) if counted else 0.0


def _macro_f1(outcomes: Sequence[Outcome]) -> float:
    true, said = Counter(o.expected for o in outcomes), Counter(o.last for o in outcomes)
    right = Counter(each.last for each in outcomes if each.last == each.expected)
    return round(sum(2 * right[it] / (true[it] + said[it]) for it in true) / len(true), 4)


def calibration(outcomes: Sequence[Outcome]) -> list[tuple[int, float, float]]:
    """For each tenth of confidence that has class verdicts: their count, confidence, accuracy."""
    pairs = [
        (confidence, label == each.expected)
        for each in outcomes
        for label, confidence in each.verdicts
        if label not in (UNKNOWN, CANNOT_ASSESS)
    ]
    table = np.array(pairs).reshape(-1, 2)
    tenths = np.minimum(table[:, 0] * 10, 9).astype(int)
    bins = (table[tenths == tenth] for tenth in np.unique(tenths))
    return [(len(own), float(own[:, 0].mean()), float(own[:, 1].mean())) for own in bins]


def _calibration_error(outcomes: Sequence[Outcome]) -> float | None:
    if not (bins := calibration(outcomes)):
        return None
    counts, confidence, accuracy = np.array(bins).T
    return round(float(np.average(np.abs(confidence - accuracy), weights=counts)), 4)
