"""Modbus TCP and RTU. It only ever reads, and only the registers that it was given."""

import logging
import termios
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Final

from pymodbus import FramerType, ModbusException
from pymodbus.client import ModbusSerialClient, ModbusTcpClient
from pymodbus.exceptions import ConnectionException

from keelwatch.adapters.feed import Feed
from keelwatch.config.adapters import ModbusSource, Register
from keelwatch.sources.buses.sink import Sink
from keelwatch.sources.series import Fields

MAX_COUNT: Final = 125
"""Registers in one answer."""
REST: Final = 10
"""Timeouts for which a device that does not answer is left, so that the rest keep their rate."""
_READS: Final = {
    "holding": "read_holding_registers",
    "input": "read_input_registers",
    "coil": "read_coils",
    "discrete": "read_discrete_inputs",
}
_VALUE: Final = Fields(("",))

# It logs each failure with a dump of frames. They are counted and reported here instead.
logging.getLogger("pymodbus").setLevel(logging.CRITICAL)


@dataclass
class _Request:
    device: int
    table: str
    start: int
    end: int
    registers: dict[str, Register]


def _requests(source: ModbusSource) -> Iterator[_Request]:
    """Neighbours are read together. A hole is never bridged, as a device may refuse it."""
    places = {
        name: (source.device if each.device is None else each.device, each.table, each.address)
        for name, each in source.registers.items()
    }
    last = None
    for name in sorted(places, key=places.__getitem__):
        (device, table, start), register = places[name], source.registers[name]
        end = start + register.size
        near = last and start <= last.end and end - last.start <= MAX_COUNT
        if not (last and near and (last.device, last.table) == (device, table)):
            yield (last := _Request(device, table, start, end, {}))
        last.end, last.registers[name] = max(last.end, end), register


def _client(source: ModbusSource) -> ModbusSerialClient | ModbusTcpClient:
    address = source.address
    if address.scheme == "serial":
        return ModbusSerialClient(
            address.place,
            baudrate=int(address.options["baud"]),
            parity=address.options.get("parity", "N"),
            stopbits=int(address.options.get("stop_bits", 1)),
            timeout=source.timeout,
            retries=0,
        )
    framer = FramerType.RTU if source.rtu else FramerType.SOCKET
    return ModbusTcpClient(
        address.place, port=address.port, framer=framer, timeout=source.timeout, retries=0
    )


class ModbusFeed(Feed):
    may_be_quiet = True  # It starts afresh after each request that goes unanswered.

    def __init__(self, source: ModbusSource, sink: Sink) -> None:
        super().__init__(sink)
        self._source, self._client = source, _client(source)
        self._requests, self._next = list(_requests(source)), 0
        self._devices = {request.device for request in self._requests}
        self._resting: dict[int, float] = {}
        self._due = time.monotonic()
        if not self._client.connect():
            raise ConnectionError("cannot open it")

    def poll(self, timeout: float) -> None:
        """One request at most, so that a slow bus cannot starve the watchdog."""
        if self._next == 0:
            if (wait := self._due - time.monotonic()) > 0:
                time.sleep(min(wait, timeout))
                return
            self._due = max(self._due + 1 / self._source.rate, time.monotonic())
        request, self._next = self._requests[self._next], (self._next + 1) % len(self._requests)
        if time.monotonic() < self._resting.get(request.device, 0):
            return
        words = self._read(request)
        self.sink.time = time.monotonic_ns()
        for name, register in request.registers.items() if words else ():
            start = register.address - request.start
            value = self._value(register, words[start : start + register.size])
            self.sink.put(name, "modbus", _VALUE, [value])

    def close(self) -> None:
        self._client.close()

    def _read(self, request: _Request) -> Sequence[int]:
        count, device = request.end - request.start, request.device
        read = getattr(self._client, _READS[request.table])
        try:
            answer = read(request.start, count=count, device_id=device)
        except ConnectionException, termios.error:
            raise ConnectionError("the connection was lost") from None
        except ModbusException:
            self._give_up_on(device)
            return ()
        self.sink.heard += 1
        self._resting.pop(device, None)
        words: Sequence[int] = ()
        if not answer.isError():
            words = (
                answer.registers if "registers" in _READS[request.table] else answer.bits[:count]
            )
        if len(words) != count:
            why = f"exception {answer.exception_code}" if answer.isError() else "wrong length"
            self.sink.skipped[f"{why} for {request.table} {request.start} of device {device}"] += 1
            return ()
        return words

    def _give_up_on(self, device: int) -> None:
        self.sink.skipped[f"no answer from device {device}"] += 1
        self.close()  # An RTU answer does not name its question, so a late one must be lost.
        # One lost frame is no reason to rest it.
        rest = REST * self._source.timeout if device in self._resting else 0
        self._resting[device] = time.monotonic() + rest
        if rest and self._resting.keys() == self._devices:
            raise TimeoutError("no device answers")

    def _value(self, register: Register, words: Sequence[int]) -> float:
        if register.is_switch or register.bit is not None:
            return words[0] >> (register.bit or 0) & 1
        kind = self._client.DATATYPE[register.type.upper()]
        value = self._client.convert_from_registers(words, kind, register.words)
        assert isinstance(value, int | float)
        return value
