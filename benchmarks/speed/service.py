"""How many HaiZhe vehicles one core sustains, from sockets to verdicts, beside a plain deployment.

A figure is the seconds of data handled for each CPU second of the whole serving process. In real
time, each block of one hop is handled as it comes. At saturation, senders go as fast as they are
let, so the service finds a few blocks of each waiting.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import msgpack
import psutil
import zmq

from benchmarks.diagnosis.common import header, row
from benchmarks.recordings import data
from benchmarks.service import rig
from benchmarks.speed.common import BUILD, RATE, dives, fleet, keelwatch, repeated, written
from keelwatch import Client, Verdict
from keelwatch.transport.addresses import Endpoint
from keelwatch.transport.frames import pack
from keelwatch.transport.wire import encode

VEHICLES, HOP, WINDOW = 60, 5, 60
SOURCES = [f"auv{number}" for number in range(VEHICLES)]

type Labels = dict[str, list[str]]


def turns(seconds: int, paced: bool) -> Iterator[tuple[str, int]]:
    """Each vehicle's next hop in turn, spread evenly over the hop if `paced`."""
    start = time.monotonic()
    for hop in range(seconds * RATE // HOP):
        for number, source in enumerate(SOURCES):
            if paced:
                time.sleep(
                    max(start + (hop + number / VEHICLES) * HOP / RATE - time.monotonic(), 0)
                )
            yield source, hop


def hops_of[T](seconds: int, packed: Callable[[object, int], T]) -> dict[str, list[T]]:
    return {
        source: [
            packed(repeated(dive, HOP, n * HOP, source), n) for n in range(seconds * RATE // HOP)
        ]
        for source, dive in zip(SOURCES, dives()[::2], strict=True)
    }


def sustained(process: psutil.Process, seconds: int, work: Callable[[], object]) -> float:
    before = sum(process.cpu_times()[:2])
    work()
    return VEHICLES * seconds / (sum(process.cpu_times()[:2]) - before)


def ours(model: Path | None, seconds: int, paced: bool) -> tuple[float, Labels]:
    frames = hops_of(seconds, lambda block, seq: encode(pack(block, run="bench", seq=seq)))
    labels: Labels = defaultdict(list)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        service = stack.enter_context(rig.Process(written(fleet(SOURCES, model), folder), folder))
        service.ready()
        heard = stack.enter_context(rig.listening(folder, verdicts=True))
        sockets = {
            source: stack.enter_context(Endpoint(folder).connect(zmq.DEALER, "samples"))
            for source in SOURCES
        }

        def work() -> None:
            for source, hop in turns(seconds, paced):
                sockets[source].send(frames[source][hop])
            while (status := Client(folder).snapshot()).sources[source].blocks <= hop:
                time.sleep(0.05)
            time.sleep(0.2)
            assert {each.blocks for each in Client(folder).snapshot().sources.values()} == {hop + 1}
            assert not status.shed_windows

        vehicles = sustained(service.popen, seconds, work)
    for each in heard:
        if isinstance(each, Verdict):
            labels[each.monitor].append(each.label)
    return vehicles, labels


def plain(model: Path, seconds: int, paced: bool) -> tuple[float, Labels]:
    messages = hops_of(
        seconds, lambda block, _: [msgpack.packb((block.source, x)) for x in block.values.tolist()]
    )
    labels: Labels = defaultdict(list)
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        command = [sys.executable, "-m", f"{__package__}.plain_service", model, folder]
        process = stack.enter_context(psutil.Popen(command, stdout=subprocess.PIPE))
        stack.callback(process.terminate)
        process.stdout.readline()
        samples, verdicts = (zmq.Context.instance().socket(each) for each in (zmq.PUSH, zmq.PULL))
        verdicts.rcvhwm = 0
        stack.enter_context(samples).connect(f"ipc://{folder}/samples")
        stack.enter_context(verdicts).connect(f"ipc://{folder}/verdicts")

        def work() -> None:
            for source, hop in turns(seconds, paced):
                for message in messages[source][hop]:
                    samples.send(message)
            for _ in range(VEHICLES * (hop + 2 - WINDOW // HOP)):
                source, label = msgpack.unpackb(verdicts.recv())
                labels[source].append(label)

        return sustained(process, seconds, work), labels


def agreement(these: Labels, those: Labels) -> str:
    """Of each vehicle's commonest verdict."""
    same = sum(statistics.mode(these[each]) == statistics.mode(those[each]) for each in SOURCES)
    assert same >= 0.8 * VEHICLES
    return f"{same} of {VEHICLES}"


def main() -> None:
    if not (network := BUILD / "ae-drsn.model").exists():
        keelwatch("train", "haizhe", data("haizhe"), "--arch", "ae-drsn", "-o", network)
    header("Load", "Model", "Vehicles", "Plain", "Ratio", "Same diagnosis")
    for load, seconds, paced in (("Real time", 40, True), ("Saturated", 120, False)):
        baseline, expected = plain(network, seconds, paced)
        for name, model in (("Default", None), ("AE-DRSN", network)):
            vehicles, labels = ours(model, seconds, paced)
            figures = f"{vehicles:,.0f}", f"{baseline:,.0f}", f"{vehicles / baseline:.1f}"
            row(load, name, *figures, agreement(labels, expected))


if __name__ == "__main__":
    main()
