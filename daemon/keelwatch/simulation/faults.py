"""What can go wrong on a simulated dive, and when."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

from keelwatch.errors import KeelwatchError
from keelwatch.simulation.sensors import CHANNELS

type FaultKind = Literal["damaged_propeller", "weak_thruster", "fouled_thruster", "added_weight"]
FAULT_KINDS: tuple[FaultKind, ...] = get_args(FaultKind.__value__)


@dataclass(frozen=True)
class Fault:
    """A fault of the machine from `start` to `end`, in seconds. Thruster faults are to port."""

    kind: FaultKind
    start: float = 0.0
    end: float = math.inf
    severity: float = 0.7

    def __post_init__(self) -> None:
        if self.kind not in FAULT_KINDS:
            raise KeelwatchError(f"no fault `{self.kind}`; use {', '.join(FAULT_KINDS)}")
        if not 0 <= self.severity <= 1:
            raise KeelwatchError(f"a severity runs from 0 to 1, not {self.severity}")


@dataclass(frozen=True)
class Dropout:
    """A channel that reports NaN from `start` to `end`. The autopilot flies on unaffected."""

    channel: str
    start: float = 0.0
    end: float = math.inf

    def __post_init__(self) -> None:
        if self.channel not in CHANNELS:
            raise KeelwatchError(f"no channel `{self.channel}`; use {', '.join(CHANNELS)}")
