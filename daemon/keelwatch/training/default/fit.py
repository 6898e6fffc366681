"""Fits the default model. Every setting that needs held-out data gets it from the same folds."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from keelwatch.errors import KeelwatchError
from keelwatch.networks.default import DefaultNetwork, tamed, with_mask
from keelwatch.training.default import augment
from keelwatch.training.default.discriminant import fit_discriminant
from keelwatch.training.default.ensemble import WIDTH, fit_ensemble
from keelwatch.training.default.novelty import choose_parents, fit_novelty, weigh
from keelwatch.training.default.pool import Pool, build_pool
from keelwatch.training.examples import Examples
from keelwatch.training.folds import window_folds
from keelwatch.training.gradient import seeded

_FOLDS = 5
_EPOCHS = 25
_STEPS = (400, 2000)  # The fewest and the most, unless the user sets the epochs.
_MOST_HEADS = 33
_FAULT_ROOM = 2.0  # A known fault can grow this much worse than any example and keep its name.

type Folds = list[tuple[Tensor, Tensor]]


class CrossFitted(DefaultNetwork):
    held_out: np.ndarray
    """For each training window, the scores of a model that was not fitted on it."""


def fit(
    examples: Examples, *, seed: int, epochs: int | None, progress: Callable[[float], None]
) -> DefaultNetwork:
    splits = window_folds(examples.labels, examples.groups, examples.overlap, _FOLDS, seed)
    folds = [(torch.as_tensor(fitted), torch.as_tensor(held)) for fitted, held in splits]
    if len(folds) < 2:
        raise KeelwatchError(
            f"only {len(examples.labels)} overlapping windows to learn from; give longer logs or "
            "shorten `window`"
        )
    twins = (
        np.eye(examples.shape.channels, dtype=bool) if examples.twins is None else examples.twins
    )
    losses = np.unique(~twins, axis=0) if len(twins) < _MOST_HEADS else twins[:0]
    masks = torch.tensor(np.vstack([np.ones(len(twins)), losses]), dtype=torch.float32)
    with seeded(seed):
        network = CrossFitted(examples.shape, hidden=WIDTH * len(folds), heads=len(masks))
        network.requires_grad_(False)
        pool = build_pool(network, examples)
        logits = torch.zeros(len(pool.labels), examples.shape.classes)
        if examples.shape.classes > 1:
            steps = len(pool.labels) * (epochs or _EPOCHS) // 128 + 2
            steps = steps if epochs else int(np.clip(steps, *_STEPS))
            sensors = torch.tensor(twins.argmax(axis=0))
            logits = _fit_classes(network, pool, folds, masks, sensors, steps, progress)
        novelty = _fit_novelty(network, pool, folds, examples)
    network.held_out = torch.cat([logits, novelty], 1).numpy()
    progress(1.0)
    return network.eval()


def _fit_classes(
    network: DefaultNetwork,
    pool: Pool,
    folds: Folds,
    masks: Tensor,
    sensors: Tensor,
    steps: int,
    progress: Callable[[float], None],
) -> Tensor:
    """Returns held-out logits of the windows as recorded."""
    classes = network.shape.classes
    allowed = torch.stack([fitted for fitted, _ in folds])
    ensemble = fit_ensemble(pool, allowed, sensors, steps, progress)
    features = tamed(pool.ordinary, pool.trusted)
    votes = torch.zeros(2, *features.shape[:2], classes)
    for member, (fitted, held) in enumerate(folds):
        part = features[:, held].flatten(0, 1)
        trusted = pool.trusted[held].repeat(len(features), 1)
        inputs = with_mask(part, trusted).expand(len(folds), -1, -1)
        linear = fit_discriminant(pool[fitted], masks, classes)(part, trusted)
        votes[:, :, held] = torch.stack([ensemble(inputs)[member], linear]).unflatten(
            1, (len(features), -1)
        )
    shares = _blend(votes.flatten(1, 2), pool.labels.repeat(len(features)))
    ensemble.merge_into(network.hidden, network.output, float(shares[0]))
    network.discriminant = fit_discriminant(pool, masks, classes)
    network.discriminant.weight *= shares[1]
    network.discriminant.bias *= shares[1]
    return (shares[:, None, None] * votes[:, 0]).sum(0)


def _blend(votes: Tensor, labels: Tensor) -> Tensor:
    """The weights of the two classifiers that best predict held-out labels, which calibrates them.

    The ensemble keeps a floor, since it alone answers when several sensors are masked.
    """
    every = slice(None, None, len(labels) // 4000 + 1)
    votes, labels = votes[:, every], labels[every]
    options = torch.cartesian_prod(
        torch.tensor([0.5, 0.7, 1.0, 1.4]), torch.tensor([0.0, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3])
    )
    balance = 1 / labels.bincount(minlength=votes.shape[-1]).clamp(min=1)
    losses = [
        functional.cross_entropy(torch.tensordot(o, votes, 1), labels, balance) for o in options
    ]
    return options[torch.stack(losses).argmin()]


def _fit_novelty(network: DefaultNetwork, pool: Pool, folds: Folds, examples: Examples) -> Tensor:
    """Returns held-out scores of the windows as recorded, as a column."""
    shape, overlap = examples.shape, examples.overlap
    command = augment.kind_mask(shape, "command")
    parents = choose_parents(pool, (~command).argsort(stable=True).tolist(), overlap)
    network.novelty = novelty = fit_novelty(pool, parents, shape.classes, overlap)
    distances = torch.zeros(*pool.ordinary.shape[:2], *novelty.weights.shape)
    for fitted, held in folds:
        partial = fit_novelty(pool[fitted], parents, shape.classes, overlap)
        for copy, features in enumerate(pool.ordinary):
            distances[copy, held] = partial.distances(features[held], pool.trusted[held])
    # When a command steps is the pilot's affair, so its texture says nothing of the machine.
    weigh(novelty, distances, pool.labels, torch.stack([torch.ones_like(command), ~command], 1))
    novelty.weights[0 if examples.healthy is None else 1 :] /= _FAULT_ROOM**2
    return (distances[0] * novelty.weights).amax((2, 3)).amin(1, keepdim=True).sqrt()
