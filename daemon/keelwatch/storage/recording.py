"""The black box's format: segments of checksummed zstd frames, each holding msgpack.

The first frame of a segment is its `Header`. Each later one is a list of records.
"""

from collections.abc import Iterator
from compression import zstd
from pathlib import Path
from typing import Any, BinaryIO, Final, Literal

import msgspec
import numpy as np
from msgspec import Struct

from keelwatch.errors import KeelwatchError
from keelwatch.messages import Block, Command, Finding, Floats, Scores, Tick

VERSION: Final = 1
SUFFIX: Final = ".kwr"
FOLDER: Final = "recordings"
MAX_FRAME: Final = 256 << 20

type Input = Block | Tick | Command | Scores | Finding


class Header(Struct, frozen=True, kw_only=True):
    """All that is needed to replay a segment with no other file."""

    format: Literal["keelwatch recording"] = "keelwatch recording"
    version: int = VERSION
    pipeline: dict[str, Any]
    models: dict[str, dict[str, Any]]
    """The specification of each monitor's model."""
    bundles: dict[str, str]
    """The digest of each monitor's bundle, which names its copy in `bundles/`."""
    snapshot: bytes
    """The engine's state before the first record."""
    run: str
    """Changes each time that the service starts."""
    boot: str
    epoch: str
    seq: int
    """Of the latest alarm before this segment."""
    utc: int
    """The Unix time at which the segment began, by a clock that may be wrong."""


class Health(Struct, frozen=True, tag="health"):
    """The host's condition. Like the other notes, it is for people, not for the engine."""

    time: int
    values: dict[str, float]


class Placement(Struct, frozen=True, tag="placement"):
    """What was added to a source's own times, from here on, to put them on the shared clock."""

    source: str
    run: str
    offset: int


class Gap(Struct, frozen=True, tag="gap"):
    """Blocks that a source had to drop before its next one."""

    source: str
    blocks: int


type Note = Health | Placement | Gap
type Record = Input | Note


class _Array(Struct, array_like=True):
    dtype: Literal["<f4", "<f8"]
    shape: tuple[int, int]
    data: bytes


class _Block(Struct, tag="block"):
    source: str
    run: str
    channels: tuple[str, ...]
    units: tuple[str, ...]
    steps: bytes
    """The first time and then the differences, which compress to almost nothing."""
    values: _Array
    utc: int | None
    arrival: int | None


class _Scores(Struct, tag="scores"):
    monitor: str
    serial: int
    values: _Array | None
    failure: str


class _Tick(Struct, tag="tick"):
    tick: Tick


class _Command(Struct, tag="command"):
    command: Command


class _Finding(Struct, tag="finding"):
    finding: Finding


class _Version(Struct):
    format: Literal["keelwatch recording"]
    version: int


type _Stored = _Block | _Scores | _Tick | _Command | _Finding | Note

_records = msgspec.msgpack.Decoder(list[_Stored])


def frame(content: Header | list[Record]) -> bytes:
    stored = content if isinstance(content, Header) else [_store(each) for each in content]
    options: dict[int, int] = {zstd.CompressionParameter.checksum_flag: 1}
    return zstd.compress(msgspec.msgpack.encode(stored), options=options)


def is_recording(path: Path) -> bool:
    return path.suffix == SUFFIX or (path.is_dir() and bool(segments(path)))


def segments(path: Path) -> list[Path]:
    """Those of a state directory or a folder of recordings, in order, or one segment."""
    if not path.is_dir():
        return [path]
    return sorted((path / FOLDER if (path / FOLDER).is_dir() else path).glob(f"*{SUFFIX}"))


class Segment:
    """Reads one segment, up to a torn tail if it has one."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.unread = 0
        """The bytes after the last whole frame, once the records have been read."""

    def header(self) -> Header | None:
        """None if the segment was cut off before its header ended."""
        with self.path.open("rb") as file:
            content = next(self._frames(file), None)
        if content is None:
            return None
        try:
            if (version := msgspec.msgpack.decode(content, type=_Version).version) > VERSION:
                raise KeelwatchError(
                    f"{self.path}: recorded by a newer Keelwatch (format {version}); upgrade"
                )
            return msgspec.msgpack.decode(content, type=Header)
        except msgspec.DecodeError, RecursionError:
            raise KeelwatchError(f"{self.path}: not a Keelwatch recording") from None

    def records(self) -> Iterator[Record]:
        with self.path.open("rb") as file:
            frames = self._frames(file)
            next(frames, None)
            for content in frames:
                try:
                    records = [_restore(stored) for stored in _records.decode(content)]
                except (msgspec.DecodeError, ValueError, RecursionError) as error:
                    raise KeelwatchError(f"{self.path}: a record is not valid: {error}") from None
                yield from records

    def _frames(self, file: BinaryIO) -> Iterator[bytes]:
        while True:
            start = file.tell()
            if (content := _read_frame(file)) is None:
                self.unread = file.seek(0, 2) - start
                return
            yield content


def _read_frame(file: BinaryIO) -> bytes | None:
    decompressor, content = zstd.ZstdDecompressor(), bytearray()
    while not decompressor.eof:
        if not (chunk := file.read(1 << 16)) or len(content) >= MAX_FRAME:
            return None
        try:
            content += decompressor.decompress(chunk, MAX_FRAME - len(content))
        except zstd.ZstdError:
            return None
    file.seek(-len(decompressor.unused_data), 1)
    return bytes(content)


def _store(record: Record) -> _Stored:
    match record:
        case Block():
            steps = record.times.astype("<i8")
            steps[1:] -= record.times[:-1]
            names = (record.source, record.run, record.channels, record.units)
            return _Block(*names, steps.tobytes(), _pack(record.values), record.utc, record.arrival)
        case Scores():
            values = None if record.values is None else _pack(record.values)
            return _Scores(record.monitor, record.serial, values, record.failure)
        case Tick():
            return _Tick(record)
        case Command():
            return _Command(record)
        case Finding():
            return _Finding(record)
    return record


def _restore(stored: _Stored) -> Record:
    match stored:
        case _Block():
            times, values = np.frombuffer(stored.steps, "<i8").cumsum(), _unpack(stored.values)
            return Block(
                source=stored.source,
                run=stored.run,
                channels=stored.channels,
                units=stored.units,
                times=times,
                values=values.reshape(len(times), len(stored.channels)),
                utc=stored.utc,
                arrival=stored.arrival,
            )
        case _Scores():
            return Scores(
                monitor=stored.monitor,
                serial=stored.serial,
                values=None if stored.values is None else _unpack(stored.values),
                failure=stored.failure,
            )
        case _Tick(inner) | _Command(inner) | _Finding(inner):
            return inner
    return stored


def _pack(values: Floats) -> _Array:
    dtype: Literal["<f4", "<f8"] = "<f4" if values.dtype == np.float32 else "<f8"
    return _Array(dtype, (len(values), values.shape[1]), values.astype(dtype).tobytes())


def _unpack(array: _Array) -> Floats:
    return np.frombuffer(array.data, array.dtype).reshape(array.shape)
