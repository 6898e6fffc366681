"""What a check is: a measure, a limit learned from its values in training, and a flag."""

from collections.abc import Callable
from typing import NamedTuple

from keelwatch.config.pipeline import ChannelKind
from keelwatch.messages import Floats
from keelwatch.stages.flags import Flag

SENSORS: tuple[ChannelKind, ...] = ("measured", "vibration", "angle")
SMOOTH: tuple[ChannelKind, ...] = ("measured", "angle")


class Seen(NamedTuple):
    """The extremes of a measure in training, for each channel."""

    least: Floats
    most: Floats
    interval: Floats
    """Seconds between the channel's samples."""


class Check[Subject](NamedTuple):
    """Raises `flag` wherever `measure` is above the channel's limit."""

    flag: Flag
    measure: Callable[[Subject], Floats]
    learn: Callable[[Seen], Floats] | None = None
    kinds: tuple[ChannelKind, ...] = SENSORS
    """The kinds of channel for which a limit is learned."""
