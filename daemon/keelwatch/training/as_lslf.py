"""AS-LSLF's training: reconstruction, and triplet losses for the component and the severity.

Equation numbers are the paper's, and so are the constants unless it says otherwise.
"""

import math
from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional

from keelwatch.networks.as_lslf import AsLslf
from keelwatch.networks.layers import channels_last
from keelwatch.training.examples import Examples
from keelwatch.training.gradient import Batch, Objective, Recipe, descend, seeded
from keelwatch.training.run import Run
from keelwatch.training.triplets import batch_hard, squared_distances

# The paper takes up to 50 epochs in batches of 16 at 5e-4. This gets as far in fewer steps.
RECIPE = Recipe(epochs=25, learning_rate=2e-3, weight_decay=1e-5, patience=7)

RECONSTRUCTION_WEIGHT, COMPONENT_WEIGHT, SEVERITY_WEIGHT, HEAD_WEIGHT = 1.0, 1.0, 0.5, 0.2
MARGIN = 0.8
# The paper gives neither of these. At its one margin and its weight for the other head, the
# component loss squeezes a fault's severities together, and a third of them come out wrong.
SEVERITY_MARGINS, SEVERITY_HEAD_WEIGHT = 3, 5.0


def fit(examples: Examples, run: Run) -> nn.Module:
    if not examples.shape.graded:
        run.notes.append(
            "no fault has severities in a manifest, so `as-lslf` dropped its severity losses"
        )
    with seeded(run.seed):
        network = AsLslf(examples.shape)
        descend(StructuredLatent(network, run), examples, RECIPE.tuned(run), run)
    return network


class StructuredLatent(Objective):
    network: AsLslf

    def __init__(self, network: AsLslf, run: Run) -> None:
        super().__init__(network)
        self.decoder = _decoder(network)
        channels_last(self)
        self.reconstruction_weight = run.tune("reconstruction_weight", RECONSTRUCTION_WEIGHT, 2)
        self.component_weight = run.tune("component_weight", COMPONENT_WEIGHT, 2)
        self.head_weight = run.tune("head_weight", HEAD_WEIGHT, 4)
        self.margin = run.tune("margin", MARGIN, 2)
        if network.shape.graded:
            self.severity_weight = run.tune("severity_weight", SEVERITY_WEIGHT, 2)

    def loss(self, batch: Batch) -> Tensor:
        """Equation 7, and the heads."""
        latent = self.network.embed(batch.values, batch.trusted)
        distances = squared_distances(functional.normalize(latent))
        loss = (
            self.reconstruction_weight * self._reconstruction(latent, batch)
            + self.component_weight * batch_hard(distances, batch.labels, self.margin)
            + self.head_weight * functional.cross_entropy(self.network.head(latent), batch.labels)
        )
        if batch.severities is None or not (known := batch.severities.isfinite()).any():
            return loss
        severities = batch.severities[known]
        order = severity_triplet(
            distances[known][:, known],
            batch.labels[known],
            severities,
            SEVERITY_MARGINS * self.margin,
        )
        error = functional.mse_loss(self.network.severity(latent[known])[:, 0], severities)
        return loss + self.severity_weight * order + SEVERITY_HEAD_WEIGHT * error

    def _reconstruction(self, latent: Tensor, batch: Batch) -> Tensor:
        """Equation 1, over the channels that are not masked."""
        height, width = self.network.image
        rebuilt = self.decoder(latent)[..., :height, :width]
        errors: Tensor = (rebuilt - self.network.fold(batch.values)).square().mean((2, 3))
        return (errors * batch.trusted).mean()


def severity_triplet(
    distances: Tensor, labels: Tensor, severities: Tensor, margin: float
) -> Tensor:
    """Equation 9: a worse case of the same fault lies further off, by how much worse it is."""
    same, worse_by = labels[:, None] == labels, severities - severities[:, None]
    farthest = distances.where(same & (worse_by == 0), 0).amax(1, keepdim=True)
    worse = same & (worse_by > 0)
    shortfall = (farthest - distances + margin * worse_by).relu() * worse
    return shortfall.amax(1).sum() / worse.any(1).sum().clamp(min=1)


def _decoder(network: AsLslf) -> nn.Sequential:
    layers = nn.Sequential(
        nn.Linear(network.latent, math.prod(network.bottom)),
        nn.Unflatten(1, network.bottom),
    )
    for inputs, outputs in pairwise(reversed(network.widths)):
        layers.extend([nn.ReLU(), nn.ConvTranspose2d(inputs, outputs, 2, stride=2)])
    return layers
