"""What the service says to its subscribers, and what they may ask of it."""

from typing import Annotated, Final, Literal

from msgspec import Meta, Struct

from keelwatch.messages import Alarm, MonitorState, Priority, Verdict
from keelwatch.traces import Traces
from keelwatch.transport.wire import VERSION, Decoder

MAX_REQUEST: Final = 4096
HEARTBEAT_PERIOD: Final = 1.0

type _Text = Annotated[str, Meta(max_length=512)]


class Message(Struct, frozen=True, kw_only=True):
    version: int = VERSION


class Heartbeat(Message, frozen=True, kw_only=True, tag="heartbeat"):
    """Sent each second, so that a listener can tell a healthy vehicle from a blind monitor."""

    epoch: str
    seq: int
    """Of the latest alarm."""
    monitors: dict[str, MonitorState]
    worst: Priority | None
    """Among the active alarms that are neither shelved nor suppressed."""
    flood: bool
    durable: bool
    uptime: float
    devices: dict[str, str]
    """Where each monitor's model runs."""
    health: dict[str, float]
    """The host's and the service's own channels."""


class Notice(Struct, frozen=True, tag="notice"):
    """What a subscriber notices by itself. It never travels on a socket."""

    kind: Literal["silent", "alive", "missed", "epoch"]
    message: str


# Requests


class Snapshot(Message, frozen=True, kw_only=True, tag="snapshot"):
    """Asks for a `Status`."""


class Since(Message, frozen=True, kw_only=True, tag="since"):
    """Asks for a `Page` of the alarms after `seq`, as numbered in `epoch`."""

    seq: Annotated[int, Meta(ge=0, le=1 << 62)]
    epoch: _Text = ""


class Look(Message, frozen=True, kw_only=True, tag="look"):
    """Asks for the `Sights` after those with this `run` and `serial`."""

    run: _Text = ""
    serial: Annotated[int, Meta(ge=0, le=1 << 62)] = 0


class Acknowledge(Message, frozen=True, kw_only=True, tag="ack"):
    id: _Text
    by: _Text = ""


class Shelve(Message, frozen=True, kw_only=True, tag="shelve"):
    id: _Text
    seconds: float
    by: _Text = ""


class Unshelve(Message, frozen=True, kw_only=True, tag="unshelve"):
    id: _Text
    by: _Text = ""


# Replies


class SourceStatus(Struct, frozen=True, kw_only=True):
    blocks: int
    rows: int
    duplicates: int
    lost: int
    """Blocks that the adapter had to drop."""
    quiet_for: float


class Status(Heartbeat, frozen=True, kw_only=True, tag="status"):
    pipeline: str
    seq_at_start: int
    alarms: list[Alarm]
    """The latest change of each alarm that is not in the state `normal`, in order."""
    sources: dict[str, SourceStatus]
    bad_frames: int
    last_bad_frame: str
    late_rows: dict[str, int]
    shed_windows: int


class Page(Message, frozen=True, kw_only=True, tag="page"):
    epoch: str
    after: int
    """Where the page starts. It is before the `seq` asked for if the epoch has changed."""
    latest: int
    alarms: list[Alarm]


class Sights(Message, frozen=True, kw_only=True, tag="sights"):
    """The service gathers traces from the first `Look`, until none has come for a few seconds."""

    run: str
    """Changes each time that the gathering starts."""
    serial: int
    traces: list[Traces]


class Done(Message, frozen=True, kw_only=True, tag="done"):
    alarms: list[Alarm]


class Refused(Message, frozen=True, kw_only=True, tag="refused"):
    reason: str


type Request = Snapshot | Since | Look | Acknowledge | Shelve | Unshelve
type Reply = Status | Page | Sights | Done | Refused
type Broadcast = Alarm | Verdict | Heartbeat

decode_request = Decoder[Request](Request)
decode_reply = Decoder[Reply](Reply)
decode_broadcast = Decoder[Broadcast](Broadcast)


def topic(message: Broadcast) -> bytes:
    match message:
        case Alarm():
            return f"alarm.{message.kind}.{message.id}".encode()
        case Verdict():
            return f"verdict.{message.monitor}".encode()
        case Heartbeat():
            return b"heartbeat"
