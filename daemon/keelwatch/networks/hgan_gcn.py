"""HGAN-GCN: hypergraph attention beside graph convolution, on a graph whose nodes are windows.

The paper's graph holds the test windows too. Here it holds training windows alone, and is kept in
the bundle. A new window listens to its nearest nodes and none listens to it, so its answer cannot
depend on its batch, and what the nodes have to say is worked out once, at the end of training.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from keelwatch.networks.base import Classifier, Shape
from keelwatch.networks.features import Features

NEIGHBOURS = 6
"""The most for which some hyperedge must reach `THRESHOLD`."""
THRESHOLD = 0.15
_CLIP = 8.0
_SLOPE = 0.2


class Links(NamedTuple):
    """Each window's nearest nodes, and weights for them that add up to one."""

    nodes: Tensor
    weights: Tensor

    def first(self, count: int) -> "Links":
        return Links(self.nodes[:count], self.weights[:count])

    def mean(self, table: Tensor) -> Tensor:
        return (self.weights[:, None] @ functional.embedding(self.nodes, table))[:, 0]


class GraphConv(nn.Module):
    """Equations 4 and 16. A window weighs as much as all its neighbours, so every degree is the
    same, and the symmetric normalization is a constant that batch norm takes up."""

    messages: Tensor
    """What each node of the graph offers."""

    def __init__(self, inputs: int, width: int, nodes: int) -> None:
        super().__init__()
        self.project = nn.Linear(inputs, width, bias=False)
        self.finish = nn.Sequential(nn.BatchNorm1d(width), nn.LeakyReLU(_SLOPE))
        self.register_buffer("messages", torch.zeros(nodes, width))

    def offer(self, nodes: Tensor, links: Links) -> Tensor:
        return nodes

    def listen(self, own: Tensor, messages: Tensor, links: Links) -> Tensor:
        return links.mean(messages)

    def forward(self, features: Tensor, links: Links, with_graph: bool) -> Tensor:
        """`with_graph` says that the first rows are the graph's own nodes."""
        own, messages = self.project(features), self.messages
        if with_graph:
            messages = self.offer(own[: len(messages)], links.first(len(messages)))
            self.messages = messages.detach()
        result: Tensor = self.finish(own + self.listen(own, messages, links))
        return result


class HypergraphConv(GraphConv):
    """Equation 9. Each node is the centroid of one hyperedge, which also holds its neighbours."""

    def offer(self, nodes: Tensor, links: Links) -> Tensor:
        return (nodes + links.mean(nodes)) / 2


class HypergraphAttention(HypergraphConv):
    """Equation 17: a window keeps only the hyperedges to whose centroids it attends."""

    def __init__(self, inputs: int, width: int, nodes: int) -> None:
        super().__init__(inputs, width, nodes)
        self.query, self.key = nn.Linear(width, 1, bias=False), nn.Linear(width, 1, bias=False)
        self.messages = torch.zeros(nodes, 1 + width)

    def offer(self, nodes: Tensor, links: Links) -> Tensor:
        return torch.cat([self.key(nodes), super().offer(nodes, links)], 1)

    def attend(self, own: Tensor, keys: Tensor, links: Links) -> Links:
        scores = self.query(own) + functional.embedding(links.nodes, keys)[..., 0]
        attention = _shares(functional.leaky_relu(scores, _SLOPE).softmax(1) * links.weights)
        return Links(links.nodes, _shares((attention - THRESHOLD).relu()))

    def listen(self, own: Tensor, messages: Tensor, links: Links) -> Tensor:
        return self.attend(own, messages[:, :1], links).mean(messages[:, 1:])


# The paper's Table 1.
_BRANCHES = {
    "hgan": (HypergraphConv, HypergraphAttention),
    "gcn": (HypergraphConv, HypergraphConv, GraphConv, GraphConv),
}


class HganGcn(Classifier):
    """The paper's `width` is 1,024."""

    center: Tensor
    gain: Tensor
    nodes: Tensor
    """The features of the graph's nodes."""

    def __init__(
        self, shape: Shape, *, nodes: int = 512, width: int = 64, branches: str = "hgan gcn"
    ) -> None:
        super().__init__(shape, nodes=nodes, width=width, branches=branches)
        self.features = Features(shape.rows)
        size = (shape.channels, self.features.size)
        self.register_buffer("center", torch.zeros(size))
        self.register_buffer("gain", torch.ones(size))
        self.register_buffer("nodes", torch.zeros(nodes, *size))
        self.branches = [_BRANCHES[name] for name in branches.split()]
        self.layers = nn.ModuleList(
            layer(width if depth else size[0] * size[1], width, nodes)
            for branch in self.branches
            for depth, layer in enumerate(branch)
        )
        self.head = nn.Sequential(
            nn.Linear(len(self.branches) * width, width),
            nn.LeakyReLU(_SLOPE),
            nn.Linear(width, shape.classes),
        )

    def scaled(self, features: Tensor, trusted: Tensor) -> Tensor:
        return ((features - self.center) * self.gain).clamp(-_CLIP, _CLIP) * trusted[..., None]

    def nearness(self, features: Tensor, trusted: Tensor) -> Tensor:
        """To each node: minus the squared distance over the trusted channels, and a constant."""
        products = features.flatten(1) @ self.nodes.flatten(1).T
        return 2 * products - trusted @ self.nodes.square().sum(2).T

    def propagate(self, features: Tensor, links: Links, with_graph: bool = False) -> Tensor:
        """Equation 18."""
        layers, results = iter(self.layers), []
        for branch in self.branches:
            result = features.flatten(1)
            for _ in branch:
                result = next(layers)(result, links, with_graph)
            results.append(result)
        return torch.cat(results, 1)

    def embed(self, windows: Tensor, trusted: Tensor) -> Tensor:
        features = self.scaled(self.features(windows), trusted)
        return self.propagate(features, link(self.nearness(features, trusted)))


def link(nearness: Tensor) -> Links:
    """A neighbour's weight falls to zero as the next one overtakes it. Rounding can swap the two,
    and would otherwise give each back end and batch size an answer of its own."""
    near, nodes = nearness.topk(NEIGHBOURS + 1)
    return Links(nodes[:, :-1], _shares(near[:, :-1] - near[:, -1:], 0.1))


def _shares(weights: Tensor, least: float = 1e-3) -> Tensor:
    return weights / (weights.sum(1, keepdim=True) + least)
