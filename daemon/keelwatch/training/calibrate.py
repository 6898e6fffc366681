"""Sets a model's confidence and its novelty limit from scores of windows that it was not fit on."""

import math
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.lib.stride_tricks import sliding_window_view

from keelwatch.config.model import ModelSpec
from keelwatch.messages import SECOND, Floats
from keelwatch.stages.decide import Belief
from keelwatch.stages.fault_alarms import delays
from keelwatch.stages.plan import Plan
from keelwatch.training.examples import Examples

_WEIGHTS = (0.25, 0.35, 0.5, 0.7, 1.0, 1.4)
_MOST_WINDOWS = 6000  # Enough to choose one number.
_MARGIN = 1.2
_LEAP = 0.1  # More margin for each factor of ten by which the budget outreaches the data.


class Assurance(NamedTuple):
    hours: float
    """Of held-out healthy data."""
    rate: float
    """The false alarms an hour that so much data can vouch for, at 95% confidence."""


def calibrate(plan: Plan, examples: Examples, scores: Floats) -> tuple[ModelSpec, Assurance]:
    assert plan.spec
    logits, novelty, _ = plan.spec.split(scores)
    runs = np.split(
        np.arange(len(scores)),
        np.flatnonzero(np.diff(examples.groups) | np.diff(examples.labels)) + 1,
    )
    weight = _evidence_weight(plan.spec, examples, logits, runs) if logits.shape[1] > 1 else 1.0
    if examples.healthy is not None:
        runs = [run for run in runs if examples.labels[run[0]] == examples.healthy]
    limit, assurance = _novelty_limit(plan, examples, [novelty[run] for run in runs])
    return replace(plan.spec, evidence_weight=weight, novelty_limit=round(limit, 4)), assurance


def _evidence_weight(
    spec: ModelSpec, examples: Examples, logits: Floats, runs: list[np.ndarray]
) -> float:
    """The weight at which the filter's own probabilities best predict the held-out labels."""
    spec = replace(spec, hop=max(spec.window // examples.overlap, 1))
    longest = max(_MOST_WINDOWS // len(runs), 4 * examples.overlap)

    def loss(weight: float) -> float:
        trial, total = replace(spec, evidence_weight=weight), 0.0
        for run in runs:
            belief, label = Belief(), examples.labels[run[0]]
            for row in logits[run[:longest]].tolist():
                total -= math.log(belief.update(row, trial)[label] + 1e-3)
        return total

    return min(_WEIGHTS, key=loss)


def _novelty_limit(plan: Plan, examples: Examples, runs: list[Floats]) -> tuple[float, Assurance]:
    """The lowest limit at which held-out healthy data keeps within the budget, and a margin."""
    step = plan.window / plan.rate / examples.overlap
    hours = sum(map(len, runs)) * step / 3600
    delay = round(delays(plan)[0] / SECOND / step) + 1
    # An alarm needs a score to last, so each peak is that of the running minimum.
    lasting = [sliding_window_view(run, min(delay, len(run))).min(axis=1) for run in runs]
    episode = 4 * max(delay, examples.overlap)
    peaks = sorted(
        (
            float(run[at : at + episode].max())
            for run in lasting
            for at in range(0, len(run), episode)
        ),
        reverse=True,
    )
    expected = plan.settings.false_alarms_per_hour * hours
    allowed = next(
        n for n in range(len(peaks)) if n + 1 == len(peaks) or _at_most(n + 1) > expected
    )
    rate = _at_most(allowed) / hours
    shortfall = max(math.log10(rate / plan.settings.false_alarms_per_hour), 0)
    # Verdicts have no delay, so the limit also stays above all but the rarest single windows.
    floor = float(np.quantile(np.concatenate(runs), 0.99))
    return max(peaks[allowed], floor, 1e-3) * (_MARGIN + _LEAP * shortfall), Assurance(hours, rate)


def _at_most(seen: int) -> float:
    """The 95% upper bound on a Poisson mean, by Wilson and Hilferty's approximation."""
    count = seen + 1
    return count * (1 - 1 / (9 * count) + 1.645 / (3 * math.sqrt(count))) ** 3
