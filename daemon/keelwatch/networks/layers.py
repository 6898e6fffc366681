"""Layers that several architectures share. Features are `[batch, width, ...]`."""

import torch
from torch import Tensor, nn


def normalized_conv(inputs: int, outputs: int, kernel: int) -> nn.Sequential:
    """A convolution along time that keeps the length, then batch norm."""
    return nn.Sequential(
        nn.Conv1d(inputs, outputs, kernel, padding=kernel // 2, bias=False), nn.BatchNorm1d(outputs)
    )


def normalized_conv2d(
    inputs: int, outputs: int, kernel: int, stride: int = 1, dilation: int = 1
) -> nn.Sequential:
    """The same over an image, whose size only `stride` changes."""
    padding = dilation * (kernel // 2)
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, padding, dilation, bias=False),
        nn.BatchNorm2d(outputs),
    )


def channels_last(network: nn.Module) -> None:
    """Lays out the kernels of 2D convolutions as a CPU likes them, which trains a third faster."""
    for weight in network.parameters():
        if weight.dim() == 4:
            weight.data = weight.data.to(memory_format=torch.channels_last)


def pooled(features: Tensor) -> Tensor:
    """Global average pooling that keeps the axes, so the result broadcasts back."""
    return features.mean(tuple(range(2, features.dim())), keepdim=True)


class Gate(nn.Module):
    """Squeeze-excitation's bottleneck: from pooled features to a weight in (0, 1) for each."""

    def __init__(self, width: int, reduction: int = 16) -> None:
        super().__init__()
        narrow = max(1, width // reduction)
        self.layers = nn.Sequential(
            nn.Linear(width, narrow), nn.ReLU(), nn.Linear(narrow, width), nn.Sigmoid()
        )

    def forward(self, summary: Tensor) -> Tensor:
        weights: Tensor = self.layers(summary.flatten(1))
        return weights.reshape(-1, *summary.shape[1:])


class SqueezeExcitation(nn.Module):
    """Weighs each feature by what the means of all of them say of it."""

    def __init__(self, width: int, reduction: int = 16) -> None:
        super().__init__()
        self.gate = Gate(width, reduction)

    def forward(self, features: Tensor) -> Tensor:
        return torch.mul(features, self.gate(pooled(features)))


class SoftThreshold(nn.Module):
    """Shrinks each feature towards zero by a learned share of its mean magnitude."""

    def __init__(self, width: int, reduction: int = 16) -> None:
        super().__init__()
        self.gate = Gate(width, reduction)

    def forward(self, features: Tensor) -> Tensor:
        magnitude = pooled(features.abs())
        threshold = self.gate(magnitude) * magnitude
        # Equal to sign(x) * max(|x| - threshold, 0), in fewer passes over the features.
        return features - torch.clamp(features, -threshold, threshold)
