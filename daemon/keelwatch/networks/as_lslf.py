"""AS-LSLF: a channel-attentive 2D encoder whose latent space is ordered by fault and severity.

The paper gives no layer sizes. Its decoder serves only training, so it is not part of a bundle.
"""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from keelwatch.networks.base import Classifier, Shape
from keelwatch.networks.layers import SqueezeExcitation, normalized_conv2d

_RADIUS = 8.0  # The heads see the unit latent vector at this length, so that they can be sure.
_TAPS = 25
_WIDEST = 4  # As a multiple of the first block's width.


class AsLslf(Classifier):
    def __init__(self, shape: Shape, *, width: int = 16, latent: int = 256) -> None:
        super().__init__(shape, width=width, latent=latent)
        self.latent = latent
        columns = 1 << math.ceil(math.log2(shape.rows) / 2)
        self.image = (math.ceil(shape.rows / columns), columns)
        depth = max(int(math.log2(columns)) - 1, 1)
        self.widths = [shape.channels, *(width * min(1 << n, _WIDEST) for n in range(depth))]
        self.bottom = (self.widths[-1], *(math.ceil(side / 2**depth) for side in self.image))
        """The shape of the last feature maps."""
        self.encoder = nn.Sequential(
            _block(_along_lines(shape.channels, width, min(columns + 1, _TAPS)), width),
            *(_block(normalized_conv2d(a, b, 3), b) for a, b in pairwise(self.widths[1:])),
            nn.Flatten(),
            nn.Linear(math.prod(self.bottom), latent, bias=False),
            nn.BatchNorm1d(latent, affine=False),  # Or hard triplets shrink the space to a point.
        )
        self.head = nn.Linear(latent, shape.classes)
        if shape.graded:
            self.severity = nn.Sequential(nn.Linear(latent, 1), nn.Sigmoid())

    def fold(self, windows: Tensor) -> Tensor:
        """Each channel as one nearly square plane of an image, line by line."""
        spare = math.prod(self.image) - self.shape.rows
        padded = functional.pad(windows, (spare, 0)) if spare else windows
        return torch.unflatten(padded, 2, self.image)

    def embed(self, windows: Tensor, trusted: Tensor) -> Tensor:
        return _RADIUS * functional.normalize(self.encoder(self.fold(windows)))

    def forward(self, windows: Tensor, trusted: Tensor) -> Tensor:
        latent = self.embed(windows, trusted)
        scores = functional.pad(self.head(latent), (0, 1 + self.shape.channels))
        if not self.shape.graded:
            return scores
        return torch.cat([scores, self.severity(latent).expand(-1, self.shape.classes)], 1)


def _along_lines(inputs: int, outputs: int, taps: int) -> nn.Sequential:
    """A square kernel spans too few consecutive samples to tell one tone from the next."""
    conv = nn.Conv2d(inputs, outputs, (1, taps), padding=(0, taps // 2), bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs))


def _block(conv: nn.Module, width: int) -> nn.Sequential:
    # Pooling commutes with the two steps after it, which then have a quarter of the work.
    return nn.Sequential(
        conv,
        nn.MaxPool2d(2, ceil_mode=True),
        nn.ReLU(),
        SqueezeExcitation(width, reduction=4),
    )
