"""HGAN-GCN's training: a few labels, a graph, and two losses that need no label.

The paper names those two losses without defining them, so they take their usual forms.
"""

import math
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from keelwatch.networks.hgan_gcn import NEIGHBOURS, HganGcn, Links, link
from keelwatch.training.examples import Examples
from keelwatch.training.gradient import Batch, Objective, Recipe, descend, draw, seeded
from keelwatch.training.run import Run

CYCLES, DECAY, LOWEST = 4, 0.5, 0.02
STEPS = 400
"""The paper's epochs, each of which is one step."""
NODES = 512
SMOOTHING, PENALTY = 0.1, 1e-3
CONSISTENCY_WEIGHT, SMOOTHNESS_WEIGHT = 1.0, 1.0
JITTER = 0.5
_UNLABELLED_BATCH = 64


def cyclic(share: float) -> float:
    """Triangles that shrink, as the prose has it. Equation 13 as printed stays close to 1."""
    cycle, phase = divmod(share * CYCLES, 1)
    return LOWEST + (1 - LOWEST) * (1 - abs(2 * phase - 1)) * math.pow(DECAY, cycle)


RECIPE = Recipe(epochs=1, learning_rate=1e-2, batch=64, weight_decay=5e-4, schedule=cyclic)


def fit(examples: Examples, run: Run, branches: str = "hgan gcn") -> nn.Module:
    if examples.unlabelled is None:
        run.notes.append(
            "no log has an empty label in a manifest, so `hgan-gcn` dropped its consistency and "
            "smoothness losses"
        )
    steps = math.ceil(min(len(examples.labels), RECIPE.epoch_windows) / RECIPE.batch)
    recipe = replace(RECIPE, epochs=math.ceil(STEPS / steps)).tuned(run)
    with seeded(run.seed):
        labelled = Batch.of(examples)
        unlabelled = Batch.of(examples.unlabelled) if examples.unlabelled else labelled[:0]
        nodes = _choose_nodes(labelled, unlabelled)
        network = HganGcn(examples.shape, nodes=len(nodes), branches=branches)
        _scale_features(network, labelled)
        descend(SemiSupervised(network, nodes, unlabelled, run), examples, recipe, run)
    return network


class SemiSupervised(Objective):
    network: HganGcn

    def __init__(self, network: HganGcn, nodes: Batch, unlabelled: Batch, run: Run) -> None:
        super().__init__(network)
        network.nodes = self._features(nodes)
        nearness = network.nearness(network.nodes, nodes.trusted)
        self._links = link(nearness.fill_diagonal_(-torch.inf))
        self._unlabelled = self._features(unlabelled), unlabelled.trusted
        self._jitter = run.tune("jitter", JITTER, 3)
        if len(unlabelled):
            self._consistency_weight = run.tune("consistency_weight", CONSISTENCY_WEIGHT, 4)
            self._smoothness_weight = run.tune("smoothness_weight", SMOOTHNESS_WEIGHT, 4)

    def train(self, mode: bool = True) -> SemiSupervised:
        """Leaving training also leaves each layer with the messages that it will serve."""
        super().train(mode)
        if not mode:
            with torch.no_grad():
                self.network.propagate(self.network.nodes, self._links, with_graph=True)
        return self

    def loss(self, batch: Batch) -> Tensor:
        features, trusted = self._unlabelled
        drawn = torch.randperm(len(features))[:_UNLABELLED_BATCH]
        of_nodes, of_labelled, plain, shaken = self._logits(
            (self._shaken(self._features(batch), batch.trusted), batch.trusted),
            (features[drawn], trusted[drawn]),
            (self._shaken(features[drawn], trusted[drawn]), trusted[drawn]),
        )
        loss = improved_loss(of_labelled, batch.labels, self.network)
        if not len(drawn):
            return loss
        return (
            loss
            + self._consistency_weight * consistency(plain, shaken)
            + self._smoothness_weight * smoothness(of_nodes, self._links)
        )

    def _features(self, windows: Batch) -> Tensor:
        return self.network.scaled(_raw_features(self.network, windows), windows.trusted)

    def _shaken(self, features: Tensor, trusted: Tensor) -> Tensor:
        return features + self._jitter * torch.randn_like(features) * trusted[..., None]

    def _logits(self, *parts: tuple[Tensor, Tensor]) -> tuple[Tensor, ...]:
        """Of the graph's nodes, and of each part's windows, joined to it as new ones will be."""
        network = self.network
        features, trusted = (torch.cat(each) for each in zip(*parts, strict=True))
        nearness = network.nearness(features, trusted)
        # The nearest node may be the window itself, which no new window will find.
        own = link(nearness.scatter_(1, nearness.argmax(1, keepdim=True), -torch.inf))
        links = Links(*map(torch.cat, zip(self._links, own, strict=True)))
        embedded = network.propagate(torch.cat([network.nodes, features]), links, with_graph=True)
        logits: Tensor = network.head(embedded)
        return tuple(logits.split([len(network.nodes), *(len(part) for part, _ in parts)]))


def improved_loss(logits: Tensor, labels: Tensor, network: nn.Module) -> Tensor:
    """Equation 15."""
    size = nn.utils.parameters_to_vector(network.parameters()).square().sum()
    entropy = functional.cross_entropy(logits, labels, label_smoothing=SMOOTHING)
    return (entropy + PENALTY * size) * (1 - SMOOTHING)


def consistency(plain: Tensor, shaken: Tensor) -> Tensor:
    """A disturbed window should get a sharpened form of the answer that it gets undisturbed."""
    return (shaken.softmax(1) - (2 * plain.detach()).softmax(1)).square().sum(1).mean()


def smoothness(logits: Tensor, links: Links) -> Tensor:
    """The variance of the answers within each hyperedge."""
    beliefs = logits.softmax(1)
    mean, mean_square = ((each + links.mean(each)) / 2 for each in (beliefs, beliefs.square()))
    return (mean_square - mean.square()).sum(1).mean()


def _choose_nodes(labelled: Batch, unlabelled: Batch) -> Batch:
    """Labelled windows, evenly by class, get at least half of the places if they can fill them."""
    count = min(len(labelled), max(NODES // 2, NODES - len(unlabelled)))
    known = labelled[draw(labelled.labels, labelled.labels >= 0, count)]
    others = unlabelled[torch.randperm(len(unlabelled))[: NODES - count]]
    nodes = Batch(
        torch.cat([known.values, others.values]),
        torch.cat([known.trusted, others.trusted]),
        torch.cat([known.labels, others.labels]),
    )
    return nodes[torch.arange(max(len(nodes), NEIGHBOURS + 2)) % len(nodes)]


def _raw_features(network: HganGcn, windows: Batch) -> Tensor:
    return torch.cat([network.features(part) for part in windows.values.split(128)])


def _scale_features(network: HganGcn, labelled: Batch) -> None:
    """A feature counts by how little it varies within a class, so neighbours tend to share one."""
    features, weight = _raw_features(network, labelled), labelled.trusted[..., None]

    def mean(values: Tensor, rows: Tensor | slice = slice(None)) -> Tensor:
        return (values * weight)[rows].sum(0) / weight[rows].sum(0).clamp(min=1)

    network.center = mean(features)
    classes = range(network.shape.classes)
    means = torch.stack([mean(features, labelled.labels == each) for each in classes])
    total = mean((features - network.center).square()) + 1e-3
    within = mean((features - means[labelled.labels]).square())
    gain = (within + 0.05 * total).rsqrt()
    network.gain = gain / (total * gain.square()).mean().sqrt()
