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

    steady: list[int] = []
    for child in order:
        chosen: list[int] = []
        while len(chosen) < min(_MOST_PARENTS, len(steady)):
            left, best = min(
                (unexplained(child, [*chosen, p]), p) for p in steady if p not in chosen
            )
            if unexplained(child, chosen) - left < price:
                break
            chosen.append(best)
        parents[chosen, child] = 1
        # A channel that drifts would carry its children's predictions beyond all experience.
        residuals = _regress(pool, child, parents[:, child] > 0)[1]
        if _drift(pool, child, residuals, root=not chosen) < 4 * residuals[:, LEVEL].var():
            steady.append(child)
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


def _regress(pool: Pool, child: int, parents: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The slopes, the residuals about each class's mean, and those means.

    Relations are fitted within each class, so that a fault moves a channel's residual.
    """
    labels = pool.labels.repeat(len(pool.ordinary))
    given = terms(pool.ordinary[:, :, parents]).flatten(2).flatten(0, 1).double()
    own = pool.ordinary[:, :, child].flatten(0, 1).double()
    x_means, y_means = (mean_by(each, labels, pool.classes) for each in (given, own))
    x, y = given - x_means[labels], own - y_means[labels]
    ridge = (1e-4 + 0.01 * pool.overlap / len(pool.labels)) * len(x) * torch.eye(x.shape[1])
    slopes = torch.linalg.solve(x.T @ x + ridge, x.T @ y)
    return slopes, y - x @ slopes, y_means - x_means @ slopes


def _drift(pool: Pool, child: int, residuals: Tensor, *, root: bool) -> float:
    levels, inert = residuals[: len(pool.labels), [LEVEL]].numpy(), root and bool(pool.inert[child])
    return float(drift_variance(levels, pool.recordings.numpy(), pool.overlap, inert=inert)[0])


def _fit_channel(novelty: Novelty, child: int, pool: Pool) -> None:
    size, chosen = pool.features.shape[-1], novelty.parents[:, child] > 0
    slopes, residuals, means = _regress(pool, child, chosen)
    rows = chosen.repeat_interleave(TERMS)
    novelty.prediction[rows, child * size : (child + 1) * size] = slopes.float()

    covariance = residuals.T @ residuals / len(residuals)
    variance = covariance.diag() + 1e-4
    extra = variance * (min(size * pool.overlap / len(pool.labels), 1.0) + 0.01) + 1e-4
    drift = _drift(pool, child, residuals, root=not chosen.any())
    extra[LEVEL] += drift
    # What wanders that far also climbs and bends more than it did.
    extra[TREND:SHAPE] += (drift / variance[LEVEL]).clamp(max=5) * variance[TREND:SHAPE]
    blocks = (covariance + extra.diag()) * (novelty.parts @ novelty.parts.T)
    whitening = torch.linalg.cholesky(blocks).inverse().T
    novelty.whitening[child], novelty.centers[:, child] = whitening, means @ whitening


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
