import asyncio
import threading
from contextlib import contextmanager

import msgspec
import pytest
from pymodbus import FramerType
from pymodbus.server import ModbusSerialServer, ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

from benchmarks.service.rig import in_background, until
from keelwatch.config.adapters import Register
from tests.adapters.rig import Serial, listening
from tests.servers import free_port

REGISTERS = {
    "count": {"address": 0},
    "cold": {"address": 1, "type": "int16"},
    "flow": {"address": 2, "type": "float32"},
    "swapped": {"address": 4, "type": "uint32", "words": "little"},
    "third_bit": {"address": 4, "bit": 2},
    "level": {"address": 7, "table": "input"},
    "running": {"address": 1, "table": "coil"},
    "tripped": {"address": 0, "table": "discrete"},
}
EXPECTED = {
    "cold": -5, "flow": 1.5, "swapped": 65540, "third_bit": 1, "level": 77,
    "running": 1, "tripped": 0,
}  # fmt: skip


@contextmanager
def serving(kind, count, **options):
    """A pymodbus server, and the function code of each request that it gets."""

    def note(sending, pdu):
        if not sending:
            codes.append(pdu.function_code)
        return pdu

    async def serve(done):
        bits = [[SimData(0, values=[False, True] * 8, datatype=DataType.BITS)] for _ in range(2)]
        words = [count, 65531, 0x3FC0, 0, 4, 1]
        holding = [SimData(0, values=words, datatype=DataType.REGISTERS)]
        inputs = [SimData(7, values=77, datatype=DataType.REGISTERS)]
        server = kind(SimDevice(1, (*bits, holding, inputs)), trace_pdu=note, **options)
        await server.serve_forever(background=True)
        started.set()
        await asyncio.to_thread(done.wait)
        await server.shutdown()

    codes, started = [], threading.Event()
    with in_background(lambda done: asyncio.run(serve(done))):
        assert started.wait(60)
        yield codes


@contextmanager
def on_a_cable(near, far, count):
    def carry(done):
        while not done.wait(0.002):
            for one, other in ((near, far), (far, near)):
                data, one.received = one.collect(), b""
                other.write(data)

    near.plug()
    far.plug()
    with in_background(carry), serving(ModbusSerialServer, count, port=str(far.path)) as codes:
        yield codes
    near.unplug()
    far.unplug()


def assert_outlives_its_server(settings, server):
    with listening(modbus={"registers": REGISTERS, "rate": 20} | settings) as ear:
        for count in (1, 2):
            ear.complains()
            with server(count) as codes:
                ear.hears("count", count)
                until(lambda: all(ear.values[name] for name in EXPECTED))
            assert set(codes) <= {1, 2, 3, 4}
    assert {name: set(ear.values[name]) for name in EXPECTED} == {
        name: {value} for name, value in EXPECTED.items()
    }


@pytest.mark.parametrize("framer", [FramerType.SOCKET, FramerType.RTU])
def test_over_tcp_it_only_reads_and_outlives_its_server(framer):
    port = free_port()
    assert_outlives_its_server(
        {"url": f"tcp://127.0.0.1:{port}", "rtu": framer == FramerType.RTU},
        lambda count: serving(ModbusTcpServer, count, address=("127.0.0.1", port), framer=framer),
    )


def test_over_a_serial_line_it_only_reads_and_outlives_its_cable(make):
    near, far = make(Serial, "near"), make(Serial, "far")
    assert_outlives_its_server({"url": near.url}, lambda count: on_a_cable(near, far, count))


def test_a_refused_register_or_a_dead_device_is_missing_and_spares_the_rest():
    port = free_port()
    registers = {"a": {"address": 0}, "far": {"address": 900}, "dead": {"address": 0, "device": 2}}
    settings = {"url": f"tcp://127.0.0.1:{port}", "registers": registers, "rate": 50}

    def mute(sending, packet):
        return b"" if sending and packet[6] == 2 else packet

    with (
        serving(ModbusTcpServer, 1, address=("127.0.0.1", port), trace_packet=mute),
        listening(modbus=settings | {"timeout": 0.3}) as ear,
    ):
        until(lambda: len(ear.values["a"]) > 20)
    assert ear.values.keys() == {"a"}
    assert ear.skipped["exception 2 for holding 900 of device 1"] > 15
    assert 0 < ear.skipped["no answer from device 2"] < 10


@pytest.mark.parametrize(
    ("register", "words"),
    [
        ({"address": 0, "table": "coil", "type": "int32"}, "is one bit"),
        ({"address": 0, "bit": 1, "type": "float32"}, "of one register"),
        ({"address": 65535, "type": "float32"}, "runs past the last"),
    ],
)
def test_a_register_that_cannot_exist_is_refused(register, words):
    with pytest.raises(msgspec.ValidationError, match=words):
        msgspec.convert(register, Register)
