"""Learns how the channels move together, for the checks that need more than one."""

import math
from collections.abc import Sequence
from typing import Final

import numpy as np

from keelwatch.config.model import ModelSpec, Relations
from keelwatch.messages import Floats, Ints
from keelwatch.stages.checks.relations import (
    LEVEL,
    NOISE,
    SUMMARIES,
    Predictor,
    Residuals,
    summarize,
)
from keelwatch.stages.conditioner import Conditioner
from keelwatch.stages.normalize import Normalizer
from keelwatch.stages.plan import Plan
from keelwatch.training.drift import drift_variance
from keelwatch.training.examples import condition
from keelwatch.training.folds import window_folds
from keelwatch.training.takes import Take

MOST_CHANNELS: Final = 64
_FEWEST_CHANNELS = 3
_MARGIN = 1.1  # Over the largest departure of any held-out window.
_MISFIT = 0.1  # Of a channel's spread. No straight line holds more closely outside its training.
_LEAST_LIMIT = 4.5  # Deviations.


def learn_relations(plan: Plan, takes: Sequence[Take], seed: int) -> Relations | None:
    """Every class is used, so that the relations are those that no known fault breaks."""
    spec = plan.spec
    if not spec or not _FEWEST_CHANNELS <= plan.inputs <= MOST_CHANNELS:
        return None
    usual = np.array([each.usual.get("noise", (0, 0))[1] / each.scale for each in spec.inputs])
    floor = np.maximum(usual / 20, 1e-4)
    summaries, labels, groups = _summaries(plan, takes, floor)
    overlap = math.ceil(plan.span / plan.hop)
    if len(summaries) < 2 * overlap:
        return None
    # Drift can show in a level itself, or only once the others have explained the rest of it.
    residual = _residuals(_gaussian(summaries, overlap, 0.0), spec, summaries).values
    levels = (_within_classes(each[..., LEVEL], labels) for each in (summaries, residual))
    drift = np.maximum(*(drift_variance(each, groups, overlap) for each in levels))
    worst = np.zeros((plan.inputs, 2))
    for fitted, held in window_folds(labels, groups, overlap, 5, seed):
        gaussian = _gaussian(summaries[fitted], overlap, drift)
        residuals = _residuals(gaussian, spec, summaries[held])
        worst = np.maximum(worst, residuals.departures.max(axis=0))
    if not worst.any():
        return None
    mean, covariance = _gaussian(summaries, overlap, drift)
    limits = np.maximum(_MARGIN * worst, _LEAST_LIMIT)
    return Relations(
        mean=_rounded(mean),
        covariance=tuple(map(_rounded, covariance)),
        noise_floor=_rounded(floor),
        limits=tuple((round(level, 2), round(gain, 2)) for level, gain in limits.tolist()),
    )


def _summaries(plan: Plan, takes: Sequence[Take], floor: Floats) -> tuple[Floats, Ints, Ints]:
    assert plan.spec
    normalizer, names = Normalizer(plan.spec, plan.turn), [take.group for take in takes]
    rows, labels, groups = [], [], []
    for take in takes:
        for steps, frames in condition(Conditioner(plan), take):
            whole = steps.judgement.trusted[:, : plan.inputs].all(axis=1)
            judged = whole & steps.applies & (frames.cells >= plan.span)
            rows.append(summarize(frames, normalizer, floor)[judged])
            labels += [plan.spec.labels.index(take.label)] * len(rows[-1])
            groups += [names.index(take.group)] * len(rows[-1])
    return np.concatenate(rows), np.array(labels, int), np.array(groups, int)


def _within_classes(values: Floats, labels: Ints) -> Floats:
    centered = values.copy()
    for label in np.unique(labels):
        centered[labels == label] -= values[labels == label].mean(axis=0)
    return centered


def _residuals(gaussian: tuple[Floats, Floats], spec: ModelSpec, summaries: Floats) -> Residuals:
    return Predictor(*gaussian, spec).residuals(summaries, np.ones(summaries.shape[:2], bool))


def _gaussian(summaries: Floats, overlap: int, drift: Floats | float) -> tuple[Floats, Floats]:
    flat = summaries.reshape(len(summaries), -1)
    mean = flat.mean(axis=0)
    covariance = (flat - mean).T @ (flat - mean) / len(flat)
    # With few independent windows, some of the relations that they show are chance.
    chance = min(flat.shape[1] * overlap / len(flat), 1.0) ** 2
    extra = (np.diag(covariance) * (1e-3 + chance) + 1e-4).reshape(-1, SUMMARIES)
    extra[:, LEVEL] += drift + _MISFIT**2
    extra[:, NOISE] += 0.05**2
    return mean, covariance + np.diag(extra.ravel())


def _rounded(values: Floats) -> tuple[float, ...]:
    return tuple(float(f"{value:.7g}") for value in values)
