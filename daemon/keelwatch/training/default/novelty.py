"""Fits the novelty model: each channel's parents, its prediction, and its ordinary residuals."""

import math

import torch
from torch import Tensor

from keelwatch.networks.features import LEVEL, NOISE, SHAPE, TREND
from keelwatch.networks.novelty import TERMS, Novelty, terms
from keelwatch.training.default.discriminant import mean_by
from keelwatch.training.default.pool import Pool
from keelwatch.training.drift import drift_variance

_MOST_PARENTS = 4
_LEAST_GAIN = 0.15  # In the log determinant of the residual covariance.
_TARGETS = [LEVEL, TREND, NOISE]


def choose_parents(pool: Pool, order: list[int]) -> Tensor:
    """Each channel takes its parents from those before it in `order`, greedily.

    The choice rests on changes from window to window. Levels would link any two that drift.
    """
    recorded, channels, overlap = pool.features[0], len(order), pool.overlap
    whole = pool.trusted.all(1)
    pairs = (
        (pool.recordings[overlap:] == pool.recordings[:-overlap])
        & whole[overlap:]
        & whole[:-overlap]
    )
    parents = torch.zeros(channels, channels)
    if (independent := int(pairs.sum()) / overlap) < 2 * TERMS:
        return parents
    offered = terms(recorded)
    changes = (offered[overlap:] - offered[:-overlap])[pairs].flatten(1).double()
    moments = changes.T @ changes / len(changes) + 1e-4 * torch.eye(changes.shape[1])
    price = _LEAST_GAIN + 2 * TERMS * len(_TARGETS) / independent

    def unexplained(child: int, chosen: list[int]) -> float:
        given = [parent * TERMS + term for parent in chosen for term in range(TERMS)]
        joint = given + [child * TERMS + term for term in range(len(_TARGETS))]
        return float(moments[joint][:, joint].logdet() - moments[given][:, given].logdet())

    for place, child in enumerate(order):
        chosen: list[int] = []
        while len(chosen) < min(_MOST_PARENTS, place):
            left, best = min(
                (unexplained(child, [*chosen, p]), p) for p in order[:place] if p not in chosen
            )
            if unexplained(child, chosen) - left < price:
                break
            chosen.append(best)
        parents[chosen, child] = 1
    return parents


def fit_novelty(pool: Pool, parents: Tensor) -> Novelty:
    _, _, channels, size = pool.features.shape
    novelty = Novelty(channels, size, pool.classes)
    novelty.parents = parents
    usable = novelty.usable(pool.trusted)
    for child in range(channels):
        if (known := usable[:, child] > 0).any():
            _fit_channel(novelty, child, pool if known.all() else pool[known])
    return novelty


def _fit_channel(novelty: Novelty, child: int, pool: Pool) -> None:
    copies, windows, _, size = pool.ordinary.shape
    classes, labels, overlap = pool.classes, pool.labels.repeat(copies), pool.overlap
    chosen = novelty.parents[:, child] > 0
    given = terms(pool.ordinary[:, :, chosen]).flatten(2).flatten(0, 1).double()
    own = pool.ordinary[:, :, child].flatten(0, 1).double()

    # Relations are fitted within each class, so that a fault moves a channel's residual.
    x, y = (each - mean_by(each, labels, classes)[labels] for each in (given, own))
    ridge = (1e-4 + 0.01 * overlap / windows) * len(x) * torch.eye(x.shape[1])
    slopes = torch.linalg.solve(x.T @ x + ridge, x.T @ y)
    rows = chosen.repeat_interleave(TERMS)
    novelty.prediction[rows, child * size : (child + 1) * size] = slopes.float()

    residuals = y - x @ slopes
    covariance = residuals.T @ residuals / len(residuals)
    shrinkage = min(size * overlap / windows, 1.0) + 0.01
    extra = shrinkage * covariance.diag() + 1e-4
    inert = bool(pool.inert[child] and not chosen.any())
    levels = residuals[:windows, [LEVEL]].numpy()
    drift = drift_variance(levels, pool.recordings.numpy(), overlap, inert=inert)[0]
    extra[LEVEL] += drift
    # What wanders that far also climbs and bends more than it did.
    extra[LEVEL + 1 : SHAPE] += (
        min(drift / (levels.var() + 1e-9), 5) * covariance.diag()[LEVEL + 1 : SHAPE]
    )
    covariance += extra.diag()
    whitening = torch.linalg.cholesky(covariance * (novelty.parts @ novelty.parts.T)).inverse().T
    novelty.whitening[child] = whitening
    novelty.centers[:, child] = mean_by(own - given @ slopes, labels, classes) @ whitening


def weigh(novelty: Novelty, distances: Tensor, labels: Tensor, scored: Tensor) -> None:
    """Scale each part by how far held-out windows of its class strayed, since tails differ.

    `distances` is copies by windows by classes by channels by parts.
    """
    for label in range(len(novelty.weights)):
        own = distances[:, labels == label, label].flatten(0, 1)
        dimensions = novelty.parts.sum(0)
        largest = dimensions + 3 * (2 * dimensions).sqrt() + 4  # Near a chi-square's 99.7%.
        if len(own):
            largest = torch.maximum(largest, own.kthvalue(math.ceil(0.995 * len(own)), 0).values)
        novelty.weights[label] = scored / largest
