"""Shrinkage linear discriminants, in closed form."""

import torch
from torch import Tensor

from keelwatch.networks.default import Discriminant, tamed
from keelwatch.networks.features import LEVEL
from keelwatch.training.default.pool import Pool

_WITHIN = 0.3
"""The weight of variation within a recording, against that between recordings. Evidence is
pooled over windows, which averages the first away and leaves the second."""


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
    # Levels are precise, and small differences between them matter, so they are shrunk least.
    shrinkage = torch.where(torch.arange(size) == LEVEL, 0.02, 0.2).repeat(channels)
    precision = torch.linalg.inv((covariance + shrinkage.diag()).double())
    full = precision @ means.T.double()

    weights = []
    for mask in masks:
        lost = (mask == 0).repeat_interleave(size)
        # The exact discriminant of the channels that remain, by the Schur complement.
        weights.append(
            full - precision[:, lost] @ torch.linalg.solve(precision[lost][:, lost], full[lost])
        )
    discriminant = Discriminant(channels, size, pool.classes, len(masks))
    discriminant.masks = masks
    discriminant.weight = torch.cat(weights, 1).float()
    discriminant.bias = -0.5 * (means.T.repeat(1, len(masks)) * discriminant.weight).sum(0)
    return discriminant


def mean_by(values: Tensor, index: Tensor, count: int) -> Tensor:
    totals = values.new_zeros(count, *values.shape[1:]).index_add_(0, index, values)
    sizes = index.bincount(minlength=count).clamp(min=1)
    return totals / sizes.view(-1, *[1] * (values.dim() - 1))
