"""SIGKILL at random moments, under a stream that keeps raising and clearing an alarm.

    python -m benchmarks.service.kills [KILLS]

The adapter's ring is too small to ride out a restart, so that there are gaps to report.
"""

import random
import signal
import sys
import tempfile
import threading
import time
from itertools import pairwise
from pathlib import Path

import zmq

from benchmarks.service import rig
from keelwatch import Alarm, Block, Publisher
from keelwatch.service.playback import play
from keelwatch.storage.recording import Gap
from keelwatch.transport.addresses import Endpoint
from keelwatch.transport.protocol import decode_broadcast

ROWS = 10


def measure(folder: Path, kills: int, seed: int = 0) -> dict[str, int]:
    pipeline, state, chance = rig.write_pipeline(folder), folder / "state", random.Random(seed)
    publisher = Publisher("tank", state_dir=state, live=False, capacity=40_000)
    published: list[Alarm] = []
    made = 0

    def acquire(done: threading.Event) -> None:
        nonlocal made
        while not done.wait(0.01):
            publisher.publish(rig.tank(made, ROWS))
            made += ROWS

    def overhear(done: threading.Event) -> None:
        with Endpoint(state).connect(zmq.SUB, "alarms", reconnect_ivl=5) as socket:
            socket.subscribe(b"alarm.")
            while not done.is_set():
                if socket.poll(50):
                    published.extend(rig.alarms_in([decode_broadcast(socket.recv_multipart()[1])]))

    with publisher, rig.in_background(overhear), rig.listening(state, since=0) as heard:
        with rig.in_background(acquire):
            for _ in range(kills):
                process = rig.Process(pipeline, state)
                if chance.random() < 0.8:  # The others may die at any point of starting up.
                    process.ready()
                time.sleep(chance.uniform(0, 1.5))
                assert process.stop(signal.SIGKILL) == -signal.SIGKILL, process.log
        with rig.Process(pipeline, state) as process:
            assert publisher.flush(rig.PATIENCE)
            journal = rig.journal(state)
            rig.until(lambda: len(rig.alarms_in(heard)) >= len(journal), "the subscriber")
    _audit_alarms(journal, published, rig.alarms_in(heard))
    lost, gaps = _audit_recording(state, journal, made)
    return {"kills": kills, "alarms": len(journal), "rows": made, "rows lost": lost, "gaps": gaps}


def _audit_alarms(journal: list[Alarm], published: list[Alarm], heard: list[Alarm]) -> None:
    assert [alarm.seq for alarm in journal] == list(range(1, len(journal) + 1))
    assert len({alarm.epoch for alarm in journal}) == 1
    assert heard[: len(journal)] == journal, "the subscriber missed or repeated an alarm"
    assert len({alarm.seq for alarm in published}) == len(published), "a number was used twice"
    assert all(journal[a.seq - 1] == a for a in published if a.seq <= len(journal))
    assert all(a.change != b.change for a, b in pairwise(rig.alarms_in(journal, "tank/")))


def _audit_recording(state: Path, journal: list[Alarm], made: int) -> tuple[int, int]:
    """Every row is recorded, or else lies in a gap that was counted and raised."""
    replayed: list[Alarm] = []
    expected = excused = lost = gaps = 0
    gap_raised = owed = False
    for item in play(state):
        if isinstance(item, Gap):
            excused = item.blocks * ROWS
        elif isinstance(item, Alarm):
            replayed.append(item)
            gap_raised = item.active if item.label == "gap" else gap_raised
            owed &= not gap_raised
        elif isinstance(item, Block):
            missing = max(0, int(item.values[0, 1]) - expected)
            assert missing <= excused, f"rows from {expected} vanished without a word"
            owed |= missing > 0 and not gap_raised
            lost, gaps, excused = lost + missing, gaps + (missing > 0), 0
            expected = max(expected, int(item.values[-1, 1]) + 1)
    assert expected == made
    assert not owed, "a gap raised no alarm"
    assert replayed[: len(journal)] == journal, "the recording replays to other alarms"
    return lost, gaps


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(measure(Path(scratch), int(sys.argv[1]) if len(sys.argv) > 1 else 100))
