"""Plain windows of whole recordings, for protocols that score single windows as the papers do."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Self

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view

from keelwatch.messages import is_healthy
from keelwatch.networks.base import Shape
from keelwatch.training.architectures import fitter
from keelwatch.training.examples import Examples
from keelwatch.training.run import Run
from keelwatch.training.takes import Take


@dataclasses.dataclass(frozen=True)
class Windows:
    values: np.ndarray
    """Windows by channels by rows, in physical units."""
    labels: np.ndarray
    groups: np.ndarray
    """The `group` of each window's take."""
    overlap: int
    """How many consecutive windows share a sample."""

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, part: np.ndarray) -> Self:
        return type(self)(self.values[part], self.labels[part], self.groups[part], self.overlap)

    def noisy(self, decibels: float | None, seed: int = 0) -> Self:
        """With white noise, at this signal-to-noise ratio in each window and channel."""
        if decibels is None:
            return self
        size = self.values.std(-1, keepdims=True) * 10 ** (-decibels / 20)
        noise = np.random.default_rng(seed).standard_normal(self.values.shape, np.float32)
        return dataclasses.replace(self, values=self.values + size * noise)

    def apart(self, group: str) -> tuple[Self, Self]:
        """The other groups, and this one."""
        return self[self.groups != group], self[self.groups == group]

    def shuffled_split(self, test_share: float, seed: int) -> tuple[Self, Self]:
        """A paper's split: windows of each class at random. Both sides share recordings."""
        rng, test = np.random.default_rng(seed), np.zeros(len(self), bool)
        for label in np.unique(self.labels):
            own = np.flatnonzero(self.labels == label)
            test[rng.choice(own, round(test_share * len(own)), replace=False)] = True
        return self[~test], self[test]


def cut(
    takes: Sequence[Take],
    channels: Sequence[str],
    rows: int,
    *,
    hop: int | None = None,
    count: int | None = None,
) -> Windows:
    """A window every `hop` rows, or else `count` of them spread evenly over each take."""
    parts, steps = [], []
    for take in takes:
        series = np.stack([take.series(name)[1] for name in channels]).astype(np.float32)
        steps.append(hop or (max((series.shape[1] - rows) // (count - 1), 1) if count else rows))
        parts.append(sliding_window_view(series, rows, 1).swapaxes(0, 1)[:: steps[-1]][:count])
    sizes = [len(part) for part in parts]
    return Windows(
        np.concatenate(parts),
        np.repeat([take.label for take in takes], sizes),
        np.repeat([take.group for take in takes], sizes),
        math.ceil(rows / min(steps)),
    )


class Task:
    """The classes and the normalization, both taken from the training windows alone."""

    def __init__(self, training: Windows, kind: str = "measured") -> None:
        labels = training.labels.tolist()
        self.classes = sorted(set(labels), key=lambda label: (not is_healthy(label), label))
        self._center = training.values.mean((0, 2), keepdims=True, dtype=float)
        self._scale = training.values.std((0, 2), keepdims=True, dtype=float) + 1e-9
        _, channels, rows = training.values.shape
        self.shape = Shape((kind,) * channels, rows, len(self.classes))
        self.training = self.examples(training)

    def examples(self, windows: Windows) -> Examples:
        return Examples(
            self.shape,
            ((windows.values - self._center) / self._scale).astype(np.float32),
            np.ones(windows.values.shape[:2], np.float32),
            np.array([self.classes.index(label) for label in windows.labels]),
            np.unique(windows.groups, return_inverse=True)[1],
            healthy=0 if is_healthy(self.classes[0]) else None,
            overlap=windows.overlap,
            zeros=(-self._center / self._scale).ravel().astype(np.float32),
        )

    def fit(self, arch: str, seed: int, epochs: int | None = None) -> torch.nn.Module:
        """As `keelwatch train --arch` fits it."""
        return fitter(arch)(self.training, Run(seed=seed, epochs=epochs))

    @torch.inference_mode()
    def scores(self, network: torch.nn.Module, windows: Windows) -> np.ndarray:
        examples = self.examples(windows)
        parts = (torch.as_tensor(each).split(64) for each in (examples.values, examples.trusted))
        return torch.cat([network(*part) for part in zip(*parts, strict=True)]).numpy()

    def accuracy(self, network: torch.nn.Module, windows: Windows) -> float:
        said = self.scores(network, windows)[:, : len(self.classes)].argmax(1)
        return float((np.array(self.classes)[said] == windows.labels).mean())
