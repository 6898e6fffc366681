"""PX4's ULog files.

pyulog reads the definitions. It would hold all the records in memory, so those are found here, and
decoded as arrays.
"""

import re
import struct
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from msgspec import Struct

from keelwatch.errors import KeelwatchError
from keelwatch.messages import Block, Ints
from keelwatch.sources.packed import open_unpacked
from keelwatch.sources.records import PIECE_BYTES, BootClock, groups, numbers, records_at
from keelwatch.sources.series import Fields, MessageLog, Wanted

_HEADER_BYTES = 16
_DATA = ord("D")
_LONGEST = 3 + 0xFFFF
_MAX_FIELDS = 4096
_FLAGS = struct.Struct("<HB8x8s3Q")
_RECORD = re.compile(rb"..[DASLCOPIM]", re.DOTALL)
_TYPES = {"float": "<f4", "double": "<f8", "bool": "i1", "char": "S1"}
_TYPES |= {f"{u}int{8 * n}_t": f"<{u or 'i'}{n}" for u in ("u", "") for n in (1, 2, 4, 8)}
# A ULog states no units, but PX4 ends many names with theirs.
_UNITS = {
    "_m_s2": "m/s2", "_m_s": "m/s", "gyro_rad": "rad/s", "_rad_s": "rad/s", "_rad": "rad",
    "_deg": "deg", "_m": "m", "_meter": "m", "_v": "V", "_a": "A", "_mah": "mAh", "_pa": "Pa",
    "_ga": "gauss", "_rpm": "rpm", "_celcius": "degC", "_celsius": "degC", "temperature": "degC",
    "rollspeed": "rad/s", "pitchspeed": "rad/s", "yawspeed": "rad/s",
    "position.yaw": "rad", "position.heading": "rad",
}  # fmt: skip
# PX4 mostly writes NaN for a value that it lacks.
_UNKNOWN = {
    "battery_status.voltage": 0.0,
    "battery_status.current": -1.0,
    "battery_status.discharged_mah": -1.0,
    "battery_status.remaining": -1.0,
}


class _Topic(Struct, frozen=True):
    name: str
    layout: np.dtype[Any]
    stamp: int
    """Where its timestamp begins."""
    columns: list[str]
    fields: Fields


class ULog(MessageLog):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path
        self._formats: dict[str, Any] = {}
        self._topics: dict[int, _Topic] = {}

    def read(self, wanted: Wanted) -> Iterator[list[Block]]:
        clock, utc = BootClock(self.skipped), None
        for data, offsets in self._pieces():
            kinds = list(self._kinds(data, offsets))
            stamps = np.zeros(len(offsets), np.uint64)
            for topic, places in kinds:
                stamps[places] = records_at(data, offsets[places] + 5 + topic.stamp, "<u8")
            if (times := clock.times(stamps)) is None:
                continue
            batch = []
            for topic, places in kinds:
                dated = utc is None and "time_utc_usec" in topic.columns
                if dated or wanted(topic.name):
                    records = records_at(data, offsets[places] + 5, topic.layout)
                    if dated and 1e15 < (last := int(records["time_utc_usec"][-1])) < 4e15:
                        utc = last * 1000 - int(times[places[-1]])
                    values = numbers(records, topic.columns)
                    batch.append(topic.fields.series(times[places], values, utc))
            yield batch

    def _kinds(self, data: bytes, offsets: Ints) -> Iterator[tuple[_Topic, Ints]]:
        """Each topic, and which of these records are whole ones of it."""
        sizes = records_at(data, offsets, "<u2").astype(np.int64) - 2
        for number, places in groups(records_at(data, offsets + 3, "<u2")):
            topic, count = self._topics.get(number), len(places)
            if topic and len(places := places[sizes[places] >= topic.layout.itemsize]):
                count -= len(places)
                if topic.columns:
                    yield topic, places
                else:
                    self.text.add(topic.name)
            if count:
                self.skipped["damaged record"] += count

    def _pieces(self) -> Iterator[tuple[bytes, Ints]]:
        """Parts of the file, each with the offsets of its data records."""
        with open_unpacked(self._path, self.skipped) as file:
            data = b""
            for fresh, last in _stretches(file):
                data += fresh
                offsets, used = self._walk(data, len(data) - (2 if last else _LONGEST))
                if offsets:
                    yield data, np.array(offsets)
                data = b"" if last else data[used:]

    def _walk(self, data: bytes, stop: int) -> tuple[list[int], int]:
        offsets: list[int] = []
        at, size = 0, len(data)
        while at < stop:
            end = at + 3 + data[at] + (data[at + 1] << 8)
            if data[at + 2] == _DATA and at + 5 <= end <= size:
                offsets.append(at)
            elif end > size or not self._define(data[at + 2 : end]):
                if offsets and not self._is_record(data, offsets[-1]):
                    offsets.pop()
                self.skipped["damaged record"] += 1
                end = self._recover(data, at + 1)
            at = end
        return offsets, at

    def _define(self, record: bytes) -> bool:
        """Take note of a record that is not data. Says whether it made sense."""
        from pyulog import ULog

        try:
            if record.startswith(b"F"):
                definition = ULog.MessageFormat(record[1:], None)
                self._formats[definition.name] = definition
            elif record.startswith(b"A"):
                instance, number = struct.unpack_from("<BH", record, 1)
                self._topics[number] = _topic(record[4:].decode(), instance, self._formats)
        except LookupError, ValueError, RecursionError, struct.error:
            return False
        return record[:1].isupper() and 1 < len(record) <= 10_000

    def _recover(self, data: bytes, at: int) -> int:
        """Where whole records begin again after damage."""
        while match := _RECORD.search(data, at):
            if self._is_record(data, match.start()):
                return match.start()
            at = match.start() + 1
        return len(data)

    def _is_record(self, data: bytes, at: int) -> bool:
        """Whether a data record of a known topic is here, and some record follows it."""
        size, number = (int.from_bytes(data[n : n + 2], "little") for n in (at, at + 3))
        topic, end = self._topics.get(number), at + 3 + size
        fits = topic and data[at + 2] == _DATA and 0 <= size - 2 - topic.layout.itemsize < 16
        return bool(fits and end <= len(data) and (end + 3 > len(data) or _RECORD.match(data, end)))


