"""What plots need and verdicts lack: the samples, where they were flagged, and each one's trust.

Times are seconds of stream time, like an event's `elapsed`. Arrays are little-endian float64.
"""

from msgspec import Struct


class Marks(Struct, frozen=True):
    """The stretches of one sensor that have one reason against them."""

    words: str
    qartod: int
    spans: bytes
    """A start and an end for each."""


class Sensor(Struct, frozen=True, kw_only=True):
    """One channel of one vehicle, as of the latest step of each monitor that checks it."""

    channel: str
    monitors: list[str]
    unit: str
    kind: str
    usual: tuple[float, float] | None
    """Its level in healthy running, if a model knows it."""
    max_gap: float
    """The longest gap that is filled."""
    patience: float
    """How long it may take between two samples, or between two steps."""
    judged: float | None = None
    trusted: bool = True
    reasons: list[str] = []


class Samples(Struct, frozen=True):
    """As they came, before any check. Those that were unavailable are left out."""

    times: bytes
    values: bytes


class Traces(Struct, frozen=True, kw_only=True):
    """What is new since the `Traces` before. A sensor's name is as in the id of its alarm."""

    now: float
    utc: str | None
    sensors: dict[str, Sensor]
    hops: dict[str, float]
    """For each monitor with a model, the time from one verdict to the next."""
    samples: dict[str, Samples]
    marks: dict[str, list[Marks]]
