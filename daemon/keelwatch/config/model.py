"""What training learned, apart from the weights: the model's part of a bundle's manifest."""

from typing import Annotated

from msgspec import Meta

from keelwatch.config.base import Name, Positive, Section
from keelwatch.config.pipeline import ChannelKind
from keelwatch.messages import Floats


class ModelInput(Section, frozen=True):
    """One channel as the model sees it, `(value - center) / scale`, and what is usual for it."""

    name: Name
    kind: ChannelKind = "measured"
    unit: str = ""
    center: float | None = 0.0
    """None for a heading, whose zero means nothing: each window's own mean is used."""
    scale: Positive = 1.0
    limits: dict[str, float] = {}
    """The limit of each sensor check, by its name."""
    usual: dict[str, tuple[float, float]] = {}
    """The range of each summary, such as `level`, in healthy running."""


class Relations(Section, frozen=True):
    """A joint Gaussian over the level, trend and log noise of every channel, in that order."""

    mean: tuple[float, ...]
    covariance: tuple[tuple[float, ...], ...]
    noise_floor: tuple[float, ...]
    """Added to each channel's noise, so that a still channel has a logarithm."""
    limits: tuple[tuple[float, float], ...]
    """How many deviations each channel's level may depart, and its gain fall, from prediction."""


class SeverityScale(Section, frozen=True):
    """How bad one fault was in training, in the units of the manifest of logs."""

    least: float
    worst: Positive
    growth: Positive
    """How much worse it must get for its alarm to escalate."""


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
    relations: Relations | None = None
    evidence_weight: Positive = 1.0
    """What one window length of new data counts for, as a multiple of a window's logits."""
    dead_zone: Annotated[float, Meta(ge=0)] = 0.0
    """A logit this close to the best is no evidence against its class. While a fault cannot show,
    as in a thruster at rest, a slight bias would otherwise add up to an alarm."""
    novelty_limit: Positive | None = None
    """The novelty score above which a window is `unknown`."""
    trained_on: tuple[str, ...] = ()
    """Fingerprints of the training recordings, by which `evaluate` notices leakage."""
    severities: dict[str, SeverityScale] = {}
    """For each fault whose severity the model tells."""

    @property
    def channels(self) -> tuple[str, ...]:
        return tuple(channel.name for channel in self.inputs)

    @property
    def outputs(self) -> int:
        return len(self.labels) * (2 if self.severities else 1) + 1 + len(self.inputs)

    def split(self, scores: Floats) -> tuple[Floats, Floats, Floats]:
        """A model's output as class logits, novelty, and how much each channel drove them."""
        classes = len(self.labels)
        drivers = scores[:, classes + 1 : classes + 1 + len(self.inputs)]
        return scores[:, :classes], scores[:, classes], drivers

    def grades(self, scores: Floats) -> Floats:
        """Each class's severity as a share of its worst. No columns without `severities`."""
        return scores[:, len(self.labels) + 1 + len(self.inputs) :]
