"""The default model: fixed features, a linear discriminant beside a small ensemble, and novelty."""

import torch
from torch import Tensor, nn

from keelwatch.networks.base import Network, Shape
from keelwatch.networks.features import LEVEL, Features
from keelwatch.networks.novelty import Novelty

CLIP = 4.0
"""In standard deviations. One wild feature must not outvote the rest."""


class Discriminant(nn.Module):
    """A linear discriminant for all channels, and one for the loss of each sensor.

    It has none for the loss of two, and then abstains.
    """

    masks: Tensor
    weight: Tensor
    bias: Tensor

    def __init__(self, channels: int, size: int, classes: int, heads: int) -> None:
        super().__init__()
        self.register_buffer("masks", torch.ones(heads, channels))
        self.register_buffer("weight", torch.zeros(channels * size, heads * classes))
        self.register_buffer("bias", torch.zeros(heads * classes))

    def matches(self, trusted: Tensor) -> Tensor:
        """`[B, heads, 1]`: one for the head that was fitted on these very channels."""
        return (1 - (trusted[:, None] - self.masks).abs().sum(-1, keepdim=True)).relu()

    def forward(self, features: Tensor, trusted: Tensor) -> Tensor:
        logits = torch.addmm(self.bias, features.flatten(1), self.weight)
        chosen: Tensor = logits.unflatten(1, (len(self.masks), -1)) * self.matches(trusted)
        return chosen.sum(1)


class Grader(Discriminant):
    """The same linear maps, to each class's severity. Where it abstains, it gives -1."""

    def forward(self, features: Tensor, trusted: Tensor) -> Tensor:
        return super().forward(features, trusted).relu() + self.matches(trusted).sum(1) - 1


class DefaultNetwork(Network):
    mean: Tensor
    deviation: Tensor

    def __init__(self, shape: Shape, *, hidden: int = 320, heads: int = 1) -> None:
        super().__init__(shape, hidden=hidden, heads=heads)
        self.features = Features(shape.rows)
        channels, size = shape.channels, self.features.size
        self.register_buffer("mean", torch.zeros(channels, size))
        self.register_buffer("deviation", torch.ones(channels, size))
        self.novelty = Novelty(channels, size, shape.classes)
        if shape.classes > 1:
            self.discriminant = Discriminant(channels, size, shape.classes, heads)
            # The members of the ensemble lie side by side in one wide layer.
            self.hidden = nn.Linear(channels * (size + 2), hidden)
            self.output = nn.Linear(hidden, shape.classes)
        if shape.graded:
            self.grader = Grader(channels, size, shape.classes, heads)

    def standardized(self, windows: Tensor) -> Tensor:
        features: Tensor = (self.features(windows) - self.mean) / self.deviation
        return features

    def forward(self, windows: Tensor, trusted: Tensor) -> Tensor:
        features = self.standardized(windows)
        offsets, usable = self.novelty.offsets(features), self.novelty.usable(trusted)
        novelty, drivers = self.novelty(offsets, usable)
        if self.shape.classes == 1:
            return torch.cat([torch.zeros_like(novelty), novelty, drivers], 1)
        features = tamed(features, trusted)
        logits = self.output(
            self.hidden(joined(features, strain(offsets) * usable, trusted)).relu()
        )
        grades = [self.grader(features, trusted)] if self.shape.graded else []
        logits = logits + self.discriminant(features, trusted)
        return torch.cat([logits, novelty, drivers, *grades], 1)


def tamed(features: Tensor, trusted: Tensor) -> Tensor:
    return features.clamp(-CLIP, CLIP) * trusted[..., None]


def strain(offsets: Tensor) -> Tensor:
    """How far each level is from what its parents predict in health. A perceptron would need far
    more data to find so narrow a relation for itself."""
    return offsets[:, 0, :, LEVEL].clamp(-CLIP, CLIP)


def joined(features: Tensor, strains: Tensor, trusted: Tensor) -> Tensor:
    return torch.cat([features.flatten(-2), strains, 1 - trusted], -1)
