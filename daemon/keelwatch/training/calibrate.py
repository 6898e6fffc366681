"""Sets a model's confidence and its novelty limit from scores of windows that it was not fit on."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.lib.stride_tricks import sliding_window_view

from keelwatch.config.model import ModelSpec
from keelwatch.messages import SECOND, Floats, Ints
from keelwatch.stages.decide import Belief
from keelwatch.stages.fault_alarms import delays
from keelwatch.stages.plan import Plan
from keelwatch.training.examples import Examples

# Classes that are far apart in training would ask for ever more weight, and a manoeuvre that
# training never saw could then raise a fault in a few windows.
_WEIGHTS = (0.3, 0.5, 0.8, 1.2)
_DEAD_ZONES = (0.0, 0.7, 1.5)
_STRETCH = 10  # Window lengths.
_MOST_WINDOWS = 6000  # Enough to choose two numbers.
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
    spec = _weigh_evidence(plan.spec, examples, logits, runs) if logits.shape[1] > 1 else plan.spec
    if examples.healthy is not None:
        runs = [run for run in runs if examples.labels[run[0]] == examples.healthy]
    limit, assurance = _novelty_limit(plan, examples, [novelty[run] for run in runs])
    return replace(spec, novelty_limit=round(limit, 4)), assurance


def _weigh_evidence(
    spec: ModelSpec, examples: Examples, logits: Floats, runs: Sequence[Ints]
) -> ModelSpec:
    """The settings at which the filter's own probabilities best predict the held-out labels.

    Long recordings count whole, and again cut into stretches and spliced at random, so that being
    slow to notice a change has its cost, as well as being too quick.
    """
    length = _STRETCH * examples.overlap
    pieces = [
        (False, run[at : at + length]) for run in runs for at in range(length, len(run), length)
    ]
    sequence = _some([(True, run[: 10 * length]) for run in runs]) + _some(pieces)
    rows, hop = logits.tolist(), max(spec.window // examples.overlap, 1)

    def loss(trial: ModelSpec) -> float:
        trial, belief, total = replace(trial, hop=hop), Belief(), 0.0
        for afresh, windows in sequence:
            belief, label = Belief() if afresh else belief, examples.labels[windows[0]]
            for window in windows.tolist():
                total -= math.log(belief.update(rows[window], trial)[label] + 1e-3)
        return total

    zones = _DEAD_ZONES if pieces else (0.0,)  # Short recordings hold no lulls to judge them by.
    trials = [replace(spec, evidence_weight=w, dead_zone=z) for z in zones for w in _WEIGHTS]
    scored = [(loss(trial), trial) for trial in trials]
    # A voyage holds longer lulls than any training data, so a near tie goes to the wider zone.
    best = min(score for score, _ in scored)
    enough = best + 0.1 * abs(best)  # Perfect predictions score just below zero.
    return min(
        (-t.dead_zone, score, n, t) for n, (score, t) in enumerate(scored) if score <= enough
    )[-1]


def _some(pieces: list[tuple[bool, Ints]]) -> list[tuple[bool, Ints]]:
    shuffled = [pieces[index] for index in np.random.default_rng(0).permutation(len(pieces))]
    totals = np.cumsum([len(windows) for _, windows in shuffled])
    return shuffled[: np.searchsorted(totals, _MOST_WINDOWS) + 1]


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
    room = 1.1 if examples.shape.classes == 1 else 1.4  # A classifier has other ways to see faults.
    limit = max(peaks[allowed] * (_MARGIN + _LEAP * shortfall), floor * room, 1e-3)
    return limit, Assurance(hours, rate)


def _at_most(seen: int) -> float:
    """The 95% upper bound on a Poisson mean, by Wilson and Hilferty's approximation."""
    count = seen + 1
    return count * (1 - 1 / (9 * count) + 1.645 / (3 * math.sqrt(count))) ** 3
