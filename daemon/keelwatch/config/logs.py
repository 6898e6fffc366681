"""How recorded logs are read."""

from keelwatch.config.base import Name, Section


class LogSettings(Section, frozen=True):
    """The `logs:` section."""

    time: Name | None = None
    """The time column, where it cannot be recognized by its name."""
