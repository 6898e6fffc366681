"""ArduPilot's DataFlash logs, the `.BIN` files on the autopilot's own card.

pymavlink says what each kind of record means. Its reader indexes the whole file and makes an object
of every record, so the records are found here, and decoded as arrays.
"""

import struct
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keelwatch.messages import SECOND, Block, Ints
from keelwatch.sources.packed import open_unpacked
from keelwatch.sources.records import PIECE_BYTES, BootClock, groups, numbers, records_at
from keelwatch.sources.series import Fields, MessageLog, Wanted
from keelwatch.sources.table import Times

_MAGIC = b"\xa3\x95"
_FMT, _FMT_BODY = 0x80, struct.Struct("<BB4s16s64s")
_LONGEST = 255
_DEFINITIONS = ("UNIT", "MULT", "FMTU")
_NOT_SAMPLES = {"FMT", "PARM", "FILE", *_DEFINITIONS}
_CLOCKS = {"TimeUS": 1, "TimeMS": 1000}
_UNITS = {"UNKNOWN": "", "degheading": "deg", "m/s/s": "m/s2", "\N{MICRO SIGN}s": "us"}
_GPS_EPOCH = 315_964_800 - 18  # In Unix time, less the leap seconds since.


class DataFlashLog(MessageLog):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path

    def read(self, wanted: Wanted) -> Iterator[list[Block]]:
        formats, clock, utc = _Formats(), BootClock(self.skipped), None
        for data, offsets in self._pieces(formats):
            kinds = [
                (formats.kinds[number], places, records_at(data, offsets[places], layout))
                for number, places in groups(records_at(data, offsets + 2, "u1"))
                if (layout := formats.layouts.get(number)) is not None
            ]
            formats.learn_units({kind.name: records for kind, _, records in kinds})
            if (times := clock.times(_stamps(kinds, len(offsets)))) is None:
                continue
            for kind, places, records in kinds:
                if utc is None and kind.name == "GPS":
                    utc = _utc(records, times[places])
            yield [
                series
                for kind, places, records in kinds
                if kind.name not in _NOT_SAMPLES and wanted(kind.name)
                for series in self._series(kind, records, times[places], utc)
            ]

    def _series(
        self, kind: Any, records: NDArray[Any], times: Times, utc: int | None
    ) -> Iterator[Block]:
        scales = {
            name: scale or 1.0
            for name, scale in zip(kind.columns, kind.msg_mults, strict=True)
            if records.dtype[name].kind != "S" and name not in (kind.instance_field, *_CLOCKS)
        }
        if not scales:
            self.text.add(kind.name)
            return
        units = tuple(_UNITS.get(unit, unit) for unit in map(kind.get_unit, scales))
        instances = groups(records[kind.instance_field]) if kind.instance_field else None
        for instance, rows in instances or [(None, slice(None))]:
            label = _text(instance) if isinstance(instance, bytes) else instance
            message = kind.name if instance is None else f"{kind.name}[{label}]"
            names = tuple(f"{message}.{name}" for name in scales)
            fields = Fields(names, units, scales=tuple(scales.values()))
            yield fields.series(times[rows], numbers(records[rows], list(scales)), utc)

    def _pieces(self, formats: _Formats) -> Iterator[tuple[bytes, Ints]]:
        """Parts of the file, each with the offsets of its whole records."""
        with open_unpacked(self._path, self.skipped) as file:
            data, more = b"", True
            while more:
                data += (fresh := file.read(PIECE_BYTES))
                more = len(fresh) == PIECE_BYTES
                stop = len(data) - (2 * _LONGEST if more else 2)
                position = 0
                while position < stop:
                    offsets, position = self._walk(data, position, stop, formats)
                    if offsets:
                        yield data, np.array(offsets)
                data = data[position:]

    def _walk(self, data: bytes, at: int, stop: int, formats: _Formats) -> tuple[list[int], int]:
        """Goes up to `stop`, or to a record that gives a known number a new meaning."""
        offsets: list[int] = []
        lengths, size = formats.lengths, len(data)
        while at < stop:
            length = lengths[data[at + 2]] if data[at] == 0xA3 and data[at + 1] == 0x95 else 0
            if not length or at + length > size:
                at = self._recover(data, at, offsets, lengths)
                continue
            if data[at + 2] == _FMT:
                if formats.differs(body := data[at + 3 : at + length]) and offsets:
                    break
                formats.define(body)
            offsets.append(at)
            at += length
        return offsets, at

    def _recover(self, data: bytes, at: int, offsets: list[int], lengths: list[int]) -> int:
        """The next record after damage. If it begins inside the last one, that one was torn."""
        found = offsets[-1] if offsets and at - offsets[-1] <= _LONGEST else at
        while (found := data.find(_MAGIC, found + 1, len(data) - 1)) >= 0:
            end = found + lengths[data[found + 2]]
            if end > found != at and (data.startswith(_MAGIC, end) or end == len(data)):
                break
        if 0 <= found < at:
            offsets.pop()
        found = max(len(data) - 2, at + 1) if found < 0 else found
        if found < at or data[at:found].strip(b"\0\xff"):  # Flash is padded with those.
            self.skipped["damaged record"] += 1
        return found


