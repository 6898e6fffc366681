"""How unlike every known class a window is, channel by channel.

Each channel's features are predicted from a few earlier channels, its parents, so that a broken
relation shows although each value alone is ordinary. A channel with a masked parent is left out.
"""

import torch
from torch import Tensor, nn

from keelwatch.networks.features import LEVEL, NOISE, SHAPE, TREND

TERMS = 4
_PART = 12  # Features of texture that are judged together.


def terms(features: Tensor) -> Tensor:
    """What each channel offers its children. The square allows for drag and for power."""
    level = features[..., LEVEL]
    return torch.stack([level, features[..., TREND], features[..., NOISE], level * level], -1)


class Novelty(nn.Module):
    parents: Tensor
    """`[parent, child]` is 1 where the one predicts the other."""
    prediction: Tensor
    whitening: Tensor
    centers: Tensor
    """Each class's mean residual, whitened."""
    weights: Tensor
    """For each class, channel and part: one over the largest ordinary squared distance."""
    parts: Tensor

    def __init__(self, channels: int, size: int, classes: int) -> None:
        super().__init__()
        self.register_buffer("parents", torch.zeros(channels, channels))
        self.register_buffer("prediction", torch.zeros(channels * TERMS, channels * size))
        self.register_buffer("whitening", torch.eye(size).repeat(channels, 1, 1))
        self.register_buffer("centers", torch.zeros(classes, channels, size))
        part = (torch.arange(size) - SHAPE) // _PART + 1
        self.register_buffer("parts", nn.functional.one_hot(part).float())
        self.register_buffer("weights", torch.ones(classes, channels, self.parts.shape[1]))

    def usable(self, trusted: Tensor) -> Tensor:
        return trusted * (1 - (1 - trusted) @ self.parents).relu()

    def offsets(self, features: Tensor) -> Tensor:
        """Whitened residuals from each class's center, as `[B, classes, C, size]`."""
        residuals = features - (terms(features).flatten(1) @ self.prediction).view_as(features)
        return (residuals.transpose(0, 1) @ self.whitening).transpose(0, 1)[:, None] - self.centers

    def distances(self, offsets: Tensor, usable: Tensor) -> Tensor:
        """Squared, as `[B, classes, C, parts]`. The course is one part and the texture one or
        more, since a shift in level or one new tone would be lost among a hundred features."""
        return (offsets * offsets) @ self.parts * usable[:, None, :, None]

    def forward(self, offsets: Tensor, usable: Tensor) -> tuple[Tensor, Tensor]:
        """The score, and each channel's distance from the first class, which is health."""
        by_channel = (self.distances(offsets, usable) * self.weights).amax(-1)
        return by_channel.amax(-1).amin(-1, keepdim=True).sqrt(), by_channel[:, 0]
