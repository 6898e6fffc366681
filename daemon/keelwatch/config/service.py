"""Settings of the live service."""

from keelwatch.config.base import Section


class ServiceSettings(Section, frozen=True):
    """The `service:` section."""
