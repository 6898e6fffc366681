"""SE-SDCTNet: a window as a grey image, through dense blocks that shrink noise away."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from keelwatch.networks.base import Classifier, Shape
from keelwatch.networks.layers import (
    SoftThreshold,
    SqueezeExcitation,
    channels_last,
    normalized_conv2d,
    pooled,
)

_WHITE = 255
_CONTRAST = 6.0  # From black to white, so that pixels vary about as a standardized channel does.
_REDUCTION = 4
_FEWEST_ROWS = 256  # A shorter window of vibration is telemetry, whose size is what it has to say.
_SMALLEST_SIDE = 4  # An image of this size is not pooled further.


class GreyImage(nn.Module):
    """From `[B, C, T]` to `[B, C, height, width]`, row by row and as square as can be.

    Vibration is stretched from its window's least to its greatest value (section 3.4). That would
    erase the level of any other kind of channel, which keeps its standardized values instead.
    """

    stretched: Tensor

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.width = math.isqrt(shape.rows - 1) + 1
        self.height = math.ceil(shape.rows / self.width)
        self._blank = self.width * self.height - shape.rows
        vibration = torch.tensor([[kind == "vibration"] for kind in shape.kinds])
        self.register_buffer("stretched", vibration & (shape.rows >= _FEWEST_ROWS), False)

    def forward(self, windows: Tensor) -> Tensor:
        low, high = windows.amin(2, keepdim=True), windows.amax(2, keepdim=True)
        grey = ((windows - low) / (high - low).clamp(min=1e-6) * _WHITE).round()
        # A flat window, such as a masked one, has nothing to stretch.
        pixels = torch.where(
            self.stretched & (high > low), (grey - _WHITE / 2) * (_CONTRAST / _WHITE), windows
        )
        padded = functional.pad(pixels, (self._blank, 0))
        return torch.unflatten(padded, 2, (self.height, self.width))


class SdctBlock(nn.Module):
    """Three convolutions, each of all that came before it. Only the last is passed on, shrunk."""

    def __init__(self, inputs: int, growth: int, outputs: int, dilation: int) -> None:
        super().__init__()
        self.dense = nn.ModuleList(
            normalized_conv2d(inputs + layer * growth, growth, 3, dilation=dilation)
            for layer in range(2)
        )
        self.last = normalized_conv2d(inputs + 2 * growth, outputs, 3, dilation=dilation)
        self.shrink = SoftThreshold(outputs, _REDUCTION)

    def forward(self, features: Tensor) -> Tensor:
        for layer in self.dense:
            features = torch.cat([features, layer(features).relu()], 1)
        shrunk: Tensor = self.shrink(self.last(features))
        return shrunk


class SeSdctNet(Classifier):
    """The paper gives the layers and their kernels, but no widths."""

    def __init__(self, shape: Shape, *, width: int = 16, growth: int = 8) -> None:
        super().__init__(shape, width=width, growth=growth)
        self.image = GreyImage(shape)
        side = self.image.height
        self.stem = nn.Sequential(
            normalized_conv2d(shape.channels, width, 7), _halving(side, 3), nn.ReLU()
        )
        self.stages = nn.Sequential(
            _stage(width, growth, width, dilation=1, side=side / 2),
            _stage(width, 2 * growth, 2 * width, dilation=2, side=side / 4),
        )
        self.head = nn.Linear(2 * width, shape.classes)
        channels_last(self)

    def embed(self, windows: Tensor, trusted: Tensor) -> Tensor:
        return pooled(self.stages(self.stem(self.image(windows)))).flatten(1)

    def sparse_weights(self) -> list[Tensor]:
        """Those that training drives towards zero: the blocks' convolutions."""
        blocks = (each for each in self.modules() if isinstance(each, SdctBlock))
        return [weight for block in blocks for weight in block.parameters() if weight.dim() == 4]


def _stage(inputs: int, growth: int, outputs: int, dilation: int, side: float) -> nn.Sequential:
    """A block, squeeze-excitation, and a transition that compresses features and image alike."""
    wide = outputs + growth
    return nn.Sequential(
        SdctBlock(inputs, growth, wide, dilation),
        SqueezeExcitation(wide, _REDUCTION),
        normalized_conv2d(wide, outputs, 1),
        _halving(side, 2),
        nn.ReLU(),  # It commutes with the pooling, and has a quarter of the work after it.
    )


def _halving(side: float, kernel: int) -> nn.Module:
    if side <= _SMALLEST_SIDE:
        return nn.Identity()
    return nn.MaxPool2d(kernel, stride=2, padding=(kernel - 1) // 2)
