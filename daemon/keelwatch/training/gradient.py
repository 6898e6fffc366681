"""Seeded gradient descent, shared by every architecture that is trained that way."""

import copy
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import TYPE_CHECKING, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from keelwatch.errors import KeelwatchError
from keelwatch.networks.base import Classifier, Network
from keelwatch.training import checkpoint
from keelwatch.training.run import Run

if TYPE_CHECKING:
    from keelwatch.training.examples import Examples

VALIDATION_SHARE = 0.15
MIN_VALIDATION_RECORDINGS = 10
"""Of each class. Fewer would choose a checkpoint by luck, and are worth more as training data."""
CHECKPOINT_SECONDS = 5.0
"""The least time between two checkpoints, since an epoch may be a single step."""


def cosine(share: float) -> float:
    return (1 + math.cos(math.pi * share)) / 2


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """Adam with gradient clipping."""

    epochs: int
    learning_rate: float
    batch: int = 32
    weight_decay: float = 0.0
    clip: float = 1.0
    epoch_windows: int = 1024
    """Overlapping windows repeat each other, so an epoch draws at most this many."""
    channel_dropout: float = 0.05
    """The chance that each channel is masked, as it would be after a sensor check failed."""
    schedule: Callable[[float], float] = cosine
    """From the share of training done to the share of `learning_rate` to use."""
    patience: int | None = None
    """Stop after so many epochs with no lower loss on the held-out recordings, if there are any."""
    plateau: int | None = None
    """Cut the rate to a tenth after every so many such epochs."""

    def tuned(self, run: Run) -> Self:
        """With the user's epochs, and what a search has chosen."""
        return replace(
            self,
            epochs=run.epochs or self.epochs,
            learning_rate=run.tune("learning_rate", self.learning_rate, 4),
            weight_decay=self.weight_decay and run.tune("weight_decay", self.weight_decay, 10),
            channel_dropout=self.channel_dropout
            and run.tune("channel_dropout", self.channel_dropout, 4),
        )


@dataclass(frozen=True)
class Batch:
    values: Tensor
    trusted: Tensor
    labels: Tensor
    severities: Tensor | None = None

    @classmethod
    def of(cls, examples: Examples) -> Self:
        arrays = examples.values, examples.trusted, examples.labels, examples.severities
        values, trusted, labels, *rest = (torch.as_tensor(a) for a in arrays if a is not None)
        return cls(values, trusted, labels, *rest)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: Tensor | slice) -> Self:
        severities = None if self.severities is None else self.severities[index]
        return type(self)(self.values[index], self.trusted[index], self.labels[index], severities)

    def split(self, size: int) -> Iterator[Self]:
        return (self[start : start + size] for start in range(0, len(self), size))


class Objective(nn.Module):
    """Plain cross-entropy. A method with losses of its own overrides this.

    Layers that only training needs belong here. So does whatever must outlast an epoch, as a
    buffer, which is how it reaches the checkpoint.
    """

    def __init__(self, network: Classifier) -> None:
        super().__init__()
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


def descend(objective: Objective, examples: Examples, recipe: Recipe, run: Run) -> None:
    """Train the objective's network in place, and leave it in eval mode.

    A run that goes on from its checkpoint ends with the very weights of one that never stopped.
    """
    windows = Batch.of(examples)
    held_out = hold_out(windows.labels, torch.as_tensor(examples.groups))
    validation = windows[held_out]
    size = min(recipe.epoch_windows, len(windows) - len(validation))
    steps = math.ceil(size / recipe.batch)
    descent = _Descent(objective, recipe)
    if run.checkpoint and (saved := checkpoint.load(run.checkpoint)):
        descent.restore(saved)
        run.notes.append(f"went on from epoch {descent.epoch} of {recipe.epochs}")
    objective.eval()
    last_saved = time.monotonic()
    while not descent.finished:
        drawn = windows[draw(windows.labels, ~held_out, size)]
        objective.begin_epoch(descent.epoch, drawn)
        objective.train()
        for step in range(steps):  # In equal batches, as batch norm cannot take a last one of one.
            share = (descent.epoch + step / steps) / recipe.epochs
            descent.step(mask_channels(drawn[step::steps], recipe.channel_dropout), share)
            run.progress(share)
        objective.eval()
        descent.end_epoch(validation)
        if run.checkpoint and time.monotonic() - last_saved >= CHECKPOINT_SECONDS:
            checkpoint.save(run.checkpoint, descent.state())
            last_saved = time.monotonic()
    if descent.best:
        objective.network.load_state_dict(descent.best)
    run.progress(1.0)


