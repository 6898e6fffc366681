"""The real service, adapter and console, as child processes that leave nothing behind."""

import ctypes
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from keelwatch.cli.demo import story
from keelwatch.errors import KeelwatchError
from keelwatch.messages import Alarm, Event, Verdict
from keelwatch.simulation.dataset import write_log
from keelwatch.simulation.dive import SOURCE
from keelwatch.transport.subscriber import Subscriber

PATIENCE = 60.0
"""Seconds to wait for an event, which is enough for a small computer to start the service."""
_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_PR_SET_PDEATHSIG = 1

type Children = dict[str, subprocess.Popen[bytes]]


@contextmanager
def playing(
    speed: float, laps: int = 1, console: Callable[[str], object] | None = None
) -> Iterator[Iterator[Event]]:
    """Play the story through sockets, with this process as the subscriber.

    With `console`, one is served too, and `console` is given its address.
    """
    for number in _ENDINGS:
        signal.signal(number, _exit_once)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="keelwatch-demo-")))
        children: Children = {}

        def start(name: str, *arguments: str) -> None:
            children[name] = stack.enter_context(_child(folder, name, *arguments))

        start("service", "run", story.PIPELINE)
        if console:
            start("console", "console", "--port=0")
        write_log(folder / "dive.csv", story.dive(laps))
        if console:
            console(_address(children, folder))
        pace = (f"--speed={speed}", f"--source={SOURCE}")
        start("adapter", "publish", story.PIPELINE, "dive.csv", *pace)
        subscriber = stack.enter_context(Subscriber(folder, since=0, verdicts=True))
        yield _events(subscriber, children, folder, laps * story.LENGTH)


def _address(children: Children, folder: Path) -> str:
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        _check(children, folder)
        if found := re.search(r"(http://\S+)\n", _said(folder, "console")):
            return found[1]
        time.sleep(0.05)
    raise KeelwatchError(f"the demo's console did not start in {PATIENCE:g} s")


def _events(
    subscriber: Subscriber, children: Children, folder: Path, end: float
) -> Iterator[Event]:
    heard = time.monotonic()
    while time.monotonic() < heard + PATIENCE:
        message = subscriber.receive(0.2)
        if isinstance(message, Verdict) and message.elapsed > end:
            # Alarms travel apart from verdicts, so the last of them may still be on their way.
            yield from (each for each in subscriber.backlog() if isinstance(each, Alarm))
            return
        if isinstance(message, Alarm | Verdict):
            heard = time.monotonic()
            yield message
        _check(children, folder)
    raise KeelwatchError(f"the demo's service gave no verdict for {PATIENCE:g} s")


def _check(children: Children, folder: Path) -> None:
    for name, child in children.items():
        if status := child.poll():
            raise KeelwatchError(f"the demo's {name} failed ({status}):\n{_said(folder, name)}")


def _said(folder: Path, name: str) -> str:
    return (folder / f"{name}.log").read_text(errors="replace")


@contextmanager
def _child(folder: Path, name: str, *arguments: str) -> Iterator[subprocess.Popen[bytes]]:
    # A variable such as KEELWATCH_CONNECT would send simulated faults to a real vehicle.
    environment = {k: v for k, v in os.environ.items() if not k.startswith("KEELWATCH_")}
    line = [sys.executable, "-m", "keelwatch", *arguments]
    with (folder / f"{name}.log").open("wb") as log:
        child = subprocess.Popen(
            [*line, f"--state-dir={folder}"],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            preexec_fn=_end_with_parent,
        )
    try:
        yield child
    finally:
        child.terminate()
        try:
            child.wait(10)
        except subprocess.TimeoutExpired:
            child.kill()
            child.wait()


def _end_with_parent() -> None:
    """Otherwise a demo that was killed outright would leave its service running for ever."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)


def _exit_once(number: int, _frame: object) -> None:
    """A second Ctrl-C must not cut the cleaning up short."""
    for each in _ENDINGS:
        signal.signal(each, signal.SIG_IGN)
    sys.exit(128 + number)
