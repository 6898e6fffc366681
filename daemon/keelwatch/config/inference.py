"""Where and in what batches the models run."""

from typing import Annotated, Literal

from msgspec import Meta

from keelwatch.config.base import Seconds, Section

type Device = Literal["auto", "cpu", "cuda"]


class InferenceSettings(Section, frozen=True):
    """The `inference:` section."""

    device: Device = "auto"
    max_batch: Annotated[int, Meta(ge=1, le=4096)] = 32
    max_wait: Seconds = 0.002
