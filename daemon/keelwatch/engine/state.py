"""All that the engine remembers, and its form in a snapshot."""

from typing import Any, Final

import msgspec
import numpy as np
from msgspec import Struct, field

from keelwatch.engine.clock import StreamClock
from keelwatch.engine.monitor import Batch, MonitorMemory
from keelwatch.engine.silence import Silence
from keelwatch.errors import KeelwatchError
from keelwatch.stages.lifecycle import LifecycleState

VERSION: Final = 1


class _Versioned(Struct):
    version: int = VERSION


class EngineState(_Versioned):
    alarms: LifecycleState = field(default_factory=LifecycleState)
    clock: StreamClock = field(default_factory=StreamClock)
    silence: Silence = field(default_factory=Silence)
    monitors: dict[str, MonitorMemory] = {}
    rounds: list[list[Batch]] = []
    """For each block that still waits for scores, the steps that it completed."""


def encode(state: EngineState) -> bytes:
    return msgspec.msgpack.encode(state, enc_hook=_pack)


def decode(snapshot: bytes) -> EngineState:
    if (version := msgspec.msgpack.decode(snapshot, type=_Versioned).version) > VERSION:
        raise KeelwatchError(f"the engine's snapshot has version {version}; upgrade Keelwatch")
    return msgspec.msgpack.decode(snapshot, type=EngineState, dec_hook=_unpack)


def _pack(array: np.ndarray) -> tuple[str, tuple[int, ...], bytes]:
    return array.dtype.str, array.shape, array.tobytes()


def _unpack(_: type, packed: Any) -> np.ndarray:
    dtype, shape, data = packed
    return np.frombuffer(data, dtype).reshape(shape).copy()
