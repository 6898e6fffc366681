"""Days of a simulated AUV through the service at full speed: does anything keep growing?

    python -m benchmarks.service.soak [DAYS]

Each hour is a new run of the adapter, with a fault and a dropout in it, and a client that visits.
"""

import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from benchmarks.service import rig
from keelwatch import Block, Client, Publisher
from keelwatch.config.load import load_pipeline
from keelwatch.config.service import RecordingSettings, ServiceSettings
from keelwatch.simulation.dive import simulate
from keelwatch.simulation.faults import Dropout, Fault


class Reading(NamedTuple):
    memory_mb: float
    descriptors: int
    threads: int
    disk_mb: float
    alarms: int


def measure(pipeline: Path, state: Path, runs: Iterable[Iterable[Block]]) -> Iterator[Reading]:
    """A reading after each run."""
    with rig.Process(pipeline, state) as process:
        process.ready()
        for run in runs:
            with Publisher("vehicle", state_dir=state, live=False) as publisher:
                for block in run:
                    publisher.publish(block, wait=True)
                assert publisher.flush(10 * rig.PATIENCE)
            status = rig.until(Client(state).snapshot)
            assert not status.shed_windows
            assert not rig.alarms_in(status.alarms, "system/"), status.alarms
            yield Reading(
                round(process.popen.memory_info().rss / 1e6, 1),
                process.popen.num_fds(),
                process.popen.num_threads(),
                round(sum(path.lstat().st_size for path in state.rglob("*")) / 1e6, 1),
                status.seq,
            )


def main(folder: Path, days: int) -> None:
    settings = ServiceSettings(recording=RecordingSettings(quota_mb=50))
    pipeline = msgspec.structs.replace(load_pipeline("simulated-auv"), service=settings)
    (folder / "soak.yaml").write_bytes(msgspec.json.encode(pipeline))
    troubles = [Fault("damaged_propeller", 600, 700), Dropout("depth", 2000, 2030)]
    hours = (simulate(3600, seed, troubles) for seed in range(24 * days))
    print("hour", *Reading._fields, sep="\t")
    for hour, reading in enumerate(measure(folder / "soak.yaml", folder / "state", hours), 1):
        if hour == 1 or hour % 12 == 0:
            print(hour, *reading, sep="\t", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), int(sys.argv[1]) if len(sys.argv) > 1 else 7)
