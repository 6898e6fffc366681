"""SE-SDCTNet's training: cross-entropy, with an L1 penalty that makes the dense blocks sparse."""

from dataclasses import replace
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from keelwatch.networks.se_sdctnet import SeSdctNet
from keelwatch.training.default.augment import at_other_speed, in_noise
from keelwatch.training.gradient import Batch, Objective, Recipe, descend, seeded
from keelwatch.training.run import Run

if TYPE_CHECKING:
    from keelwatch.training.examples import Examples

SPARSITY = 1e-3
SPEEDS, DECIBELS = 0.05, (-2, 22)


def staircase(share: float) -> float:
    """The paper's 4% less every five epochs, with a hundred such steps fitted into the budget."""
    return 0.96 ** int(100 * share)


RECIPE = Recipe(epochs=20, learning_rate=5e-3, schedule=staircase)


def fit(examples: Examples, run: Run) -> nn.Module:
    with seeded(run.seed):
        network = SeSdctNet(examples.shape)
        objective = Sparse(network, run.tune("sparsity", SPARSITY, 10), varied=True)
        descend(objective, examples, RECIPE.tuned(run), run)
    return network


class Sparse(Objective):
    """`varied` plays vibration at other speeds and in noise, which the paper does not do. An image
    of folded rows changes much with the speed, so without it another load is often misread."""

    def __init__(self, network: SeSdctNet, sparsity: float, *, varied: bool) -> None:
        super().__init__(network)
        self._weights, self._sparsity = network.sparse_weights(), sparsity
        self._varied = network.image.stretched & varied

    def loss(self, batch: Batch) -> Tensor:
        if self._varied.any():
            varied = in_noise(at_other_speed(batch.values, SPEEDS), DECIBELS)
            batch = replace(batch, values=torch.where(self._varied, varied, batch.values))
        penalty = torch.stack([weight.abs().sum() for weight in self._weights]).sum()
        return super().loss(batch) + self._sparsity * penalty