def _stretches(file: BinaryIO) -> Iterator[tuple[bytes, bool]]:
    """The bytes after the header, and whether they end a section: a crash appends a new one."""
    head = file.read(_HEADER_BYTES + _FLAGS.size)[_HEADER_BYTES:]
    _, kind, needs, *appended = _FLAGS.unpack(head.ljust(_FLAGS.size, b"\0"))
    if kind == ord("B") and int.from_bytes(needs, "little") > 1:
        raise KeelwatchError("it uses a feature of ULog that is too new to be read")
    yield head, False
    position = _HEADER_BYTES + len(head)
    for end in (*(appended if kind == ord("B") and needs[0] else ()), 1 << 62):
        while position < end and (data := file.read(min(PIECE_BYTES, end - position))):
            position += len(data)
            yield data, False
        if position >= end or end == 1 << 62:
            yield b"", bool(end)


def _topic(name: str, instance: int, formats: Mapping[str, Any]) -> _Topic:
    parts: list[tuple[str, str]] = []
    for part in _flattened(name, formats):
        parts.append(part)
        if len(parts) > _MAX_FIELDS:
            raise ValueError("too many fields")
    while parts and parts[-1][0].startswith("_padding"):  # The logger leaves it off.
        parts.pop()
    if dict(parts).get("timestamp") != "<u8":
        raise ValueError("no timestamp")
    columns = [n for n, code in parts if code != "S1" and n != "timestamp" and "_padding" not in n]
    names = tuple(
        f"{name}[{instance}].{each}" if instance else f"{name}.{each}" for each in columns
    )
    units = tuple(_unit(f"{name}.{each}") for each in columns)
    unknown = tuple(_unknown(f"{name}.{each}") for each in columns)
    stamp = np.dtype(parts[: parts.index(("timestamp", "<u8"))]).itemsize
    return _Topic(name, np.dtype(parts), stamp, columns, Fields(names, units, unknown))


def _flattened(name: str, formats: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for kind, count, field in formats[name].fields:
        for element in [f"{field}[{index}]" for index in range(count)] or [field]:
            if kind in _TYPES:
                yield element, _TYPES[kind]
            else:
                yield from ((f"{element}.{n}", code) for n, code in _flattened(kind, formats))


def _unit(name: str) -> str:
    stem = name.rpartition("[")[0] if name.endswith("]") else name
    return next((unit for ending, unit in _UNITS.items() if stem.endswith(ending)), "")


def _unknown(name: str) -> float | None:
    return next((value for start, value in _UNKNOWN.items() if name.startswith(start)), None)