class _Formats:
    """What the log has said so far about its own records."""

    def __init__(self) -> None:
        self.lengths = [3 + _FMT_BODY.size if number == _FMT else 0 for number in range(256)]
        self.kinds: dict[int, Any] = {}
        self.layouts: dict[int, np.dtype[Any] | None] = {}
        self._bodies: dict[int, bytes] = {}
        self._units: dict[str, str] = {}
        self._multipliers: dict[str, float] = {}

    def differs(self, body: bytes) -> bool:
        return self._bodies.get(body[0], body) != body

    def define(self, body: bytes) -> None:
        from pymavlink.DFReader import DFFormat

        number, length, name, codes, columns = _FMT_BODY.unpack(body)
        if number == _FMT or length < 3 or self._bodies.get(number) == body:
            return
        self._bodies[number], self.lengths[number], self.layouts[number] = body, length, None
        try:
            with redirect_stdout(None):  # It prints what it then raises.
                kind = DFFormat(number, _text(name), length, _text(codes), _text(columns))
            self.kinds[number], self.layouts[number] = kind, _layout(kind)
        except Exception:  # It raises nothing narrower. Such records can still be stepped over.
            return

    def learn_units(self, records: dict[str, NDArray[Any]]) -> None:
        units, multipliers, uses = (records.get(name, np.empty(0)) for name in _DEFINITIONS)
        try:
            self._units |= {chr(each["Id"]): _text(each["Label"]) for each in units}
            # Multipliers have been through single precision.
            self._multipliers |= {chr(m["Id"]): float(f"{m['Mult']:.7g}") for m in multipliers}
            for use in uses:
                if kind := self.kinds.get(int(use["FmtType"])):
                    width = len(kind.columns)
                    kind.set_unit_ids(_text(use["UnitIds"])[:width], self._units)
                    kind.set_mult_ids(_text(use["MultIds"]).ljust(width, "-"), self._multipliers)
        except ValueError, TypeError, struct.error:  # Their own format was damaged.
            return


def _layout(kind: Any) -> np.dtype[Any]:
    from pymavlink.DFReader import FORMAT_TO_STRUCT

    codes = [FORMAT_TO_STRUCT[code][0] for code in kind.msg_fmts]
    types = [f"S{code[:-1]}" if code.endswith("s") else f"<{code}" for code in codes]
    layout = np.dtype([("", "V3"), *zip(kind.columns, types, strict=True)])
    if layout.itemsize != kind.len or not all(kind.columns):
        raise ValueError("its fields do not fill it")
    return layout


def _stamps(kinds: list[tuple[Any, Ints, NDArray[Any]]], count: int) -> Ints:
    """In microseconds, and zero for a record with none."""
    stamps = np.zeros(count, np.int64)
    for kind, places, records in kinds:
        name = next((each for each in _CLOCKS if each in kind.colhash), None)
        if name and records.dtype[name].kind in "iu":
            stamps[places] = records[name].astype(np.int64) * _CLOCKS[name]
    return stamps


def _utc(gps: NDArray[Any], times: Times) -> int | None:
    """The Unix time of the boot, from the first fix."""
    if not {"Status", "GWk", "GMS"} <= set(gps.dtype.names or ()):
        return None
    for row in np.flatnonzero((gps["Status"] >= 3) & (gps["GWk"] > 0) & (gps["GWk"] < 6000))[:1]:
        week = (_GPS_EPOCH + int(gps["GWk"][row]) * 7 * 86_400) * SECOND
        return week + int(gps["GMS"][row]) * 10**6 - int(times[row])
    return None


def _text(field: bytes) -> str:
    return field.partition(b"\0")[0].decode(errors="replace")
