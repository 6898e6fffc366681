"""The HaiZhe pipeline in real time: how soon an alarm arrives, and what the service costs.

    python -m benchmarks.service.latency [SECONDS]

A healthy dive is repeated, one row to a block. For the latency, a rule on an added channel changes
an alarm at every other window. Like any alarm it waits for that window's scores, and then for the
journal. The time runs from just before the frame is sent to after `receive` in the subscriber.
"""

import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np
import zmq
from msgspec.structs import replace

from benchmarks.recordings import data
from benchmarks.service import rig
from keelwatch import Alarm, Block, Heartbeat, Publisher, Subscriber
from keelwatch.config.load import load_pipeline
from keelwatch.config.pipeline import Channel, Comparison, Rule
from keelwatch.engine.engine import Engine
from keelwatch.engine.replay import drive
from keelwatch.messages import SECOND, concatenated
from keelwatch.service.setup import Setup
from keelwatch.sources.logs import read_log
from keelwatch.transport.addresses import Endpoint
from keelwatch.transport.frames import pack
from keelwatch.transport.wire import encode


def latencies(pipeline: Path, state: Path, blocks: Sequence[Block]) -> tuple[list[float], float]:
    """Seconds for each alarm, and the most by which a window waited for later samples."""
    setup = Setup.load(str(pipeline))
    engine = Engine(setup.pipeline, setup.models)
    causes = [
        (index, alarm)
        for index, block in enumerate(blocks)
        for alarm in rig.alarms_in(list(drive(engine, setup.scorers, block)))
    ]
    frames = [
        encode(pack(replace(block, source="log"), run="latency", seq=seq))
        for seq, block in enumerate(blocks)
    ]
    sent: list[float] = []
    received: list[tuple[float, Alarm]] = []

    def listen(until: float) -> bool:
        while (left := until - time.perf_counter()) > 0:
            if isinstance(message := subscriber.receive(left), Alarm):
                received.append((time.perf_counter(), message))
        return len(received) >= len(causes)

    with (
        rig.Process(pipeline, state),
        Subscriber(state, since=0) as subscriber,
        Endpoint(state).connect(zmq.DEALER, "samples") as socket,
    ):
        rig.until(lambda: isinstance(subscriber.receive(1), Heartbeat), "a heartbeat")
        start = time.perf_counter() + 0.2
        for block, frame in zip(blocks, frames, strict=True):
            listen(start + block.times[-1] / SECOND)
            sent.append(time.perf_counter())
            socket.send(frame)
        rig.until(lambda: listen(time.perf_counter() + 0.1), "the alarms")
    pairs = list(zip(causes, received, strict=False))
    assert all((a.id, a.elapsed) == (b.id, b.elapsed) for (_, a), (_, b) in pairs)
    look_ahead = max(blocks[index].times[-1] / SECOND - alarm.elapsed for index, alarm in causes)
    return [at - sent[index] for (index, _), (at, _) in pairs], look_ahead


def cost(pipeline: Path | str, state: Path, blocks: Sequence[Block]) -> tuple[float, float]:
    """The service's share of a core, and its memory in MB."""
    with rig.Process(pipeline, state) as process:
        process.ready()
        before, start = sum(process.popen.cpu_times()[:2]), time.monotonic()
        _send(state, blocks)
        share = (sum(process.popen.cpu_times()[:2]) - before) / (time.monotonic() - start)
        return share, process.popen.memory_info().rss / 1e6


def _send(state: Path, blocks: Sequence[Block]) -> None:
    with Publisher("log", state_dir=state, live=False) as publisher:
        start = time.perf_counter()
        for block in blocks:
            time.sleep(max(0, start + block.times[-1] / SECOND - time.perf_counter()))
            publisher.publish(block)


def main(folder: Path, seconds: int) -> None:
    haizhe = load_pipeline("haizhe")
    log = list(read_log(data("haizhe") / "Normal" / "Normal_0.csv", haizhe))
    values = np.concatenate([block.values for block in log])[40:]  # From when the motors run.
    blocks = [
        Block(
            source="log",
            channels=(*log[0].channels, "probe"),
            times=np.array([row * SECOND // 20]),
            values=np.array([[*values[row % len(values)], row // 10 % 2]]),
        )
        for row in range(20 * seconds)
    ]
    rule = Rule(when=(Comparison("probe", above=0.5),), clear_after=0)
    monitor = replace(haizhe.monitors["vehicle"], rules={"probe": rule})
    channels = haizhe.channels | {"probe": Channel(kind="command")}
    probed = replace(haizhe, channels=channels, monitors={"vehicle": monitor})
    (folder / "probed.yaml").write_bytes(msgspec.json.encode(probed))

    times, look_ahead = latencies(folder / "probed.yaml", folder / "latency", blocks)
    median, p99, worst = np.percentile(times, [50, 99, 100]) * 1e3
    print(f"{len(times)} alarms: median {median:.1f} ms, p99 {p99:.1f} ms, worst {worst:.1f} ms")
    print(f"look-ahead {look_ahead * 1e3:.0f} ms; wait for a late source up to {monitor.wait:g} s")
    for rows in (1, 5):
        starts = range(0, 20 * min(seconds, 60), rows)
        joined = [concatenated(blocks[first : first + rows]) for first in starts]
        share, memory = cost("haizhe", folder / f"cost{rows}", joined)
        print(f"in blocks of {rows} rows, haizhe takes {share:.2%} of a core and {memory:.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), int(sys.argv[1]) if len(sys.argv) > 1 else 300)
