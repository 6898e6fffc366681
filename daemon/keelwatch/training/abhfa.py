"""AE-DRSN's training: adaptive boundary-aware hard feature augmentation (ABHFA).

After a warm-up, each batch gains a few invented features beside its most ambiguous windows,
hardest class first, and a triplet loss draws the classes apart. Equation numbers are the paper's.
"""

from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn
from torch.nn import functional

from keelwatch.networks.ae_drsn import AeDrsn
from keelwatch.networks.base import Classifier
from keelwatch.training.gradient import Batch, Objective, Recipe, descend, recall, seeded
from keelwatch.training.run import Run
from keelwatch.training.triplets import batch_hard

if TYPE_CHECKING:
    from keelwatch.training.examples import Examples

# The paper takes 4,400 steps at 3e-4. A third of the steps at thrice the rate goes as far.
RECIPE = Recipe(epochs=40, learning_rate=1e-3, weight_decay=1e-4)

WARM_UP_SHARE = 0.25
UNCERTAINTY_WEIGHT, DEVIATION_WEIGHT = 0.45, 0.35
DIFFICULTY_MOMENTUM = 0.85
BOUNDARY_SHARE = 0.3
ATTRACTION, REPULSION, NOISE = 0.25, 0.10, 0.05
MAX_PSEUDO_FEATURES = 4
PSEUDO_WEIGHT, TRIPLET_WEIGHT, MARGIN = 0.15, 0.05, 0.3


def fit(examples: Examples, run: Run) -> nn.Module:
    recipe = RECIPE.tuned(run)
    with seeded(run.seed):
        network = AeDrsn(examples.shape, dropout=run.tune("dropout", 0.2, 2.5))
        descend(Abhfa(network, round(WARM_UP_SHARE * recipe.epochs), run), examples, recipe, run)
    return network


class Abhfa(Objective):
    difficulty: Tensor
    """For each class. NaN until the warm-up is over."""

    def __init__(self, network: Classifier, warm_up: int, run: Run) -> None:
        super().__init__(network)
        self.register_buffer("difficulty", torch.full([network.shape.classes], torch.nan))
        self._warm_up = warm_up
        self._pseudo_weight = run.tune("pseudo_weight", PSEUDO_WEIGHT, 3)
        self._triplet_weight = run.tune("triplet_weight", TRIPLET_WEIGHT, 3)

    def begin_epoch(self, epoch: int, windows: Batch) -> None:
        """Equations 14 and 15."""
        if epoch < self._warm_up:
            return
        now = (1 - recall(self.network, windows)).nan_to_num(0.0)
        before = now if epoch == self._warm_up else self.difficulty
        self.difficulty = torch.lerp(now, before, DIFFICULTY_MOMENTUM)

    def loss(self, batch: Batch) -> Tensor:
        """Equation 17."""
        if self.difficulty.isnan().any():
            return super().loss(batch)
        features = self.network.embed(batch.values, batch.trusted)
        logits = self.network.head(features)
        loss = functional.cross_entropy(logits, batch.labels)
        pseudo, labels = pseudo_features(features, logits, batch.labels, self.difficulty)
        if len(labels):
            invented = functional.cross_entropy(self.network.head(pseudo), labels)
            loss += self._pseudo_weight * invented
        both, labels = torch.cat([features, pseudo]), torch.cat([batch.labels, labels])
        return loss + self._triplet_weight * batch_hard(_distances(both, both), labels, MARGIN)


def pseudo_features(
    features: Tensor, logits: Tensor, labels: Tensor, difficulty: Tensor
) -> tuple[Tensor, Tensor]:
    """Equation 16, with the labels. Gradients flow through each real feature, not its shift."""
    present, own = torch.unique(labels, return_inverse=True)
    if len(present) < 2:
        return features[:0], labels[:0]
    with torch.no_grad():
        members = functional.one_hot(own).float()
        prototypes = members.T @ features / members.sum(0)[:, None]
        to_own, _, rival = _placement(features, prototypes, own)
        neighbour, has_neighbour = _neighbours(features, labels, prototypes[rival])
        shift = (
            ATTRACTION * functional.normalize(features[neighbour] - features)
            - REPULSION * functional.normalize(prototypes[rival] - prototypes[own])
            + NOISE * torch.randn_like(features)
        )
        after_own, after_rival, _ = _placement(features + shift, prototypes, own)
        order = candidates(boundary_scores(logits, labels, to_own), labels, difficulty)
        kept = order[(has_neighbour & (after_own < after_rival))[order]][:MAX_PSEUDO_FEATURES]
    return features[kept] + shift[kept], labels[kept]


def boundary_scores(logits: Tensor, labels: Tensor, to_own: Tensor) -> Tensor:
    """Equation 13: high for a window that is in doubt, or far from its class's prototype."""
    belief = logits.softmax(1).gather(1, labels[:, None])[:, 0]
    deviation = (to_own - to_own.min()) / (to_own.max() - to_own.min() + 1e-8)
    return UNCERTAINTY_WEIGHT * (1 - belief) + DEVIATION_WEIGHT * deviation


def candidates(scores: Tensor, labels: Tensor, difficulty: Tensor) -> Tensor:
    """The indices of each class's most ambiguous windows, hardest class first."""
    ranked = scores.argsort(descending=True)
    classes = (
        ranked[labels[ranked] == k] for k in difficulty.argsort(descending=True, stable=True)
    )
    return torch.cat([each[: max(1, int(BOUNDARY_SHARE * len(each)))] for each in classes])


def _placement(features: Tensor, prototypes: Tensor, own: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Equations 11 and 12: the distances to the own and the nearest other prototype, and which."""
    distances = _distances(features, prototypes)
    to_rival, rival = distances.scatter(1, own[:, None], torch.inf).min(1)
    return distances.gather(1, own[:, None])[:, 0], to_rival, rival


def _neighbours(features: Tensor, labels: Tensor, rivals: Tensor) -> tuple[Tensor, Tensor]:
    """The nearest classmate whose midpoint is nearer to the feature than to its rival."""
    distances = _distances(features, features)
    midpoints = (features[:, None] + features) / 2
    safe = distances / 2 < (midpoints - rivals[:, None]).norm(dim=2)
    classmates = (labels[:, None] == labels).fill_diagonal_(False)
    nearest, index = distances.where(safe & classmates, torch.inf).min(1)
    return index, nearest.isfinite()


def _distances(these: Tensor, those: Tensor) -> Tensor:
    # The matrix-product shortcut is inexact near zero, where hard examples are.
    return torch.cdist(these, those, compute_mode="donot_use_mm_for_euclid_dist")
