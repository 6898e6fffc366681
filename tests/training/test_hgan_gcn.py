import dataclasses

import numpy as np
import pytest
import torch

from keelwatch.networks.hgan_gcn import NEIGHBOURS, HypergraphAttention, Links, link
from keelwatch.training.hgan_gcn import CYCLES, LOWEST, consistency, cyclic, smoothness
from keelwatch.training.train import train
from tests.training.pump import Watch, pump, recipe, scorer_of, take_of, takes


def test_the_rate_goes_in_triangles_that_shrink():
    rates = np.array([cyclic(step / (10 * CYCLES)) for step in range(10 * CYCLES)]).reshape(-1, 10)
    assert rates[:, 0] == pytest.approx(LOWEST)
    assert (rates.argmax(1) == 5).all()
    assert (np.diff(rates.max(1)) < 0).all()


def test_a_hyperedge_with_too_little_attention_is_dropped():
    layer = HypergraphAttention(2, 2, nodes=3)
    links = Links(torch.tensor([[0, 1, 2]]), torch.full([1, 3], 1 / 3))
    kept = layer.attend(torch.zeros(1, 2), torch.tensor([[2.0], [1.5], [0.0]]), links).weights[0]
    assert kept[0] > kept[1] > kept[2] == 0


def test_swapping_the_last_neighbour_changes_nothing():
    nearness = torch.tensor([[*range(NEIGHBOURS, 1, -1), 1e-6, 0.0, -5.0]])
    swapped = nearness[:, [*range(NEIGHBOURS - 1), NEIGHBOURS, NEIGHBOURS - 1, NEIGHBOURS + 1]]
    table = torch.arange(NEIGHBOURS + 2.0)[:, None]
    torch.testing.assert_close(link(nearness).mean(table), link(swapped).mean(table))


def test_the_unsupervised_losses_vanish_only_with_agreement():
    alike, unlike = 20 * torch.eye(2)[[0, 0]], 20 * torch.eye(2)
    each_other = Links(torch.tensor([[1], [0]]), torch.ones(2, 1))
    assert consistency(alike, alike) < 1e-6 < consistency(alike, unlike)
    assert smoothness(alike, each_other) < 1e-6 < smoothness(unlike, each_other)


def test_unlabelled_logs_join_the_graph_and_their_absence_or_waste_is_said():
    labelled = takes("normal", 2, 30) + takes("clog", 2, 30)
    unlabelled = [take_of(pump(30, 70 + n, fault), "") for n, fault in enumerate(["", "clog"])]
    settings = dataclasses.replace(recipe(epochs=15), arch="hgan-gcn")
    with_them = train(settings, labelled + unlabelled)
    assert (with_them.spec.labels, with_them.warnings) == (("normal", "clog"), ())
    assert Watch(scorer_of(with_them), pump(30, 80, "clog")).share("clog") > 0.9

    without = train(dataclasses.replace(settings, epochs=1), labelled)
    assert with_them.spec.options["nodes"] == 1.5 * without.spec.options["nodes"]
    assert "dropped its consistency and smoothness losses" in without.warnings[0]
    other = dataclasses.replace(recipe(epochs=1), arch="as-lslf")
    assert "--arch default or hgan-gcn" in train(other, labelled + unlabelled).warnings[0]
