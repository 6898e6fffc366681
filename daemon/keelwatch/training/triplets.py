"""The triplet loss with batch-hard mining, and the distances that it works on."""

import torch
from torch import Tensor


def batch_hard(distances: Tensor, labels: Tensor, margin: float) -> Tensor:
    """Asks that each window's farthest classmate be `margin` nearer than its nearest stranger."""
    same = labels[:, None] == labels
    farthest = distances.where(same, 0).amax(1)
    nearest = distances.where(~same, torch.inf).amin(1)
    anchors = (same.sum(1) > 1) & ~same.all(1)
    return (farthest - nearest + margin)[anchors].relu().sum() / anchors.sum().clamp(min=1)


def squared_distances(units: Tensor) -> Tensor:
    """Between vectors of length one."""
    return 2 - 2 * units @ units.T
