"""A block of samples on the wire, and the service's answer to it."""

from typing import Annotated, Final, Literal

import numpy as np
from msgspec import Meta, Struct

from keelwatch.messages import Block, Ints
from keelwatch.transport.wire import VERSION, BadFrame, Decoder

MAX_FRAME: Final = 1 << 20
MAX_ROWS: Final = 65_536
MAX_CHANNELS: Final = 1024
MAX_TIME: Final = 1 << 62
"""146 years of nanoseconds, which leaves room in an int64 for any offset."""

type _Name = Annotated[str, Meta(min_length=1, max_length=128)]
type _Text = Annotated[str, Meta(max_length=128)]
type _Count = Annotated[int, Meta(ge=0, le=MAX_TIME)]
type _Time = Annotated[int, Meta(ge=-MAX_TIME, le=MAX_TIME)]


class Frame(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """One ZeroMQ frame: a msgpack map, in which the samples are one binary field."""

    version: int
    source: _Name
    run: _Name
    """New each time that the adapter starts. `seq` counts a run's blocks from 0."""
    seq: _Count
    oldest: _Count | None = None
    """The first block that the adapter could still resend. By default, this one."""
    dropped: _Count | None = None
    """How many blocks of this run the adapter has had to discard."""
    urgent: bool = False
    """The adapter is waiting for the acknowledgement."""
    clock: _Text = ""
    """Sources that name the same clock keep their times relative to each other."""
    sent: _Time | None = None
    """What that clock read as the frame left. A log has none."""
    utc: _Time | None = None
    """The Unix time at which that clock read zero."""
    channels: Annotated[tuple[_Name, ...], Meta(min_length=1, max_length=MAX_CHANNELS)]
    units: Annotated[tuple[_Text, ...], Meta(max_length=MAX_CHANNELS)] = ()
    shape: tuple[Annotated[int, Meta(ge=1, le=MAX_ROWS)], int]
    dtype: Literal["<f4", "<f8"]
    start: _Time | None = None
    period: Annotated[float, Meta(gt=0, le=MAX_TIME // MAX_ROWS)] | None = None
    times: bytes = b""
    """A little-endian int64 for each row, in place of `start` and `period`."""
    values: bytes


class Ack(Struct, frozen=True, kw_only=True):
    version: int = VERSION
    run: str = ""
    next: int = 0
    """Every block before this one is safe with the service."""
    resend: int | None = None
    """A block that was skipped. The adapter goes back to it."""
    error: str = ""
    """Why a frame was refused."""


decode_frame = Decoder[Frame](Frame)
decode_ack = Decoder[Ack](Ack)


def pack(block: Block, *, run: str, seq: int, clock: str = "") -> Frame:
    dtype: Literal["<f4", "<f8"] = "<f4" if block.values.dtype == np.float32 else "<f8"
    steps = block.times[1:] - block.times[:-1]
    even = len(steps) > 1 and 0 < steps[0] < MAX_TIME // MAX_ROWS and (steps == steps[0]).all()
    even = even and int(steps[0]) * len(steps) < 1 << 53  # So that a float holds each time exactly.
    return Frame(
        version=VERSION,
        source=block.source,
        run=run,
        seq=seq,
        clock=clock,
        utc=block.utc,
        channels=tuple(block.channels),
        units=tuple(block.units),
        shape=(len(block.times), len(block.channels)),
        dtype=dtype,
        start=int(block.times[0]) if even else None,
        period=float(steps[0]) if even else None,
        times=b"" if even else block.times.astype("<i8").tobytes(),
        values=block.values.astype(dtype, copy=False).tobytes(),
    )


def unpack(frame: Frame) -> Block:
    """The block in a frame, once its fields are known to agree with each other."""
    rows, columns = frame.shape
    if columns != len(frame.channels) or len(frame.units) not in (0, columns):
        raise BadFrame(
            f"`shape` has {columns} columns, with {len(frame.channels)} `channels` "
            f"and {len(frame.units)} `units`"
        )
    if len(set(frame.channels)) < columns:
        raise BadFrame("`channels` names one channel twice")
    if len(frame.values) != (size := rows * columns * np.dtype(frame.dtype).itemsize):
        raise BadFrame(f"`values` has {len(frame.values)} bytes where `shape` needs {size}")
    if frame.oldest is not None and frame.oldest > frame.seq:
        raise BadFrame("`oldest` is after `seq`")
    return Block(
        source=frame.source,
        run=frame.run,
        channels=frame.channels,
        units=frame.units,
        times=_times(frame),
        values=np.frombuffer(frame.values, frame.dtype).reshape(rows, columns),
        utc=frame.utc,
    )


def extent(times: Ints) -> tuple[int, int]:
    """The earliest and the latest. Many adapters send row by row, which is worth a short cut."""
    return (times.item(), times.item()) if len(times) == 1 else (int(times.min()), int(times.max()))


def _times(frame: Frame) -> np.ndarray[tuple[int, ...], np.dtype[np.int64]]:
    rows = frame.shape[0]
    if frame.start is not None and frame.period is not None and not frame.times:
        times = frame.start + np.rint(np.arange(rows) * frame.period).astype(np.int64)
    elif len(frame.times) == 8 * rows:
        times = np.frombuffer(frame.times, "<i8")
    else:
        raise BadFrame(f"give either `start` and `period`, or {8 * rows} bytes of `times`")
    if max(map(abs, extent(times))) > MAX_TIME:
        raise BadFrame("`times` must be nanoseconds within 146 years of zero")
    return times
