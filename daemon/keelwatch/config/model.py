"""What training learned, apart from the weights: the model's part of a bundle's manifest."""

from typing import Annotated

from msgspec import Meta

from keelwatch.config.base import Name, Positive, Section
from keelwatch.config.pipeline import ChannelKind
from keelwatch.messages import Floats


class ModelInput(Section, frozen=True):
    """One channel as the model sees it: `(value - center) / scale`."""

    name: Name
    kind: ChannelKind = "measured"
    unit: str = ""
    center: float = 0.0
    scale: Positive = 1.0


class ModelSpec(Section, frozen=True):
    arch: str
    rate: Positive
    window: Annotated[int, Meta(ge=4, le=1 << 20)]
    """In rows, like `hop`."""
    hop: Annotated[int, Meta(ge=1)]
    inputs: Annotated[tuple[ModelInput, ...], Meta(min_length=1)]
    labels: Annotated[tuple[Name, ...], Meta(min_length=1)]
    options: dict[str, int | float | str | tuple[int, ...]] = {}
    """The architecture's own keyword arguments."""

    @property
    def channels(self) -> tuple[str, ...]:
        return tuple(channel.name for channel in self.inputs)

    def split(self, scores: Floats) -> tuple[Floats, Floats, Floats]:
        """A model's output as class logits, novelty, and how much each channel drove them."""
        classes = len(self.labels)
        return scores[:, :classes], scores[:, classes], scores[:, classes + 1 :]
