"""HAAMTCN: causal convolutions at the data's own time scales, under two kinds of attention.

Features are images one row high, `[B, width, 1, T]`. Both back ends run narrow convolutions far
faster in that form than along a plain sequence.
"""

import math
from collections.abc import Iterable
from itertools import groupby

import torch
from torch import Tensor, nn
from torch.nn import functional

from keelwatch.networks.base import Classifier, Shape
from keelwatch.networks.layers import channels_last, pooled

ENTRY_KERNEL = 3
_FINE_KERNELS = (1, 3, 5, 7)
_MOST_TAPS = 32  # A longer kernel is dilated, so that a slow period costs no more than this.
_GROUPS = 4
_BLOCK, _STRIDE, _HEADS = 16, 4, 2


def causal_conv(inputs: int, outputs: int, kernel: int) -> nn.Sequential:
    """A convolution of each step and the `kernel - 1` before it, then batch norm."""
    dilation = math.ceil(kernel / _MOST_TAPS)
    taps = (kernel - 1) // dilation + 1
    return nn.Sequential(
        nn.ZeroPad1d(((taps - 1) * dilation, 0)) if taps > 1 else nn.Identity(),
        nn.Conv2d(inputs, outputs, (1, taps), dilation=(1, dilation), bias=False),
        nn.BatchNorm2d(outputs),
    )


class Branches(nn.ModuleList):
    """Causal convolutions side by side, with their features joined."""

    def forward(self, features: Tensor) -> Tensor:
        return torch.cat([branch(features) for branch in self], 1)

    def merged(self) -> nn.Module:
        """For inference, once batch norm is folded. One wide convolution for each dilation costs
        less than several narrow ones, even with the shorter kernels padded by zeros."""
        convs = [each for each in self.modules() if isinstance(each, nn.Conv2d)]
        return Branches(_widened(alike) for _, alike in groupby(convs, lambda c: c.dilation))


def _widened(convs: Iterable[nn.Conv2d]) -> nn.Sequential:
    alike = list(convs)
    taps, dilation = max(each.kernel_size[1] for each in alike), alike[0].dilation[1]
    weight = torch.cat([functional.pad(c.weight, (taps - c.kernel_size[1], 0)) for c in alike])
    wide = nn.Conv2d(weight.shape[1], len(weight), (1, taps), dilation=(1, dilation), device="meta")
    wide.weight = nn.Parameter(weight)
    wide.bias = nn.Parameter(torch.cat([each.get_parameter("bias") for each in alike]))
    return nn.Sequential(nn.ZeroPad1d(((taps - 1) * dilation, 0)), wide)


class Amtc(nn.Module):
    """The adaptive multi-scale module (section 3.2), with its shortcut.

    Batch norm of joined branches equals batch norm of each, and only the latter folds away.
    """

    def __init__(self, inputs: int, width: int, kernels: tuple[int, ...]) -> None:
        super().__init__()
        branch = width // len(_FINE_KERNELS)
        self.entry = causal_conv(inputs, branch, ENTRY_KERNEL)
        self.scales = Branches(causal_conv(branch, branch, each) for each in (1, *kernels))
        self.peaks = causal_conv(inputs, branch, 1)
        joined = branch * (len(self.scales) + 1)
        self.fine = Branches(causal_conv(joined, branch, each) for each in _FINE_KERNELS)
        self.shortcut = causal_conv(inputs, width, 1)

    def forward(self, features: Tensor) -> Tensor:
        peaks = functional.max_pool2d(functional.pad(features, (2, 0)), (1, 3), stride=1)
        coarse = torch.cat([self.scales(self.entry(features)), self.peaks(peaks)], 1).relu()
        return torch.add(self.fine(coarse), self.shortcut(features)).relu()


class Ica(nn.Module):
    """Interaction channel attention (section 3.3), on `[B, width, T]`.

    Within each group of features, a gated view and a convolved view each choose which features of
    the other matter.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self._members = members = width // _GROUPS
        self.gate = nn.Conv1d(members, members, 1)
        self.norm = nn.GroupNorm(1, members)
        self.local = nn.Conv1d(members, members, 3, padding=1)

    def forward(self, features: Tensor) -> Tensor:
        groups = features.reshape(-1, self._members, features.shape[2])
        gated = groups * self.gate(pooled(groups)).sigmoid()
        one, other = self.norm(gated), self.local(groups)
        interaction = _choice(one) @ other + _choice(other) @ one
        weighted: Tensor = gated * interaction.sigmoid()
        return weighted.reshape(-1, *features.shape[1:])


def _choice(view: Tensor) -> Tensor:
    return view.mean(2).softmax(1)[:, None]


class Hbta(nn.Module):
    """Hierarchical block temporal attention (section 3.4), on `[B, T, width]`.

    Steps attend within their block. A shortened copy does the same, and so on until one block
    spans the window. With kernels as long as their strides, the convolution that shortens and the
    transposed one that restores are plain matrix products.
    """

    def __init__(self, width: int, rows: int) -> None:
        super().__init__()
        self._blank = -rows % _BLOCK
        self.project = nn.Linear(width, 3 * width)
        self.merge = nn.Linear(width, width)
        self.coarser: nn.Module | None = None
        if rows > _BLOCK:
            shorter = (rows + self._blank) // _STRIDE
            self.coarser = nn.Sequential(
                nn.Linear(_STRIDE * width, width),
                Hbta(width, shorter),
                nn.Linear(width, _STRIDE * width),
            )

    def forward(self, steps: Tensor) -> Tensor:
        steps = functional.pad(steps, (0, 0, self._blank, 0)) if self._blank else steps
        _, rows, width = steps.shape
        parts = self.project(steps).reshape(-1, _BLOCK, 3 * _HEADS, width // _HEADS)
        query, key, value = parts.transpose(1, 2).split(_HEADS, 1)
        weights = (query @ key.transpose(2, 3) * (width // _HEADS) ** -0.5).softmax(3)
        mixed: Tensor = self.merge((weights @ value).transpose(1, 2).reshape(-1, rows, width))
        if self.coarser:
            wider = self.coarser(steps.reshape(-1, rows // _STRIDE, _STRIDE * width))
            mixed = mixed + wider.reshape(-1, rows, width)
        return mixed[:, self._blank :]


class Haamtcn(Classifier):
    """Training takes `kernels` from the data; these are the paper's. It gives no `width`."""

    def __init__(
        self,
        shape: Shape,
        *,
        kernels: tuple[int, ...] = (9, 13, 27),
        width: int = 32,
        depth: int = 3,
        dropout: float = 0.1,
    ) -> None:
        super().__init__(shape, kernels=tuple(kernels), width=width, depth=depth, dropout=dropout)
        inputs = [shape.channels, *[width] * (depth - 1)]
        self.convolutions = nn.Sequential(*(Amtc(each, width, kernels) for each in inputs))
        self.across_features = Ica(width)
        self.across_time = Hbta(width, shape.rows)
        self.head = nn.Sequential(nn.Dropout(dropout), nn.Linear(2 * width, shape.classes))
        channels_last(self)

    def embed(self, windows: Tensor, trusted: Tensor) -> Tensor:
        features = self.convolutions(windows[:, :, None]).squeeze(2)
        attended = self.across_features(features), self.across_time(features.transpose(1, 2))
        return torch.cat([attended[0].mean(2), attended[1].mean(1)], 1)
