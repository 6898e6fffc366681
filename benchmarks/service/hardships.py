"""What goes wrong at sea. In each case alarms must keep flowing, and the trouble be one of them.

python -m benchmarks.service.hardships
"""

import os
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from unittest import mock

import psutil

from benchmarks.service import rig
from keelwatch import Alarm, Client, Publisher
from keelwatch.messages import SECOND

YEAR = 365 * 86_400 * SECOND


def alarms_flow(state: Path) -> list[Alarm]:
    """A subscriber hears the tank's alarm come and go, without a hole in the numbers."""
    seq = rig.until(Client(state).snapshot).seq
    with rig.listening(state, since=seq) as heard:
        rig.play(state, rig.CYCLE + rig.CYCLE // 2)
        changes = {"raised", "cleared"}
        rig.until(
            lambda: changes <= {a.change for a in rig.alarms_in(heard, "tank/high")}, "alarms"
        )
    alarms = rig.alarms_in(heard)
    assert [alarm.seq for alarm in alarms] == list(range(seq + 1, seq + 1 + len(alarms)))
    assert len({alarm.epoch for alarm in alarms}) == 1
    return alarms


def failing_writes(folder: Path) -> Alarm:
    """A limit of zero on the size of files fails each write as a full disk does, for any user."""
    state = folder / "state"
    with rig.Process(rig.write_pipeline(folder), state) as process:
        epoch = process.ready().epoch
        limits = process.popen.rlimit(psutil.RLIMIT_FSIZE)
        process.popen.rlimit(psutil.RLIMIT_FSIZE, (0, limits[1]))
        return _ride_out(state, epoch, lambda: process.popen.rlimit(psutil.RLIMIT_FSIZE, limits))


def full_disk(folder: Path) -> Alarm:
    """A real one: a small tmpfs in a mount namespace of the service's own."""
    (state := folder / "state").mkdir()
    mount = 'mount -t tmpfs -o size=2m tmpfs "$0" && exec "$@"'
    prefix = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, str(state)]
    with rig.Process(rig.write_pipeline(folder), state, prefix=prefix) as process:
        epoch = process.ready().epoch
        ballast = Path(f"/proc/{process.popen.pid}/root{state}/ballast")
        with suppress(OSError):
            ballast.write_bytes(bytes(4 << 20))
        rig.play(state, 20 * rig.CYCLE)  # Uses up what is left of the last pages.
        return _ride_out(state, epoch, ballast.unlink)


def _ride_out(state: Path, epoch: str, mend: Callable[[], object]) -> Alarm:
    assert not any(alarm.durable for alarm in rig.alarms_in(alarms_flow(state), "tank/"))
    trouble = rig.wait_for(state, "system/journal")
    rig.wait_for(state, "system/recorder")
    assert all(path.stat().st_size for path in state.glob("recordings/*.kwr"))
    mend()
    rig.until(lambda: Client(state).snapshot().durable, "the journal to recover")
    assert all(alarm.durable and alarm.epoch == epoch for alarm in rig.journal(state))
    return trouble


def read_only_state(folder: Path) -> Alarm:
    (state := folder / "state").mkdir(mode=0o500)
    # Root ignores permissions, unless it gives up the right to.
    prefix = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    with rig.Process(rig.write_pipeline(folder), state, prefix=prefix) as process:
        process.ready()
        assert not any(alarm.durable for alarm in alarms_flow(state))
        rig.wait_for(state, "system/recorder")
        return rig.wait_for(state, "system/journal")


def damaged_journal(folder: Path) -> Alarm:
    pipeline, state = rig.write_pipeline(folder), folder / "state"
    with rig.serving(pipeline, state):
        epoch = alarms_flow(state)[0].epoch
    with (state / "journal.sqlite").open("r+b") as file:
        file.seek(4096)
        file.write(b"\xff" * 8192)
    with rig.serving(pipeline, state):
        trouble = rig.wait_for(state, "system/journal_loss")
        assert all(alarm.durable and alarm.epoch != epoch for alarm in alarms_flow(state))
    assert (state / "damaged-0001.sqlite").exists()
    return trouble


def clock_ahead(folder: Path, step: int = 30 * YEAR) -> Alarm:
    """The shelf shows that no timer runs on the date."""
    state, real = folder / "state", time.time_ns
    with rig.serving(rig.write_pipeline(folder), state):
        rig.play(state, rig.CYCLE)
        Client(state).shelve("tank/high", 3600)
        with mock.patch("time.time_ns", side_effect=lambda: real() + step):
            trouble = rig.wait_for(state, "system/clock")
            assert rig.wait_for(state, "tank/high").state == "shelved"
            Client(state).unshelve("tank/high")
            alarms_flow(state)
    return trouble


def clock_back(folder: Path) -> Alarm:
    return clock_ahead(folder, -50 * YEAR)


def model_throws(folder: Path) -> Alarm:
    return _bad_model(folder, lambda _: 1 / 0)


def model_hangs(folder: Path) -> Alarm:
    release = threading.Event()
    try:
        return _bad_model(folder, lambda _: release.wait())
    finally:
        release.set()


def _bad_model(folder: Path, before: Callable[[int], object]) -> Alarm:
    pipeline, state = rig.write_pipeline(folder, inference={"timeout": 0.3}), folder / "state"
    with rig.serving(pipeline, state, rig.Model(before)):
        alarms_flow(state)
        return rig.wait_for(state, "system/inference/tank")


def adapter_restarts(folder: Path) -> Alarm:
    state = folder / "state"
    with rig.serving(rig.write_pipeline(folder), state):
        for level in (1.0, 9.0):
            with Publisher("gauge", ["level", "row"], rate=rig.RATE, state_dir=state) as adapter:
                adapter.send([[level + row / 100, row] for row in range(40)])
        rig.wait_for(state, "tank/high")
        assert not Client(state).snapshot().late_rows["tank"]
        return rig.wait_for(state, "system/restart/gauge")


def adapter_floods(folder: Path) -> Alarm:
    state = folder / "state"

    def flood(done: threading.Event) -> None:
        adapter = Publisher("chatterbox", ["noise"], state_dir=state, capacity=4 << 20)
        while not done.is_set():
            adapter.send(0.0)
        adapter.close(0)

    with rig.Process(rig.write_pipeline(folder), state) as process, rig.in_background(flood):
        process.ready()
        trouble = rig.wait_for(state, "system/flood/chatterbox")
        alarms_flow(state)
        assert Client(state).snapshot().sources["tank"].lost == 0
        return trouble


PORTABLE = (
    failing_writes,
    read_only_state,
    damaged_journal,
    clock_ahead,
    clock_back,
    model_throws,
    model_hangs,
    adapter_restarts,
    adapter_floods,
)

if __name__ == "__main__":
    for hardship in (*PORTABLE, full_disk):
        with tempfile.TemporaryDirectory() as scratch:
            alarm = hardship(Path(scratch))
            print(f"{hardship.__name__}: alarms flowed, and {alarm.id} said: {alarm.message}")
