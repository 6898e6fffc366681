from dataclasses import replace

import numpy as np
import pytest
import torch

from keelwatch.errors import KeelwatchError
from keelwatch.networks.ae_drsn import AeDrsn
from keelwatch.networks.base import Shape
from keelwatch.training import gradient
from keelwatch.training.examples import Examples
from keelwatch.training.gradient import Batch, Objective, Recipe, descend, seeded
from keelwatch.training.run import Run

RECIPE = Recipe(epochs=3, learning_rate=1e-2)


class Watched(Objective):
    def __init__(self):
        super().__init__(AeDrsn(Shape(("measured",), 4, 2), width=4, kernels=(3,)))
        self.seen = []

    def begin_epoch(self, epoch, windows):
        self.seen.append(set(windows.values[:, 0, 0].tolist()))


def numbered(count):
    """One window for each recording, which holds the recording's number."""
    numbers = np.arange(count)
    values = np.ones((count, 1, 4), np.float32) * numbers[:, None, None].astype(np.float32)
    trusted = np.ones((count, 1), np.float32)
    return Examples(Shape(("measured",), 4, 2), values, trusted, numbers % 2, numbers)


def test_an_epoch_draws_distinct_windows_and_evens_out_the_classes():
    labels = torch.tensor([0] * 100 + [1] * 30 + [2] * 4)
    allowed = torch.arange(134) >= 10
    drawn = gradient.draw(labels, allowed, 44)
    assert len(drawn.unique()) == 44
    assert allowed[drawn].all()
    assert labels[drawn].bincount().tolist() == [20, 20, 4]


def test_masked_channels_are_zero_and_a_window_always_keeps_one():
    with seeded(0):
        batch = Batch(torch.ones(500, 2, 4), torch.ones(500, 2), torch.zeros(500))
        masked = gradient.mask_channels(batch, chance=0.5)
    assert set(masked.trusted.sum(1).tolist()) == {1, 2}
    assert (masked.values == masked.trusted[:, :, None]).all()


def test_whole_recordings_are_held_out_and_only_if_there_are_plenty():
    groups = torch.arange(200).repeat(3)
    held_out = gradient.hold_out(groups % 2, groups)
    assert (groups[held_out].unique() % 2).bincount().tolist() == [15, 15]
    assert not torch.isin(groups[held_out], groups[~held_out]).any()
    assert not gradient.hold_out(groups % 2, groups % 40).any()


def test_the_best_epoch_on_the_held_out_recordings_is_kept(monkeypatch):
    scores, biases, validated = iter([0.5, 0.9, 0.7]), [], set()

    def scripted(network, windows):
        biases.append(network.head[-1].bias.detach().clone())
        validated.update(windows.values[:, 0, 0].tolist())
        return torch.tensor([next(scores)])

    monkeypatch.setattr(gradient, "recall", scripted)
    objective = Watched()
    descend(objective, numbered(200), RECIPE, Run())
    assert [torch.equal(objective.network.head[-1].bias, b) for b in biases] == [False, True, False]
    assert objective.seen == [set(range(200)) - validated] * 3


def test_a_last_batch_of_one_window_trains():
    objective = Watched()
    descend(objective, numbered(33), replace(RECIPE, epochs=1), Run())
    assert objective.seen == [set(range(33))]
    assert not objective.network.training


def test_divergence_is_an_error_not_a_model():
    examples = numbered(8)
    examples.values[3] = np.inf
    with pytest.raises(KeelwatchError, match="diverged"):
        descend(Watched(), examples, RECIPE, Run())


def test_seeding_leaves_the_callers_random_state_alone():
    before = torch.get_rng_state()
    with seeded(1):
        torch.rand(3)
    assert torch.equal(torch.get_rng_state(), before)
