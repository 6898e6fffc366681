import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from keelwatch.networks.ae_drsn import AeDrsn
from keelwatch.networks.base import Shape
from keelwatch.training import abhfa
from keelwatch.training.gradient import Batch, Objective, seeded
from keelwatch.training.run import Run
from keelwatch.training.triplets import batch_hard


def as_the_paper_words_it(features, logits, labels, difficulty):
    """Section 2.2 one window at a time, without its noise."""
    z, y, norm = features.double().numpy(), labels.numpy(), np.linalg.norm
    prototypes = {k: z[y == k].mean(0) for k in set(y)}
    to_own = np.array([norm(z[i] - prototypes[y[i]]) for i in range(len(y))])
    doubt = 1 - logits.softmax(1).numpy()[range(len(y)), y]
    score = 0.45 * doubt + 0.35 * (to_own - to_own.min()) / (np.ptp(to_own) + 1e-8)
    made = []
    for k in sorted(prototypes, key=lambda k: -difficulty[k]):
        members = sorted(np.flatnonzero(y == k), key=lambda i: -score[i])
        others = [p for other, p in prototypes.items() if other != k]
        for i in members[: max(1, int(0.3 * len(members)))]:
            rival = min(others, key=lambda p: norm(z[i] - p))
            halfway = {j: (z[i] + z[j]) / 2 for j in members if j != i}
            safe = [z[j] for j, m in halfway.items() if norm(m - z[i]) < norm(m - rival)]
            if safe:
                toward, away = min((each - z[i] for each in safe), key=norm), rival - prototypes[k]
                pseudo = z[i] + 0.25 * toward / norm(toward) - 0.1 * away / norm(away)
                if norm(pseudo - prototypes[k]) < min(norm(pseudo - p) for p in others):
                    made.append((pseudo, k))
    return made[:4]


@settings(max_examples=60)
@given(st.integers(0, 10_000), st.integers(2, 32))
def test_pseudo_features_are_those_of_the_papers_procedure(monkeypatch, seed, count):
    monkeypatch.setattr(abhfa, "NOISE", 0.0)
    with seeded(seed):
        labels = torch.cat([torch.tensor([0, 3]), torch.randint(4, [count - 2])])
        features = torch.randn(count, 3) + 1.5 * torch.randn(4, 3)[labels]
        inputs = features, torch.randn(count, 4), labels, torch.rand(4)
    pseudo, kept = abhfa.pseudo_features(*inputs)
    expected = as_the_paper_words_it(*inputs)
    assert kept.tolist() == [label for _, label in expected]
    np.testing.assert_allclose(pseudo, np.reshape([p for p, _ in expected], (-1, 3)), atol=1e-4)


def test_the_triplet_loss_takes_each_anchors_hardest_pair():
    features, labels = torch.tensor([[0.0], [2.0], [3.0], [9.0]]), torch.tensor([0, 0, 1, 2])
    # Only class 0 has pairs: 2 - 3 + 0.3 is met, and 2 - 1 + 0.3 is not.
    assert batch_hard(torch.cdist(features, features), labels, 0.3) == pytest.approx(1.3 / 2)


@pytest.mark.parametrize("labels", [[0], [0, 0, 0], [0, 1, 2], [0, 0, 1, 1]])
def test_degenerate_batches_give_finite_gradients(labels):
    network = AeDrsn(Shape(("measured",), 8, 3), width=4)
    batch = Batch(torch.ones(len(labels), 1, 8), torch.ones(len(labels), 1), torch.tensor(labels))
    objective = abhfa.Abhfa(network, 0, Run())
    objective.begin_epoch(0, batch)
    objective.loss(batch).backward()
    assert all(each.grad.isfinite().all() for each in network.parameters())


def test_it_is_plain_cross_entropy_until_the_warm_up_ends():
    with seeded(0):
        network = AeDrsn(Shape(("measured",), 8, 2), width=4).eval()
        batch = Batch(torch.randn(16, 1, 8), torch.ones(16, 1), torch.arange(16) % 2)
    objective, plain = abhfa.Abhfa(network, 2, Run()), Objective(network).loss(batch)
    objective.begin_epoch(1, batch)
    assert objective.loss(batch) == plain
    objective.begin_epoch(2, batch)
    assert objective.loss(batch) > plain


def test_difficulty_starts_at_the_error_rate_and_then_moves_with_momentum(monkeypatch):
    recalls = iter(torch.tensor([[0.6, 1.0], [1.0, 0.0]]))
    monkeypatch.setattr(abhfa, "recall", lambda network, windows: next(recalls))
    objective = abhfa.Abhfa(AeDrsn(Shape(("measured",), 8, 2), width=4), 0, Run())
    objective.begin_epoch(0, None)
    assert objective.difficulty.tolist() == pytest.approx([0.4, 0.0])
    objective.begin_epoch(1, None)
    assert objective.difficulty.tolist() == pytest.approx([0.85 * 0.4, 0.15])
