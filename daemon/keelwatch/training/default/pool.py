"""The features that the default model's parts are fitted on, worked out once."""

import dataclasses
from collections.abc import Callable

import torch
from torch import Tensor

from keelwatch.networks.default import DefaultNetwork
from keelwatch.networks.features import SHAPE
from keelwatch.training.default import augment
from keelwatch.training.examples import Examples

_HARMLESS_COPIES = 2
_CHUNK = 1 << 18  # Values at once, which keeps the work in cache.


@dataclasses.dataclass(frozen=True)
class Pool:
    features: Tensor
    """Copies by windows by channels by features, standardized. The first copy is as recorded,
    the last has a miscalibrated sensor, and those between are harmlessly changed."""
    trusted: Tensor
    labels: Tensor
    recordings: Tensor
    classes: int
    overlap: int
    sensors: Tensor
    """For each channel, the first channel of the same sensor."""
    inert: Tensor
    """Whether each channel changes little from one sample to the next, beside its spread."""

    def __getitem__(self, windows: Tensor) -> Pool:
        return dataclasses.replace(
            self,
            features=self.features[:, windows],
            trusted=self.trusted[windows],
            labels=self.labels[windows],
            recordings=self.recordings[windows],
        )

    @property
    def ordinary(self) -> Tensor:
        """The copies that a sound vehicle could have produced."""
        return self.features[:-1]


def build_pool(network: DefaultNetwork, examples: Examples) -> Pool:
    """Also sets the network's standardization."""
    shape, windows = examples.shape, torch.as_tensor(examples.values)
    zeros = torch.zeros(shape.channels) if examples.zeros is None else torch.tensor(examples.zeros)
    changes: list[Callable[[Tensor], Tensor]] = [
        lambda part: part,
        *[lambda part: augment.harmless(part, shape)] * _HARMLESS_COPIES,
        lambda part: augment.miscalibrated(part, shape, zeros),
    ]
    parts = windows.split(max(_CHUNK // windows[0].numel(), 1))
    features = torch.stack(
        [torch.cat([network.features(change(p)) for p in parts]) for change in changes]
    )

    trusted = torch.as_tensor(examples.trusted)
    weight = (trusted / trusted.sum(0).clamp(min=1))[..., None]
    network.mean = (features[:-1] * weight).sum(1).mean(0)
    variance = ((features[:-1] - network.mean) ** 2 * weight).sum(1).mean(0)
    least = torch.where(torch.arange(features.shape[-1]) < SHAPE, 0.01, 0.05)
    network.deviation = (variance + least**2).sqrt()
    smooth = windows.diff().square().mean((0, 2)) < 0.6 * windows.var((0, 2))
    return Pool(
        features=(features - network.mean) / network.deviation,
        trusted=trusted,
        labels=torch.as_tensor(examples.labels),
        recordings=torch.as_tensor(examples.groups * shape.classes + examples.labels),
        classes=shape.classes,
        overlap=examples.overlap,
        inert=smooth & ~augment.kind_mask(shape, "command"),
        sensors=torch.arange(shape.channels)
        if examples.sensors is None
        else torch.tensor(examples.sensors),
    )
