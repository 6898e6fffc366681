"""The `outlets:` section: where alarms go, beyond the service's own sockets."""

import ipaddress
import re
from typing import Annotated
from urllib.parse import urlsplit

from msgspec import Meta
from msgspec.structs import asdict

from keelwatch.config.address import Address
from keelwatch.config.base import Name, Section
from keelwatch.config.links import MqttServer, SignalKServer, check_secret_file, check_url

type Period = Annotated[float, Meta(ge=1, le=86_400)]


class SignalKOutlet(SignalKServer, frozen=True, kw_only=True):
    path: Name | None = None
    """Under `notifications.`. Default: `keelwatch.` and the pipeline's name."""
    acknowledge: bool = True
    """Whether an acknowledgement made on the server counts here."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.path and not re.fullmatch(r"[\w-]+(\.[\w-]+)*", self.path, re.ASCII):
            raise ValueError("`path` must be words with dots between, like keelwatch.engine")


class MqttOutlet(MqttServer, frozen=True, kw_only=True):
    topic: Name | None = None
    """What begins each topic. Default: `keelwatch/` and the pipeline's name."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.topic and (re.search(r"[#+]|^\$|/$", self.topic) or not self.topic.isprintable()):
            raise ValueError("`topic` must be words with / between, and no # or +")


class Nmea0183Outlet(Section, frozen=True):
    url: str
    talker: str = "U0"
    manufacturer: str = "KWT"
    """With the number, it names an alert on the bridge. This one is not registered with NMEA."""
    acknowledge: bool = True

    def __post_init__(self) -> None:
        Address.parse(self.url)
        if not re.fullmatch(r"[A-OQ-Z][A-Z0-9]", self.talker):
            raise ValueError("`talker` must be two capitals or digits, like U0 or ER, and not P")
        if not re.fullmatch(r"[A-Z]{3}", self.manufacturer):
            raise ValueError("`manufacturer` must be three capital letters")


class MavlinkOutlet(Section, frozen=True):
    url: str
    system: int = 1
    """The vehicle's own."""
    component: Annotated[int, Meta(ge=1, le=255)] = 25
    repeat: Period = 30.0
    """Seconds after which an alarm that nobody has acknowledged is said again."""

    def __post_init__(self) -> None:
        Address.parse(self.url)
        if not 1 <= self.system <= 254 or self.component in (1, 190):
            raise ValueError(
                "`system` must be 1 to 254, and `component` neither 1 nor 190: "
                "posing as a ground station or the autopilot would hide a lost link"
            )


class WebhookOutlet(Section, frozen=True):
    url: str | None = None
    url_file: str | None = None
    """Holds the URL, where that is itself a secret."""
    token_file: str | None = None
    ca_file: str | None = None
    every: Period = 60.0
    """Seconds between reports of the status."""

    def __post_init__(self) -> None:
        if (self.url is None) == (self.url_file is None):
            raise ValueError("give either `url` or `url_file`")
        check_secret_file("url_file", self.url_file)
        check_secret_file("token_file", self.token_file)
        if self.url is not None:
            check_url(self.url, ("https", "http"), "url_file")
            if any(map(_looks_like_a_key, urlsplit(self.url).path.split("/"))):
                raise ValueError("`url` seems to hold a key; put all of it in a `url_file`")


class PrometheusOutlet(Section, frozen=True):
    host: str = "127.0.0.1"
    port: Annotated[int, Meta(ge=1, le=65535)] = 7420

    def __post_init__(self) -> None:
        try:
            ipaddress.ip_address(self.host)
        except ValueError:
            raise ValueError("`host` must be an IP address of this computer, or 0.0.0.0") from None


class SummaryOutlet(Section, frozen=True):
    url: str | None = None
    file: str | None = None
    size: Annotated[int, Meta(ge=13, le=32)] = 32
    """The most bytes in one."""
    hex: bool = False
    """Write it as a line of text, which is twice as long."""
    every: Period = 600.0
    spacing: Annotated[float, Meta(ge=0, le=86_400)] = 30.0
    """The fewest seconds between two, unless things have got worse."""

    def __post_init__(self) -> None:
        if (self.url is None) == (self.file is None):
            raise ValueError("give either `url` or `file`")
        if self.url is not None:
            Address.parse(self.url)
        elif not re.fullmatch(r"/[^\0]*[^\0/.]", self.file or ""):
            raise ValueError("`file` must be the full path of a file")


class OutletSettings(Section, frozen=True):
    """One of these. Each is served by the module of the same name in `outlets`."""

    signalk: SignalKOutlet | None = None
    nmea0183: Nmea0183Outlet | None = None
    mavlink: MavlinkOutlet | None = None
    mqtt: MqttOutlet | None = None
    webhook: WebhookOutlet | None = None
    prometheus: PrometheusOutlet | None = None
    summary: SummaryOutlet | None = None

    def __post_init__(self) -> None:
        if sum(each is not None for each in asdict(self).values()) != 1:
            kinds = ", ".join(self.__struct_fields__)
            raise ValueError(f"give one of {kinds}; for its defaults, write it like `mqtt: {{}}`")

    @property
    def chosen(self) -> tuple[str, Section]:
        """Its kind, and the settings of that kind."""
        return next((kind, each) for kind, each in asdict(self).items() if each is not None)


def _looks_like_a_key(word: str) -> bool:
    """As many services put in a hook's path: long, and not what a person would call a thing."""
    scrambled = re.findall(r"[a-z][A-Z]|[A-Za-z]\d|\d[A-Za-z]", word)
    return len(word) >= 16 and len(scrambled) >= 4
