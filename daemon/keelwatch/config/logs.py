"""How recorded logs are read."""

from typing import Literal

from keelwatch.config.base import Name, Section

type TimeUnit = Literal["s", "ms", "us", "ns", "min", "h", "d", "hhmmss"]


class LogSettings(Section, frozen=True):
    """The `logs:` section."""

    time: Name | None = None
    """The time column, where it cannot be recognized by its name."""
    time_unit: TimeUnit | None = None
    """What a numeric time column counts, where neither its heading nor its values tell."""
