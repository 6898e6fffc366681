"""Real services to measure and to test: a small pipeline, a signal, and ways to run and listen."""

import json
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import psutil

from keelwatch import Alarm, Block, Client, Publisher, Subscriber
from keelwatch.config.model import ModelInput, ModelSpec
from keelwatch.inference.scorer import Array
from keelwatch.messages import SECOND
from keelwatch.service.loop import Service
from keelwatch.service.setup import Setup
from keelwatch.transport.client import NoAnswer
from keelwatch.transport.protocol import Status
from keelwatch.transport.subscriber import Received

RATE = 20
CYCLE = 4 * RATE
"""The tank is low for half of these rows and then high, which raises `tank/high` once."""
HIGH = {"when": [{"channel": "level", "above": 5}], "clear_after": 0.25}
TANK = {"window": 1, "hop": 0.25, "channels": ["level", "row"], "rules": {"high": HIGH}}
TANK |= {"raise_after": 0.25, "clear_after": 0.25}
PATIENCE = 60.0


def write_pipeline(folder: Path, **changes: Any) -> Path:
    pipeline = {
        "rate": RATE,
        "silence": 600,
        "startup_grace": 600,
        "channels": {"level": {}, "row": {}},
        "monitors": {"tank": TANK},
        "service": {"recording": {"min_free_mb": 0}},
    }
    (folder / "tank.yaml").write_text(json.dumps(pipeline | changes))
    return folder / "tank.yaml"


def tank(start: int, rows: int) -> Block:
    """Each row carries its own number, so that a recording can be audited."""
    row = np.arange(start, start + rows)
    level = np.where(row % CYCLE < CYCLE // 2, 1.0, 9.0) + 0.1 * np.sin(row)
    values = np.column_stack([level, row])
    return Block(source="", channels=("level", "row"), times=row * (SECOND // RATE), values=values)


def play(state: Path, rows: int, *, block: int = RATE, source: str = "tank") -> None:
    """One run at full speed, until it is acknowledged."""
    with Publisher(source, state_dir=state, live=False) as publisher:
        for first in range(0, rows, block):
            publisher.publish(tank(first, min(block, rows - first)), wait=True)
        assert publisher.flush(PATIENCE)


class Model:
    """Calls a high tank `overflow`. `before` is a place to make it slow, fail or hang."""

    spec = ModelSpec(
        arch="threshold",
        rate=RATE,
        window=RATE,
        hop=5,
        inputs=(ModelInput("level"),),
        labels=("normal", "overflow"),
    )
    device, fallback = "cpu", ""

    def __init__(self, before: Callable[[int], object] = int) -> None:
        self.before = before

    def __call__(self, values: Array, trusted: Array) -> Array:
        self.before(len(values))
        scores = np.zeros((len(values), 4), np.float32)
        scores[:, 1] = 10 * (values[:, 0].mean(axis=1) - 5)
        return scores


def until[T](condition: Callable[[], T | None], what: str = "", timeout: float = PATIENCE) -> T:
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        with suppress(NoAnswer):
            if result := condition():
                return result
        time.sleep(0.02)
    raise TimeoutError(f"waited {timeout:g} s for {what or condition}")


def wait_for(state: Path, alarm_id: str, *, active: bool = True) -> Alarm:
    def found() -> Alarm | None:
        alarms = Client(state).snapshot().alarms
        return next((a for a in alarms if a.id == alarm_id and a.active == active), None)

    return until(found, alarm_id)


def journal(state: Path) -> list[Alarm]:
    with Subscriber(state, since=0, patience=PATIENCE) as subscriber:
        alarms: list[Alarm] = []

        def read() -> bool:
            alarms.extend(each for each in subscriber.backlog() if isinstance(each, Alarm))
            return True

        until(read, "the journal")
        return alarms


@contextmanager
def serving(pipeline: Path, state: Path, model: Model | None = None) -> Iterator[Service]:
    """The service in a thread of this process, which is quick and lets a model be made to order."""

    def load() -> Setup:
        setup = Setup.load(str(pipeline))
        return replace(setup, scorers={"tank": model}) if model else setup

    service = Service(load, state)
    thread = threading.Thread(target=service.run)
    thread.start()
    try:
        yield service
    finally:
        service.stop()
        thread.join()


class Process:
    """`keelwatch run`, behind `prefix` if one is given."""

    def __init__(
        self,
        pipeline: Path | str,
        state: Path,
        *,
        prefix: Sequence[str] = (),
        env: dict[str, str] | None = None,
    ) -> None:
        command = [*prefix, sys.executable, "-m", "keelwatch", "run", str(pipeline)]
        self.state = state
        self.log: list[str] = []
        self.popen = psutil.Popen(
            [*command, "--state-dir", str(state)], stderr=subprocess.PIPE, text=True, env=env
        )
        self._reader = threading.Thread(target=self.log.extend, args=[self.popen.stderr])
        self._reader.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def ready(self) -> Status:
        until(lambda: self.popen.poll() is not None or "ready" in "".join(self.log), "the service")
        assert self.popen.poll() is None, "".join(self.log)
        return until(Client(self.state).snapshot)

    def stop(self, number: int = signal.SIGTERM) -> int:
        if self.popen.poll() is None:
            self.popen.send_signal(number)
        status: int = self.popen.wait(PATIENCE)
        self._reader.join()
        self.popen.stderr.close()
        return status


@contextmanager
def in_background(work: Callable[[threading.Event], object]) -> Iterator[None]:
    """Runs `work`, which must return soon after its event is set."""
    done = threading.Event()
    thread = threading.Thread(target=work, args=[done])
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


@contextmanager
def listening(state: Path, **options: Any) -> Iterator[list[Received]]:
    """A list that fills with what a subscriber receives."""
    heard: list[Received] = []

    def listen(done: threading.Event) -> None:
        while not done.is_set():
            if message := subscriber.receive(0.05):
                heard.append(message)

    with Subscriber(state, **options) as subscriber, in_background(listen):
        yield heard


def alarms_in(heard: Sequence[object], prefix: str = "") -> list[Alarm]:
    return [each for each in heard if isinstance(each, Alarm) and each.id.startswith(prefix)]
