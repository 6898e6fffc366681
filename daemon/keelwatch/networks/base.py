"""What every network takes and gives."""

from dataclasses import dataclass

from torch import Tensor, nn
from torch.nn import functional

type Options = dict[str, int | float | str | tuple[int, ...]]


@dataclass(frozen=True)
class Shape:
    """The problem that a network is built for."""

    kinds: tuple[str, ...]
    """The kind of each channel."""
    rows: int
    classes: int
    graded: bool = False
    """Whether it also tells how severe a fault is."""

    @property
    def channels(self) -> int:
        return len(self.kinds)

    @property
    def outputs(self) -> int:
        return self.classes * (2 if self.graded else 1) + 1 + self.channels


class Network(nn.Module):
    """`forward(windows[B, C, T], trusted[B, C])` gives `[B, classes + 1 + C]`.

    Windows are normalized, and a masked channel is all zeros with `trusted` 0. A row of the output
    holds the class logits, one novelty score, and how much each channel drove the answer. With
    a graded shape, each class's severity follows, as a share of its worst, or negative if it cannot
    be told. `forward` becomes an ONNX graph and a CUDA graph, so it may not branch on values or on
    the batch size.
    """

    def __init__(self, shape: Shape, **options: int | float | str | tuple[int, ...]) -> None:
        super().__init__()
        self.shape = shape
        self.options: Options = options
        """The keyword arguments that build this network again."""


class Classifier(Network):
    """A network that only names the class: it gives zeros for novelty and for the channels."""

    head: nn.Module
    """From the features that `embed` gives to the class logits."""

    def embed(self, windows: Tensor, trusted: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, windows: Tensor, trusted: Tensor) -> Tensor:
        logits = self.head(self.embed(windows, trusted))
        return functional.pad(logits, (0, 1 + self.shape.channels))
