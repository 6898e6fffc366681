"""MAVLink 1 and 2, from a link or from a ground station's `.tlog`."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Final

from keelwatch.messages import SECOND, Block
from keelwatch.sources.buses import mavlink_messages
from keelwatch.sources.buses.clocks import Latency, Steady
from keelwatch.sources.buses.mavlink_messages import Message, Unpacked
from keelwatch.sources.buses.sink import Kind, Sink
from keelwatch.sources.packed import open_unpacked
from keelwatch.sources.series import Fields, MessageLog, Wanted

# Three frames, each after a 64-bit count of microseconds. No text has these bytes.
TLOG_SIGNATURE: Final = rb"(?s)\A\0[\0-\x0e].{6}[\xfd\xfe](.{7,279}\0[\0-\x0e].{6}[\xfd\xfe]){2}"
LEAK_HOLD: Final = 25 * SECOND
"""ArduSub reports a leak only in words, every 20 s while it lasts."""

_START: Final = re.compile(rb"[\xfd\xfe]")
_SHORTEST: Final = 8
_AUTOPILOT, _NO_AUTOPILOT, _GROUND_STATION, _ARMED = 1, 8, 6, 128
_STATE: Final = Fields(("armed", "leak"))
_SENSORS: Final = {"gyro": 0, "accel": 1, "mag": 2, "pressure": 3, "gps": 5, "ahrs": 21}
_FAILING: Final = Fields(tuple(f"failing.{name}" for name in _SENSORS))

type Sender = tuple[int, int]
"""A system and a component."""


class MavlinkDecoder:
    """The plain names are those of the first autopilot heard, or of the one in `system`.

    pymavlink gives the definitions and the checksum. Frames are found here, because its parser
    trusts the length in a damaged header and so loses the good frames behind it.
    """

    def __init__(self, sink: Sink, system: int | None = None, stamps: Steady | None = None) -> None:
        """With `stamps`, each frame follows the time at which it was received."""
        self.vehicle: Sender | None = None
        self._sink, self._system, self._stamps = sink, system, stamps
        dialect = mavlink_messages.dialect()
        self._crc, self._known = dialect.x25crc, dialect.mavlink_map
        self._held, self._in_step = b"", True
        self._confirmed = False
        self._leak_until = -(1 << 62)
        self._latencies = defaultdict[Sender, Latency](Latency)
        self._kinds: dict[tuple[int, Sender, object], Kind] = {}

    def feed(self, data: bytes, now: int = 0, *, final: bool = False) -> None:
        data, lead = self._held + data, 8 if self._stamps else 0
        position = 0
        while start := _START.search(data, position + lead):
            at = start.start()
            if at > position + lead:
                self._lose_step("bytes that are no frame")
            found = self._frame(data, at, now)
            if found is None and not final:
                self._held = data[at - lead :]
                return
            if isinstance(found, int):
                position, self._in_step = found, True
            else:
                self._lose_step(found or "torn frame")
                position = at - lead + 1
        self._held = data[max(position, len(data) - lead) :]
        if len(data) > position + lead:
            self._lose_step("bytes that are no frame")

    def _lose_step(self, reason: str) -> None:
        """Counts the damage once, however many false starts lie within it."""
        if self._in_step:
            self._sink.skipped[reason] += 1
        self._in_step = False

    def _frame(self, data: bytes, at: int, now: int) -> int | str | None:
        """Where the frame ends, or why it is none, or nothing if more must come first."""
        if len(data) < at + _SHORTEST + 2 * (data[at] == 0xFD):
            return None
        if data[at] == 0xFD:
            body, signature = at + 10, 13 * (data[at + 2] & 1)
            sender, number = (data[at + 5], data[at + 6]), data[at + 7] | data[at + 8] << 8
            number |= data[at + 9] << 16
        else:
            body, signature = at + 6, 0
            sender, number = (data[at + 3], data[at + 4]), data[at + 5]
        if number not in self._known:
            return "unknown message"
        end = body + data[at + 1]
        if len(data) < end + 2 + signature:
            return None
        crc = self._crc(data[at + 1 : end] + self._known[number].crc_extra.to_bytes()).crc
        if crc != data[end] | data[end + 1] << 8:
            return "bad checksum"
        if self._stamps:
            # The lowest two bits are the number of a link, in some programs' logs.
            now = self._stamps((int.from_bytes(data[at - 8 : at]) & ~3) * 1000)
        self._message(number, sender, data[body:end], now)
        return end + 2 + signature

    def _message(self, number: int, sender: Sender, payload: bytes, now: int) -> None:
        sink, message = self._sink, mavlink_messages.message(number)
        sink.heard += 1
        # MAVLink 2 leaves out trailing zeros, and a newer dialect may have added fields.
        row = message.unpack(payload[: message.size].ljust(message.size, b"\0"))
        if not self._confirmed:
            self._choose_vehicle(message, sender, row)
        # Other clocks, such as SERVO_OUTPUT_RAW's 32 bits of microseconds, are not needed.
        latency = self._latencies[sender]
        if (place := message.places.get("time_boot_ms")) is not None:
            latency.update(now, row[place] * 1_000_000)
        sink.time = now - latency.delay
        leads = sender == self.vehicle
        if leads and message.name in ("HEARTBEAT", "STATUSTEXT", "SYS_STATUS"):
            self._derive(message, sender, {name: row[at] for name, at in message.places.items()})
        if message.layout.names and (kind := self._kind(number, message, sender, row)):
            sink.add(kind, message.pick(row), leads=leads)

    def _kind(self, number: int, message: Message, sender: Sender, row: Unpacked) -> Kind | None:
        instance = None if message.instance is None else row[message.instance]
        if isinstance(instance, bytes):
            instance = instance.partition(b"\0")[0].decode("ascii", "replace")
        kind = self._kinds.get((number, sender, instance))
        if kind is None:
            name = message.name if instance is None else f"{message.name}[{instance}]"
            if kind := self._sink.kind(name, _spelt(sender), message.layout):
                self._kinds[number, sender, instance] = kind
        return kind

    def _choose_vehicle(self, message: Message, sender: Sender, row: Unpacked) -> None:
        """An autopilot's usual address will do, until a heartbeat says who is one."""
        if self._system not in (None, sender[0]):
            return
        if message.name == "HEARTBEAT":
            kind, autopilot = (row[message.places[name]] for name in ("type", "autopilot"))
            if autopilot != _NO_AUTOPILOT and kind != _GROUND_STATION:
                self.vehicle, self._confirmed = sender, True
        if self.vehicle is None and sender[1] == _AUTOPILOT and sender[0] != 255:
            self.vehicle = sender

    def _derive(self, message: Message, sender: Sender, fields: dict[str, int]) -> None:
        """States that come as words or as bits, which a rule could not read."""
        sink, values = self._sink, list[float | None]()
        if message.name == "SYS_STATUS":
            used, well = (fields[f"onboard_control_sensors_{of}"] for of in ("enabled", "health"))
            values += [~well >> bit & 1 if used >> bit & 1 else None for bit in _SENSORS.values()]
            kind = sink.kind("SYS_STATUS", _spelt(sender), _FAILING)
        elif message.name == "HEARTBEAT":
            values += [fields["base_mode"] // _ARMED, sink.time < self._leak_until]
            kind = sink.kind("HEARTBEAT", _spelt(sender), _STATE)
        else:
            if bytes(fields["text"]).startswith(b"Leak Detected"):
                self._leak_until = sink.time + LEAK_HOLD
            return
        if kind:
            sink.add(kind, values, leads=True)


def _spelt(sender: Sender) -> str:
    return f"{sender[0]}:{sender[1]}"


class TelemetryLog(MessageLog):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path

    def read(self, wanted: Wanted) -> Iterator[list[Block]]:
        sink, stamps = Sink(self.skipped, wanted), Steady(self.skipped)
        decoder = MavlinkDecoder(sink, stamps=stamps)
        with open_unpacked(self._path, self.skipped) as file:
            while data := file.read(1 << 16):
                decoder.feed(data)
                sink.utc = stamps.utc
                if sink.full:
                    yield sink.take()
        decoder.feed(b"", final=True)
        yield sink.take()
