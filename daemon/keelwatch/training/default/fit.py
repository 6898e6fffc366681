"""Fits the default model. Every setting that needs held-out data gets it from the same folds."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from keelwatch.errors import KeelwatchError
from keelwatch.networks.default import DefaultNetwork, joined, strain, tamed
from keelwatch.stages.arrays import last_true
from keelwatch.training.default import augment
from keelwatch.training.default.adopt import with_adopted
from keelwatch.training.default.discriminant import fit_discriminant, fit_grader, mean_by
from keelwatch.training.default.ensemble import WIDTH, Ensemble, fit_ensemble
from keelwatch.training.default.novelty import choose_parents, fit_novelty, weigh
from keelwatch.training.default.pool import Pool, build_pool
from keelwatch.training.examples import Examples
from keelwatch.training.folds import window_folds
from keelwatch.training.gradient import seeded
from keelwatch.training.run import Run

_FOLDS = 5
_EPOCHS = 25
_STEPS = (400, 2000)  # The fewest and the most, unless the user sets the epochs.
_MOST_HEADS = 32
_FAULT_ROOM = 2.0  # A known fault can grow this much worse than any example and keep its name.

type Folds = list[tuple[Tensor, Tensor]]


class CrossFitted(DefaultNetwork):
    held_out: np.ndarray
    """For each training window, the scores of a model that was not fitted on it."""


def fit(examples: Examples, run: Run) -> DefaultNetwork:
    network, count = _fit(examples, run), len(examples.labels)
    if not examples.unlabelled:
        return network
    if examples.shape.classes == 1:
        run.notes.append("with no fault labelled, logs without a label were left out")
        return network
    larger = with_adopted(examples, network, float(np.quantile(network.held_out[:, -1], 0.9)))
    adopted, offered = len(larger.labels) - count, len(examples.unlabelled.labels)
    run.notes.append(f"learned from {adopted} of {offered} unlabelled windows, by its own labels")
    network = _fit(larger, run)
    network.held_out = network.held_out[:count]  # Only true labels may set the thresholds.
    return network


def _fit(examples: Examples, run: Run) -> CrossFitted:
    seed, epochs = run.seed, run.epochs
    splits = window_folds(examples.labels, examples.groups, examples.overlap, _FOLDS, seed)
    folds = [(torch.as_tensor(fitted), torch.as_tensor(held)) for fitted, held in splits]
    if len(folds) < 2:
        raise KeelwatchError(
            f"only {len(examples.labels)} overlapping windows to learn from; give longer logs or "
            "shorten `window`"
        )
    sensors = np.arange(examples.shape.channels) if examples.sensors is None else examples.sensors
    losses = np.unique(sensors)[:, None] != sensors
    masks = torch.tensor(np.vstack([np.ones(len(sensors)), losses[:_MOST_HEADS]])).float()
    with seeded(seed):
        network = CrossFitted(examples.shape, hidden=WIDTH * len(folds), heads=len(masks))
        network.requires_grad_(False)
        pool = build_pool(network, examples)
        novelty = _fit_novelty(network, pool, folds, examples)
        logits = torch.zeros(len(pool.labels), pool.classes)
        if pool.classes > 1:
            steps = len(pool.labels) * (epochs or _EPOCHS) // 128 + 2
            steps = steps if epochs else int(np.clip(steps, *_STEPS))
            ensemble = fit_ensemble(
                pool, network.novelty, torch.stack([fitted for fitted, _ in folds]), steps, run
            )
            logits = _combine(network, ensemble, pool, folds, masks)
        if examples.severities is not None:
            network.grader = fit_grader(pool, torch.as_tensor(examples.severities), masks)
    network.held_out = torch.cat([logits, novelty], 1).numpy()
    run.progress(1.0)
    return network.eval()


def _combine(
    network: DefaultNetwork, ensemble: Ensemble, pool: Pool, folds: Folds, masks: Tensor
) -> Tensor:
    """Write both classifiers into the network. Returns held-out logits of the recorded windows."""
    features = tamed(pool.ordinary, pool.trusted)
    votes = torch.zeros(2, *features.shape[:2], pool.classes)
    for member, (fitted, held) in enumerate(folds):
        linear, trusted = fit_discriminant(pool[fitted], masks[:1]), pool.trusted[held]
        for copy, part in enumerate(features[:, held]):
            offsets = network.novelty.offsets(pool.features[copy, held])
            strains = strain(offsets) * network.novelty.usable(trusted)
            inputs = joined(part, strains, trusted).expand(len(folds), -1, -1)
            votes[:, copy, held] = torch.stack([ensemble(inputs)[member], linear(part, trusted)])
    shares = _blend(votes, pool)
    ensemble.merge_into(network.hidden, network.output, float(shares[0]))
    network.discriminant = fit_discriminant(pool, masks)
    network.discriminant.weight *= shares[1]
    network.discriminant.bias *= shares[1]
    return (shares[:, None, None] * votes[:, 0]).sum(0)


def _blend(votes: Tensor, pool: Pool) -> Tensor:
    """The weights of the two classifiers that best predict held-out labels, over stretches as long
    as evidence is pooled. The ensemble keeps a share: it alone answers with two sensors masked."""
    start = last_true(np.diff(pool.recordings.numpy(), prepend=-1) != 0)
    begins = (np.arange(len(start)) - start) % (3 * pool.overlap) == 0
    stretch = torch.as_tensor(begins.cumsum() - 1)
    pooled = mean_by(votes.permute(2, 1, 3, 0), stretch, int(begins.sum())).flatten(0, 1)
    labels = pool.labels[begins].repeat_interleave(votes.shape[1])
    balance = 1 / labels.bincount(minlength=pool.classes).clamp(min=1)
    options = torch.cartesian_prod(
        torch.tensor([1.0, 1.4, 2.0]), torch.tensor([0.0, 0.02, 0.05, 0.1, 0.2, 0.3])
    )
    losses = [functional.cross_entropy(pooled @ option, labels, balance) for option in options]
    return options[torch.stack(losses).argmin()]


def _fit_novelty(network: DefaultNetwork, pool: Pool, folds: Folds, examples: Examples) -> Tensor:
    """Returns held-out scores of the windows as recorded, as a column."""
    command = augment.kind_mask(examples.shape, "command")
    parents = choose_parents(pool, (~command).argsort(stable=True).tolist())
    network.novelty = novelty = fit_novelty(pool, parents)
    distances = torch.zeros(*pool.ordinary.shape[:2], *novelty.weights.shape)
    for fitted, held in folds:
        partial = fit_novelty(pool[fitted], parents)
        usable = partial.usable(pool.trusted[held])
        for copy, features in enumerate(pool.ordinary):
            distances[copy, held] = partial.distances(partial.offsets(features[held]), usable)
    # When a command steps is the pilot's affair, so its texture says nothing of the machine.
    scored = ~command[:, None] | (torch.arange(novelty.parts.shape[1]) == 0)
    weigh(novelty, distances, pool.labels, scored)
    novelty.weights[0 if examples.healthy is None else 1 :] /= _FAULT_ROOM**2
    return (distances[0] * novelty.weights).amax((2, 3)).amin(1, keepdim=True).sqrt()
