"""NMEA 2000, from a CAN interface, a gateway or a log. The `nmea2000` library knows the PGNs."""

import re
from functools import cache
from typing import Any, Final, NamedTuple

from keelwatch.sources.buses.lines import LineDecoder, LineLog
from keelwatch.sources.buses.nmea2000_lines import FORMS, Frame
from keelwatch.sources.buses.sink import Sink
from keelwatch.sources.series import Fields

# Housekeeping, other vessels, routes, satellites and music.
_NOT_MEASUREMENTS: Final = re.compile(
    "iso|nmea|ais|0x|pgnList|actisense|ikonvert|fusion|gnssSats|navigationRoute|navicoUdb|dsc"
    "|heartbeat|(product|configuration)Information|simnetKeyValue|bGKeyValue"
)
_NOT_A_VALUE: Final = re.compile(r"sid|manufacturerCode|industryCode|proprietaryId|messageId")
_NUMBERS: Final = ("NUMBER", "FLOAT", "DURATION", "LOOKUP")
# The standard keys a tank by its instance alone, but a fuel and a water tank are often both 0.
_ALSO_KEYS: Final = {("fluidLevel", "type")}


class _Shape(NamedTuple):
    """Which of a message's fields, by their places, tell its instance and its values."""

    keys: list[tuple[int, int]]
    """Each with the value that means it is not given."""
    numbers: list[int]
    flags: list[tuple[int, int, list[int]]]
    """Each set of flags: its place, the value that means none is known, and its bits."""
    ends: list[int]
    """The bytes that each value needs."""
    layout: Fields


class Nmea2000Decoder(LineDecoder[Frame]):
    """A message's sender is its source address."""

    def __init__(self, sink: Sink) -> None:
        from nmea2000 import backend

        super().__init__(sink)
        self._library = backend
        self._reassembler = backend.canboat.Reassembler()
        self._forms = FORMS.copy()
        self._coalesced = False
        self._wants = cache(self._wanted)
        self._shapes: dict[str, _Shape] = {}

    def parse(self, line: str) -> tuple[str, Frame] | None:
        for form, read in self._forms:
            if found := form.search(line):
                if form is not self._forms[0][0]:
                    self._forms.sort(key=lambda each: each[0] is not form)
                try:
                    return line[: found.start()], read(*found.groups())
                except ValueError:
                    break
        if line.strip() and not line.startswith("#"):
            self.sink.skipped["line that is no frame"] += 1
        return None

    def decode(self, frame: Frame) -> None:
        self.sink.heard += 1
        self._coalesced |= len(frame.data) > 8
        if frame.pgn > 0x3FFFF or max(frame.source, frame.destination) > 255:
            return  # A gateway's own status.
        wanted = self._wants(frame.pgn)
        if wanted is None:
            self.sink.skipped["unknown PGN"] += 1
        if not wanted or (payload := self._payload(frame)) is None:
            return
        message = self._library.decode(frame.pgn, payload, frame.source, frame.destination)
        if message is None:
            self.sink.skipped["unknown PGN"] += 1
            return
        if (shape := self._shapes.get(message.id)) is None:
            shape = self._shapes[message.id] = self._shape(message)
        if shape.layout.names:
            self._put(message, shape, frame.source, len(payload))

    def beat(self, frame: Frame) -> tuple[str, float | None] | None:
        found = self._library.DATABASE.pgn_variants(frame.pgn)
        if len(found) != 1 or self._library.is_fast_pgn(frame.pgn):
            return None
        # Where its first byte is an instance, each instance has the rate.
        instance = frame.data[0] if found[0].fields[0].part_of_primary_key else 0
        interval = found[0].transmission_interval
        return f"{found[0].id}[{instance}]@{frame.source}", interval and 1000 / interval

    def _wanted(self, pgn: int) -> bool | None:
        names = [each.id for each in self._library.DATABASE.pgn_variants(pgn)]
        useful = (self.sink.wanted(name) for name in names if not _NOT_MEASUREMENTS.match(name))
        return any(useful) if names else None

    def _payload(self, frame: Frame) -> bytes | None:
        whole = self._coalesced if frame.whole is None else frame.whole
        if whole or not self._library.is_fast_pgn(frame.pgn):
            return frame.data
        try:
            payload: bytes | None = self._reassembler.push(
                frame.pgn, frame.data, frame.source, frame.destination
            )
        except self._library.canboat.ReassemblyError:
            self.sink.skipped["torn fast packet"] += 1
            return None
        return payload

    def _put(self, message: Any, shape: _Shape, source: int, size: int) -> None:
        raw = [field.raw_value for field in message.fields]
        values = [
            None if (field := message.fields[at]).value is None else field.raw_value
            for at in shape.numbers
        ]
        for at, unknown, bits in shape.flags:
            known = raw[at] not in (None, unknown)
            values += [raw[at] >> bit & 1 if known else None for bit in bits]
        if size < shape.ends[-1]:  # The library reads half a field as a small value.
            values = [
                v if end <= size else None for v, end in zip(values, shape.ends, strict=False)
            ]
        keys = [_key(message.fields[at]) for at, none in shape.keys if raw[at] not in (None, none)]
        name = f"{message.id}[{':'.join(keys)}]" if keys else message.id
        self.sink.put(name, str(source), shape.layout, values)

    def _shape(self, message: Any) -> _Shape:
        info = self._library.DATABASE.pgn_info(message.id)
        keys, numbers, flags = [], [], []
        columns: list[tuple[str, str, int]] = []
        bit_columns: list[tuple[str, str, int]] = []
        fields = [] if _NOT_MEASUREMENTS.match(message.id) else info.fields
        for at, (field, given) in enumerate(zip(fields, message.fields, strict=False)):
            if field.bit_offset is None or field.bit_length is None or given.id != field.id:
                continue
            end = -(-(field.bit_offset + field.bit_length) // 8)
            if _NOT_A_VALUE.fullmatch(field.id):
                continue
            if field.part_of_primary_key or (info.id, field.id) in _ALSO_KEYS:
                keys.append((at, (1 << field.bit_length) - 1))
            elif field.field_type in _NUMBERS:
                numbers.append(at)
                unit = given.unit_of_measurement or ""
                columns.append((field.id, unit, end))
            elif field.lookup_bit_enumeration:
                bits = dict(self._library.DATABASE.bit_lookup(field.lookup_bit_enumeration))
                flags.append((at, (1 << field.bit_length) - 1, list(bits)))
                bit_columns += [(f"{field.id}.{_word(name)}", "", end) for name in bits.values()]
        unique = {name: (unit, end) for name, unit, end in columns + bit_columns}
        if len(unique) < len(columns + bit_columns):  # Two flags with one name.
            flags, unique = [], {name: (unit, end) for name, unit, end in columns}
        ends = [end for _, end in unique.values()]
        layout = Fields(tuple(unique), tuple(unit for unit, _ in unique.values()))
        return _Shape(keys, numbers, flags, [*ends, max(ends, default=0)], layout)


def _key(field: Any) -> str:
    """An instance is its number. Any other key, such as what a temperature is of, is a word."""
    numbered = "nstance" in field.id or not isinstance(field.value, str)
    return str(field.raw_value) if numbered else _word(field.value)


@cache
def _word(text: str) -> str:
    """`Low Oil Pressure` as `lowOilPressure`, like the library's own names."""
    first, *rest = re.findall(r"[A-Za-z0-9]+", text) or [""]
    return "".join([first.lower(), *(word.capitalize() for word in rest)])


class Nmea2000Log(LineLog[Frame]):
    decoder = Nmea2000Decoder