class _Descent:
    """Everything that changes as training goes on."""

    def __init__(self, objective: Objective, recipe: Recipe) -> None:
        self._objective, self._recipe = objective, recipe
        self._optimizer = torch.optim.Adam(
            objective.parameters(), weight_decay=recipe.weight_decay, fused=True
        )
        self._history: list[list[float]] = []
        """Each epoch's mean recall and loss on the held-out recordings."""
        self.epoch = 0
        self.best: dict[str, Tensor] = {}

    @property
    def finished(self) -> bool:
        return self.epoch >= self._recipe.epochs or self._recipe.patience in self._stalls

    @property
    def _stalls(self) -> list[int]:
        """For each epoch, how many have passed since the lowest loss until then."""
        losses = [loss for _, loss in self._history]
        lows = accumulate(losses, min)
        return [epoch - losses.index(low) for epoch, low in enumerate(lows)]

    def step(self, batch: Batch, share: float) -> None:
        loss, recipe = self._objective.loss(batch), self._recipe
        if not loss.isfinite():
            raise KeelwatchError("training diverged; look for wild values with `keelwatch inspect`")
        cuts = recipe.plateau and sum(n > 0 and n % recipe.plateau == 0 for n in self._stalls)
        rate = recipe.learning_rate * recipe.schedule(share) / 10 ** (cuts or 0)
        self._optimizer.param_groups[0]["lr"] = rate
        self._optimizer.zero_grad()
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(self._objective.parameters(), recipe.clip, foreach=True)
        self._optimizer.step()

    def end_epoch(self, validation: Batch) -> None:
        self.epoch += 1
        if len(validation):
            network = self._objective.network
            score = float(recall(network, validation).nanmean())
            loss = functional.cross_entropy(logits_of(network, validation), validation.labels)
            if all(score >= before for before, _ in self._history):
                self.best = copy.deepcopy(network.state_dict())
            self._history.append([score, float(loss)])

    def state(self) -> checkpoint.State:
        moments = self._optimizer.state_dict()["state"]
        return {f"adam.{index}": tensors for index, tensors in moments.items()} | {
            "objective": self._objective.state_dict(),
            "best": self.best,
            "run": {
                "epoch": torch.tensor(self.epoch),
                "history": torch.tensor(self._history, dtype=torch.float64),
                "random": torch.get_rng_state(),
            },
        }

    def restore(self, state: checkpoint.State) -> None:
        # Fused Adam takes a moment to lie in memory as its parameter does, and never checks.
        moments = {
            index: {
                name: each if name == "step" else torch.empty_like(parameter).copy_(each)
                for name, each in state[f"adam.{index}"].items()
            }
            for index, parameter in enumerate(self._objective.parameters())
            if f"adam.{index}" in state
        }
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": moments})
        self._objective.load_state_dict(state["objective"])
        self.best, self._history = state.get("best", {}), state["run"]["history"].tolist()
        self.epoch = int(state["run"]["epoch"])
        torch.set_rng_state(state["run"]["random"])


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
    return replace(batch, values=batch.values * trusted[:, :, None], trusted=trusted)


@torch.no_grad()
def scores_of(network: nn.Module, windows: Batch) -> Tensor:
    return torch.cat([network(part.values, part.trusted) for part in windows.split(32)])


def logits_of(network: Network, windows: Batch) -> Tensor:
    return scores_of(network, windows)[:, : network.shape.classes]


def recall(network: Classifier, windows: Batch) -> Tensor:
    """The share of each class's windows that the network gets right. NaN for an absent class."""
    classes = network.shape.classes
    right = windows.labels[logits_of(network, windows).argmax(1) == windows.labels]
    return torch.bincount(right, minlength=classes) / windows.labels.bincount(minlength=classes)
