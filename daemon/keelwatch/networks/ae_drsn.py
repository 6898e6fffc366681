"""AE-DRSN: a deep residual shrinkage network with channel and temporal attention."""

import torch
from torch import Tensor, nn

from keelwatch.networks.base import Classifier, Shape
from keelwatch.networks.layers import Gate, SoftThreshold, normalized_conv, pooled


class JointAttention(nn.Module):
    """Weighs features by which they are and by when they occur (equations 4 to 7)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.channel = Gate(width)
        self.temporal = nn.Conv1d(2, 1, 3, padding=1, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        profile = torch.cat([features.mean(1, keepdim=True), features.amax(1, keepdim=True)], 1)
        weighted: Tensor = features * self.channel(pooled(features))
        return weighted * torch.sigmoid(self.temporal(profile))


class ShrinkageUnit(nn.Module):
    """The paper's AE-RSBU: map, shrink, attend, and add the shortcut (equations 1 to 8)."""

    def __init__(self, width: int, kernel: int, attention: bool) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            normalized_conv(width, width, kernel),
            nn.ReLU(),
            normalized_conv(width, width, kernel),
            SoftThreshold(width),
            JointAttention(width) if attention else nn.Identity(),
        )

    def forward(self, features: Tensor) -> Tensor:
        return torch.add(features, self.branch(features))


class AeDrsn(Classifier):
    """The defaults are the paper's network. It leaves `dropout` unstated.

    Without `attention`, this is the paper's baseline, DRSN.
    """

    def __init__(
        self,
        shape: Shape,
        *,
        width: int = 64,
        kernels: tuple[int, ...] = (3, 5, 7),
        dropout: float = 0.2,
        attention: bool = True,
    ) -> None:
        super().__init__(
            shape, width=width, kernels=tuple(kernels), dropout=dropout, attention=int(attention)
        )
        self.stem = nn.Sequential(normalized_conv(shape.channels, width, 7), nn.ReLU())
        self.units = nn.Sequential(*(ShrinkageUnit(width, k, attention) for k in kernels))
        self.head = nn.Sequential(
            nn.Linear(width, 2 * width),
            nn.ReLU(),
            nn.Dropout(dropout),
            nn.Linear(2 * width, shape.classes),
        )

    def embed(self, windows: Tensor, trusted: Tensor) -> Tensor:
        return pooled(self.units(self.stem(windows))).flatten(1)
