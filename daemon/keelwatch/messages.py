"""Everything that enters or leaves the engine. All of it is frozen; time is integer nanoseconds."""

from typing import Final, Literal

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

SECOND: Final = 1_000_000_000
UNKNOWN: Final = "unknown"
CANNOT_ASSESS: Final = "cannot_assess"

type Floats = NDArray[np.floating]
type Ints = NDArray[np.integer]
type Bools = NDArray[np.bool_]

type Kind = Literal["fault", "unknown", "sensor", "system"]
type Priority = Literal["low", "medium", "high", "critical"]
type MonitorState = Literal["waiting", "standby", "blind", "degraded", "watching"]
type AlarmState = Literal[
    "normal", "unacknowledged", "acknowledged", "returned", "latched", "shelved", "suppressed"
]
type SensorFlags = dict[str, list[str]]
"""The reasons against each channel that has any."""

PRIORITIES: Final[tuple[Priority, ...]] = ("low", "medium", "high", "critical")


def nanoseconds(seconds: float) -> int:
    return round(seconds * SECOND)


def is_healthy(label: str) -> bool:
    return label.casefold() == "normal"


# Inputs


class Block(Struct, frozen=True, kw_only=True, eq=False):
    """One or more rows of samples from one source."""

    source: str
    channels: tuple[str, ...]
    times: NDArray[np.int64]
    """One for each row, on a monotonic clock. The engine needs all sources on the same one."""
    values: Floats
    """Rows by channels. NaN means unavailable."""
    units: tuple[str, ...] = ()
    """One for each channel, or none at all. An empty string is an unknown unit."""
    run: str = ""
    """Changes when the source starts afresh."""
    utc: int | None = None
    """The Unix time at which the clock of `times` read zero."""
    arrival: int | None = None
    """When the service received it, on the clock of the ticks. A log has no arrivals."""


def concatenated(parts: list[Block]) -> Block:
    """Blocks of the same channels as one, which takes its other fields from the last."""
    if len(parts) == 1:
        return parts[0]
    times = np.concatenate([each.times for each in parts])
    return replace(parts[-1], times=times, values=np.concatenate([each.values for each in parts]))


class Tick(Struct, frozen=True):
    """The passing of real time. It decides silence and nothing about the samples."""

    time: int
    utc: int | None = None
    """The Unix time at this tick."""


class Command(Struct, frozen=True, kw_only=True):
    """What an operator asks of an alarm."""

    action: Literal["ack", "shelve", "unshelve"]
    id: str
    seconds: float = 0.0
    """How long to shelve for."""
    by: str = ""


class Scores(Struct, frozen=True, kw_only=True, eq=False):
    """The answer to one `Windows`. Each monitor's answers come in the order of its windows."""

    monitor: str
    serial: int
    values: Floats | None
    """A row for each window (see `ModelSpec.split`), or None if they were shed or failed."""
    failure: str = ""


class Evidence(Struct, frozen=True, kw_only=True):
    """One measurement behind an alarm, beside the range that is usual for it."""

    channel: str
    quantity: str
    observed: float
    usual: tuple[float | None, float | None]
    unit: str = ""


class Finding(Struct, frozen=True, kw_only=True):
    """Word that a condition began, changed or ended. The lifecycle turns findings into alarms."""

    id: str
    """Names the condition, and is the same each time that it occurs."""
    active: bool
    kind: Kind
    label: str
    message: str = ""
    monitor: str | None = None
    channel: str | None = None
    priority: Priority = "medium"
    action: str = ""
    confidence: float | None = None
    sensor_flags: SensorFlags = {}
    evidence: tuple[Evidence, ...] = ()
    without: tuple[str, ...] = ()
    """Channels that the diagnosis did without."""
    suspects: tuple[str, ...] = ()
    """Channels for which either the sensor or the machine could be the cause."""
    severity: float | None = None
    escalates_at: float | None = None
    """The severity at which the alarm goes up one priority and sounds again."""


# Outputs


class Windows(Struct, frozen=True, kw_only=True, eq=False):
    """Consecutive windows of one monitor, ready for its model."""

    monitor: str
    serial: int
    values: NDArray[np.float32]
    """Windows by channels by rows, normalized. A masked channel is all zeros."""
    trusted: NDArray[np.float32]
    """Windows by channels: 1, or 0 where the channel is masked."""


class Verdict(Struct, frozen=True, kw_only=True, tag="verdict"):
    """What one monitor believes after one window."""

    monitor: str
    elapsed: float
    utc: str | None
    label: str
    confidence: float
    sensor_flags: SensorFlags
    qartod: dict[str, int] = {}
    """The QARTOD flag of each channel in `sensor_flags`. The others are 1, good."""
    without: tuple[str, ...] = ()
    probabilities: dict[str, float] = {}
    novelty: float | None = None
    """How unfamiliar the window is: 1 is the threshold for `unknown`."""
    reason: str = ""
    """Why the label is `cannot_assess`."""
    severity: float | None = None
    """Of the fault in `label`, in the units of the training data, if the model learned it."""


class Alarm(Finding, frozen=True, kw_only=True, tag="alarm"):
    """One change in the life of an alarm, with the finding behind it."""

    seq: int
    change: str
    elapsed: float
    utc: str | None
    state: AlarmState = "unacknowledged"
    """Where the change left the alarm."""
    sound: bool = False
    """Whether this change should call the operator."""
    flood: bool = False
    """Whether it came during a flood, in which only high and critical alarms sound."""
    by: str = ""
    """Who acknowledged or shelved it, or the id of the cause that suppressed it."""
    shelved_for: float | None = None
    """Seconds left on the shelf."""
    epoch: str = ""
    """Names the live service's journal. `seq` starts again at 1 in a new one."""
    durable: bool = True
    """False if the service had to publish it before its journal could be written."""


type Event = Verdict | Alarm
