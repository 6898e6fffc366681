"""Malformed, oversized and deeply nested frames at a service of our own, beside a good source.

    python -m benchmarks.service.fuzz [FRAMES]

Some mutants are still valid, with absurd times or values. Those reach a monitor of their own.
"""

import random
import sys
import tempfile
import threading
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path
from typing import Any

import msgspec
import zmq
from msgspec.structs import replace

from benchmarks.service import rig
from keelwatch import Client, Publisher
from keelwatch.transport import frames, protocol
from keelwatch.transport.addresses import Endpoint
from keelwatch.transport.wire import encode

BATCH = 500
ODD: list[Any] = [
    None, True, -1, 0, 1, 2, 2**31, 2**62, 2**63 - 1, 2**64 - 1, -(2**62), -(2**63), 1e308, 1e-320,
    float("nan"), float("inf"), "", "x" * 200, "\x1b[2J\n", "<f2", b"", b"\xff" * 80, [], [[]], {},
    [2**16, 2**40], [0, 0], ["level"] * 2000, {"a": {"b": {}}},
]  # fmt: skip


def mutants(seed: int) -> Iterator[list[bytes]]:
    chance = random.Random(seed)
    for seq in count():
        block = replace(rig.tank(10 * seq, 10), source="fuzz", channels=("a", "b"))
        good = frames.pack(block, run=str(seq // 500), seq=seq)
        yield _mutate(msgspec.to_builtins(good, builtin_types=[bytes]), chance)


def _mutate(fields: dict[str, Any], chance: random.Random) -> list[bytes]:
    whole, key = encode(fields), chance.choice(frames.Frame.__struct_fields__)
    at = chance.randrange(len(whole))
    match chance.choices(range(9), [30, 10, 25, 10, 10, 5, 5, 4.9, 0.1])[0]:
        case 0:
            return [encode(fields | {key: chance.choice(ODD)})]
        case 1:
            return [encode({name: value for name, value in fields.items() if name != key})]
        case 2:
            return [whole[:at] + chance.randbytes(2) + whole[at + 2 :]]
        case 3:
            return [whole[:at]]
        case 4:
            return [chance.randbytes(chance.randrange(300))]
        case 5:
            nest = chance.choice([b"\x91", b"\x81\xa1a"]) * chance.choice([50, 1000, 30_000])
            return [encode(fields | {key: msgspec.Raw(nest + b"\xc0")})]
        case 6:  # Claims billions of items, and has none.
            claim = chance.choice([b"\xdd", b"\xdf", b"\xc6", b"\xdb"]) + b"\xff" * 4
            return [encode(fields | {key: msgspec.Raw(claim)})]
        case 7:
            return [whole] * chance.randrange(2, 40)
    return [encode(fields | {"values": bytes(chance.choice([1, 3]) * frames.MAX_FRAME)})]


def measure(folder: Path, total: int, seed: int = 0) -> dict[str, float]:
    monitors = {"tank": rig.TANK | {"sources": ["tank"]}, "fuzzed": {"channels": ["a", "b"]}}
    channels: dict[str, Any] = {"level": {}, "row": {}, "a": {}, "b": {"kind": "angle"}}
    pipeline, state = rig.write_pipeline(folder, monitors=monitors, channels=channels), folder / "s"
    good, rows = Publisher("tank", state_dir=state, live=False), 0

    def acquire(done: threading.Event) -> None:
        nonlocal rows
        while not done.wait(0.02):
            good.publish(rig.tank(rows, rig.CYCLE))
            rows += rig.CYCLE

    with rig.Process(pipeline, state) as process, good:
        with rig.in_background(acquire):
            process.ready()
            rig.wait_for(state, "tank/high")
            memory = [process.popen.memory_info().rss]
            memory += [process.popen.memory_info().rss for _ in _assail(state, total, seed)]
        assert good.flush(rig.PATIENCE)
        status, journal = Client(state).snapshot(), rig.journal(state)
        assert process.stop() == 0, process.log
    assert (status.sources["tank"].rows, status.sources["tank"].lost) == (rows, 0)
    assert len(rig.alarms_in(journal, "tank/high")) == 2 * rows // rig.CYCLE - 1
    assert not rig.alarms_in(journal, "system/engine"), "".join(process.log[-60:])
    assert rig.alarms_in(journal, "system/bad_frames")
    return {
        "frames": total,
        "refused": status.bad_frames,
        "good rows, none lost": rows,
        "MB before": round(memory[0] / 1e6),
        "MB at most": round(max(memory) / 1e6),
    }


def _assail(state: Path, total: int, seed: int) -> Iterator[None]:
    """Yields after each batch."""
    stream, chance, endpoint = mutants(seed), random.Random(seed), Endpoint(state)
    request = msgspec.to_builtins(protocol.Shelve(id="nothing", seconds=1))
    for _ in range(total // BATCH):
        # A frame far over the limit costs its sender the connection, so each batch has a new one.
        with (
            endpoint.connect(zmq.DEALER, "samples") as samples,
            endpoint.connect(zmq.DEALER, "commands") as commands,
        ):
            fatal = []
            for parts in islice(stream, BATCH):
                if len(parts[0]) > 2 * frames.MAX_FRAME:
                    fatal.append(parts)
                else:
                    samples.send_multipart(parts)
            for _request in range(BATCH // 20):
                commands.send_multipart(_mutate(request, chance))
            _await_reading(samples)
            for parts in fatal:
                samples.send_multipart(parts)
                samples.poll(50)
        yield


def _await_reading(socket: zmq.Socket[bytes]) -> None:
    """The service answers a frame of a future version by name, once it has read all before it."""

    def answered() -> bool:
        socket.send(encode({"version": 777_777}))
        while socket.poll(100):
            if "777777" in frames.decode_ack(socket.recv()).error:
                return True
        return False

    rig.until(answered, "the service to read a batch")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(measure(Path(scratch), int(sys.argv[1]) if len(sys.argv) > 1 else 130_000))
