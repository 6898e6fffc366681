"""Where and in what batches the models run."""

from typing import Annotated, Literal

from msgspec import Meta

from keelwatch.config.base import Section

type Device = Literal["auto", "cpu", "cuda"]


class InferenceSettings(Section, frozen=True):
    """The `inference:` section."""

    device: Device = "auto"
    max_batch: Annotated[int, Meta(ge=1, le=4096)] = 32
    max_wait: Annotated[float, Meta(ge=0, le=60)] = 0.002
    """Seconds that a window waits for those of other monitors with the same model."""
    max_pending: Annotated[int, Meta(ge=1, le=1 << 20)] = 4096
    """Windows queued for one model, beyond which new ones are shed."""
    timeout: Annotated[float, Meta(gt=0, le=3600)] = 5.0
    """Seconds after which a model that has not answered a batch counts as hung."""
