"""Seeded gradient descent, shared by every architecture that is trained that way."""

import copy
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from keelwatch.errors import KeelwatchError
from keelwatch.networks.base import Classifier

if TYPE_CHECKING:
    from keelwatch.training.examples import Examples

VALIDATION_SHARE = 0.15
MIN_VALIDATION_RECORDINGS = 10
"""Of each class. Fewer would choose a checkpoint by luck, and are worth more as training data."""


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """Adam with cosine annealing and gradient clipping."""

    epochs: int
    learning_rate: float
    batch: int = 32
    weight_decay: float = 0.0
    clip: float = 1.0
    epoch_windows: int = 1024
    """Overlapping windows repeat each other, so an epoch draws at most this many."""
    channel_dropout: float = 0.05
    """The chance that each channel is masked, as it would be after a sensor check failed."""


@dataclass(frozen=True)
class Batch:
    values: Tensor
    trusted: Tensor
    labels: Tensor

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: Tensor | slice) -> Self:
        return type(self)(self.values[index], self.trusted[index], self.labels[index])

    def split(self, size: int) -> Iterator[Self]:
        return (self[start : start + size] for start in range(0, len(self), size))


class Objective:
    """Plain cross-entropy. A method with losses of its own overrides this."""

    def __init__(self, network: Classifier) -> None:
        self.network = network

    def begin_epoch(self, epoch: int, windows: Batch) -> None:
        """Called with the network in eval mode, and the windows that the epoch will use."""

    def loss(self, batch: Batch) -> Tensor:
        features = self.network.embed(batch.values, batch.trusted)
        return functional.cross_entropy(self.network.head(features), batch.labels)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Fixes initial weights, draws and dropout, and leaves the caller's random state alone."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def descend(
    objective: Objective, examples: Examples, recipe: Recipe, progress: Callable[[float], None]
) -> None:
    """Train the objective's network in place, and leave it in eval mode."""
    network = objective.network
    windows = Batch(*map(torch.as_tensor, (examples.values, examples.trusted, examples.labels)))
    held_out = hold_out(windows.labels, torch.as_tensor(examples.groups))
    validation = windows[held_out]
    size = min(recipe.epoch_windows, len(windows) - len(validation))
    steps = recipe.epochs * math.ceil(size / recipe.batch)
    optimizer = torch.optim.Adam(
        network.parameters(), recipe.learning_rate, weight_decay=recipe.weight_decay, fused=True
    )
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    best, checkpoint = 0.0, None
    network.eval()
    for epoch in range(recipe.epochs):
        drawn = windows[draw(windows.labels, ~held_out, size)]
        objective.begin_epoch(epoch, drawn)
        network.train()
        for batch in drawn.split(recipe.batch):
            _step(objective, mask_channels(batch, recipe.channel_dropout), optimizer, recipe.clip)
            schedule.step()
            progress(schedule.last_epoch / steps)
        network.eval()
        if len(validation) and (score := float(recall(network, validation).nanmean())) >= best:
            best, checkpoint = score, copy.deepcopy(network.state_dict())
    if checkpoint:
        network.load_state_dict(checkpoint)


def hold_out(labels: Tensor, groups: Tensor) -> Tensor:
    """Marks the windows of the recordings that choose the checkpoint: none if data is scarce."""
    chosen = []
    for label in torch.unique(labels):
        recordings = torch.unique(groups[labels == label])
        count = int(VALIDATION_SHARE * len(recordings))
        if count < MIN_VALIDATION_RECORDINGS:
            return torch.zeros_like(labels, dtype=torch.bool)
        chosen.append(recordings[torch.randperm(len(recordings))[:count]])
    return torch.isin(groups, torch.cat(chosen))


def draw(labels: Tensor, allowed: Tensor, size: int) -> Tensor:
    """Shuffled indices of distinct windows, with the classes as even as their sizes permit."""
    shuffled = allowed.nonzero()[:, 0][torch.randperm(int(allowed.sum()))]
    turn = functional.one_hot(labels[shuffled]).cumsum(0).gather(1, labels[shuffled, None])[:, 0]
    return shuffled[turn.argsort(stable=True)[:size]][torch.randperm(size)]


def mask_channels(batch: Batch, chance: float) -> Batch:
    """Masks channels at random, but never a window's last one."""
    trusted = batch.trusted * (torch.rand_like(batch.trusted) >= chance)
    trusted = torch.where(trusted.any(1, keepdim=True), trusted, batch.trusted)
    return Batch(batch.values * trusted[:, :, None], trusted, batch.labels)


@torch.no_grad()
def recall(network: Classifier, windows: Batch) -> Tensor:
    """The share of each class's windows that the network gets right. NaN for an absent class."""
    classes = network.shape.classes
    logits = torch.cat([network(b.values, b.trusted)[:, :classes] for b in windows.split(32)])
    right = windows.labels[logits.argmax(1) == windows.labels]
    return torch.bincount(right, minlength=classes) / windows.labels.bincount(minlength=classes)


def _step(
    objective: Objective, batch: Batch, optimizer: torch.optim.Optimizer, clip: float
) -> None:
    loss = objective.loss(batch)
    if not loss.isfinite():
        raise KeelwatchError("training diverged; look for wild values with `keelwatch inspect`")
    optimizer.zero_grad()
    torch.autograd.backward(loss)
    nn.utils.clip_grad_norm_(objective.network.parameters(), clip, foreach=True)
    optimizer.step()
