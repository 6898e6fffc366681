"""Shrinkage linear discriminants, and ridge regressions of severity, in closed form."""

import torch
from torch import Tensor

from keelwatch.networks.default import Discriminant, Grader, tamed
from keelwatch.networks.features import LEVEL
from keelwatch.training.default.pool import Pool

_WITHIN = 0.3
"""The weight of variation within a recording, against that between recordings. Evidence is
pooled over windows, which averages the first away and leaves the second."""
_SHRINKAGE, _RIDGE = 0.2, 0.05


def fit_discriminant(pool: Pool, masks: Tensor) -> Discriminant:
    copies, _, channels, size = pool.features.shape
    features = tamed(pool.features, pool.trusted).flatten(2).flatten(0, 1)
    labels = pool.labels.repeat(copies)
    recordings = pool.recordings.unique(return_inverse=True)[1].repeat(copies)
    means = mean_by(features, labels, pool.classes)
    within = features - means[labels]
    between = mean_by(within, recordings, int(recordings.max()) + 1)
    covariance = _WITHIN * within.T @ within / len(within)
    covariance += (1 - _WITHIN) * between.T @ between / len(between)
    discriminant = Discriminant(channels, size, pool.classes, len(masks))
    discriminant.masks = masks
    discriminant.weight = _solve(covariance, means.T, masks, _SHRINKAGE)
    discriminant.bias = -0.5 * (means.T.repeat(1, len(masks)) * discriminant.weight).sum(0)
    return discriminant


def fit_grader(pool: Pool, severities: Tensor, masks: Tensor) -> Grader:
    """Each fault has a regression of its own, since each shows its severity in its own way."""
    _, _, channels, size = pool.features.shape
    grader = Grader(channels, size, pool.classes, len(masks))
    grader.masks = masks
    for label in pool.labels[severities > 0].unique().tolist():
        known = (pool.labels == label) & severities.isfinite()
        copies = tamed(pool.ordinary[:, known], pool.trusted[known])
        features, targets = copies.flatten(2).flatten(0, 1), severities[known].repeat(len(copies))
        center = features.mean(0)
        x, y = features - center, targets[:, None] - targets.mean()
        slopes = _solve(x.T @ x / len(x), x.T @ y / len(x), masks, _RIDGE)
        grader.weight[:, label :: pool.classes] = slopes
        grader.bias[label :: pool.classes] = targets.mean() - center @ slopes
    return grader


def _solve(covariance: Tensor, targets: Tensor, masks: Tensor, shrinkage: float) -> Tensor:
    """The shrunk covariance's inverse times the targets, over the channels of each mask in turn."""
    channels = masks.shape[1]
    size = len(covariance) // channels
    # Levels are precise, and small differences between them matter, so they are shrunk least.
    extra = torch.where(torch.arange(size) == LEVEL, shrinkage / 10, shrinkage).repeat(channels)
    precision = torch.linalg.inv((covariance + extra.diag()).double())
    full = precision @ targets.double()
    weights = []
    for mask in masks:
        lost = (mask == 0).repeat_interleave(size)
        # Exact for the channels that remain, by the Schur complement.
        weights.append(
            full - precision[:, lost] @ torch.linalg.solve(precision[lost][:, lost], full[lost])
        )
    return torch.cat(weights, 1).float()


def mean_by(values: Tensor, index: Tensor, count: int) -> Tensor:
    totals = values.new_zeros(count, *values.shape[1:]).index_add_(0, index, values)
    sizes = index.bincount(minlength=count).clamp(min=1)
    return totals / sizes.view(-1, *[1] * (values.dim() - 1))
