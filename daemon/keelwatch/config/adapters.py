"""The `adapters:` section: which buses to listen to."""

from typing import Annotated, ClassVar, Literal

from msgspec import Meta
from msgspec.structs import asdict

from keelwatch.config.address import Address
from keelwatch.config.base import Name, Positive, Section
from keelwatch.config.links import MqttServer, SignalKServer

type Names = Annotated[tuple[Name, ...], Meta(min_length=1, max_length=1024)]
type NumberType = Literal[
    "int16", "uint16", "int32", "uint32", "int64", "uint64", "float32", "float64"
]


class Port(Section, frozen=True, kw_only=True):
    schemes: ClassVar[tuple[str, ...]] = ("serial", "tcp", "tcpin", "udp")
    url: str

    def __post_init__(self) -> None:
        Address.parse(self.url, self.schemes)

    @property
    def address(self) -> Address:
        return Address.parse(self.url, self.schemes)


class MavlinkSource(Port, frozen=True, kw_only=True):
    system: Annotated[int, Meta(ge=1, le=254)] | None = None
    """The vehicle, where the link carries several."""
    request: dict[Name, Annotated[float, Meta(ge=0.01, le=1000)]] = {}
    """Messages to ask the autopilot for, with their rates. Without any, nothing is sent."""


class Nmea0183Source(Port, frozen=True, kw_only=True):
    pass


class Nmea2000Source(Port, frozen=True, kw_only=True):
    schemes = ("can", *Port.schemes)
    gateway: Literal["text", "ngt1"] = "text"
    """Actisense's NGT-1 speaks a binary protocol. Any form of text is recognized."""


class Register(Section, frozen=True):
    address: Annotated[int, Meta(ge=0, le=65535)]
    """As on the wire, counted from 0: what a manual calls 40001 is holding register 0."""
    table: Literal["holding", "input", "coil", "discrete"] = "holding"
    type: NumberType = "uint16"
    words: Literal["big", "little"] = "big"
    """The order of a number's 16-bit words."""
    bit: Annotated[int, Meta(ge=0, le=15)] | None = None
    device: Annotated[int, Meta(ge=0, le=255)] | None = None

    def __post_init__(self) -> None:
        if self.is_switch and (self.type != "uint16" or self.bit is not None):
            raise ValueError(f"a {self.table} is one bit, so it takes no `type` or `bit`")
        if self.bit is not None and self.type != "uint16":
            raise ValueError("`bit` is of one register, so it takes no `type`")
        if self.address + self.size > 65536:
            raise ValueError(f"a {self.type} at {self.address} runs past the last register")

    @property
    def is_switch(self) -> bool:
        return self.table in ("coil", "discrete")

    @property
    def size(self) -> int:
        return int(self.type[-2:]) // 16


class ModbusSource(Port, frozen=True, kw_only=True):
    schemes = ("tcp", "serial")
    registers: Annotated[dict[Name, Register], Meta(min_length=1, max_length=1024)]
    device: Annotated[int, Meta(ge=0, le=255)] = 1
    rate: Annotated[float, Meta(ge=1e-3, le=100)] = 1.0
    """Polls a second."""
    timeout: Annotated[float, Meta(gt=0, le=10)] = 1.0
    rtu: bool = False
    """Serial framing over TCP, as through a transparent gateway."""


class MqttSource(MqttServer, frozen=True, kw_only=True):
    topics: Names = ("#",)

    def __post_init__(self) -> None:
        super().__post_init__()
        for topic in self.topics:
            *levels, last = topic.split("/")
            plain = (level for level in (*levels, last) if level not in ("+", "#"))
            if "#" in levels or any("+" in level or "#" in level for level in plain):
                raise ValueError(f"in `{topic}`, + must be a whole level and # the whole last one")


class SignalKSource(SignalKServer, frozen=True, kw_only=True):
    paths: Names = ("*",)


class RawSource(Port, frozen=True, kw_only=True):
    schemes = ("pipe",)
    channels: Names
    """In the order in which they are interleaved."""
    type: Literal["int16", "int24", "int32", "uint16", "float32", "float64"]
    """Little-endian."""
    rate: Annotated[float, Meta(ge=1, le=1e7)]

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(set(self.channels)) < len(self.channels):
            raise ValueError("`channels` names one twice")


class Adapter(Section, frozen=True):
    """One process, which listens to one of these."""

    mavlink: MavlinkSource | None = None
    nmea0183: Nmea0183Source | None = None
    nmea2000: Nmea2000Source | None = None
    modbus: ModbusSource | None = None
    mqtt: MqttSource | None = None
    signalk: SignalKSource | None = None
    raw: RawSource | None = None
    reopen_after: Positive = 10.0
    """Seconds without a whole message after which the connection is taken to be dead."""

    def __post_init__(self) -> None:
        protocols = [name for name in self.__struct_fields__ if name != "reopen_after"]
        if sum(getattr(self, name) is not None for name in protocols) != 1:
            raise ValueError(f"give exactly one of {', '.join(protocols)}")

    @property
    def protocol(self) -> str:
        return next(name for name, each in asdict(self).items() if isinstance(each, Section))

    @property
    def source(self) -> Port | MqttSource | SignalKSource:
        source: Port | MqttSource | SignalKSource = getattr(self, self.protocol)
        return source
