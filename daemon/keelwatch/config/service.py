"""Settings of the live service."""

import ipaddress
from typing import Annotated

from msgspec import Meta, field

from keelwatch.config.base import Name, Positive, Section


class RecordingSettings(Section, frozen=True):
    enabled: bool = True
    quota_mb: Annotated[float, Meta(ge=1, le=1e9)] = 1000.0
    min_free_mb: Annotated[float, Meta(ge=0, le=1e12)] = 200.0
    """Recording stops, and says so, before it leaves the disk with less than this."""


class HostLimits(Section, frozen=True):
    """Where the host's condition becomes an alarm, once it has lasted."""

    max_memory: Annotated[float, Meta(gt=0, le=100)] = 97.0
    """Percent in use."""
    max_temperature: Positive = 95.0
    """Degrees Celsius, at the hottest sensor."""
    max_lag: Positive = 5.0
    """Seconds by which the service may fall behind live sources before it sheds windows."""


class Groups(Section, frozen=True):
    """Unix groups that get a right on the local sockets, in place of the service's own group."""

    command: Name | None = None
    publish: Name | None = None


class Listen(Section, frozen=True):
    """TCP, beside the local sockets. Keys are files made by `keelwatch keygen`."""

    host: str = "127.0.0.1"
    port: Annotated[int, Meta(ge=1, le=65531)] = 7410
    """The first of five."""
    key: str | None = None
    """The service's `.key_secret` file."""
    read: tuple[str, ...] = ()
    """The `.key` files of the clients with each right."""
    command: tuple[str, ...] = ()
    publish: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        try:
            loopback = ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            raise ValueError("`host` must be an IP address of this computer, or 0.0.0.0") from None
        allowed = bool(self.read or self.command or self.publish)
        if (allowed or self.key or not loopback) and not (allowed and self.key):
            raise ValueError(
                "beyond loopback, or with any key, CURVE needs both `key` and the allowed keys "
                "under `read`, `command` or `publish`; `keelwatch keygen` makes them"
            )


class ServiceSettings(Section, frozen=True):
    """The `service:` section."""

    recording: RecordingSettings = field(default_factory=RecordingSettings)
    host: HostLimits = field(default_factory=HostLimits)
    groups: Groups = field(default_factory=Groups)
    listen: Listen | None = None
