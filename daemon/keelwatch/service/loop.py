"""The live service: one thread that moves samples in and alarms out."""

import logging
import math
import select
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from pathlib import Path
from threading import Thread
from typing import Final

import zmq
from msgspec.structs import replace

from keelwatch.engine.handover import orphans
from keelwatch.errors import KeelwatchError
from keelwatch.messages import SECOND, Tick
from keelwatch.service.core import Core
from keelwatch.service.desk import Desk
from keelwatch.service.gather import Gathering
from keelwatch.service.load import Load
from keelwatch.service.review import Review
from keelwatch.service.setup import Setup
from keelwatch.service.sockets import Sockets
from keelwatch.service.timeline import Placed
from keelwatch.transport.addresses import SocketName
from keelwatch.transport.notify import Notifier
from keelwatch.transport.wire import encode

TICK: Final = SECOND // 4
SLACK: Final = SECOND // 16
"""Waking costs more than most chores, so they wait this long for samples to wake the loop."""
TURN: Final = SECOND // 50
"""The longest that one socket is read before the others have their turn."""
SYNC: Final = SECOND
SAVE_TIMERS: Final = 60 * SECOND
DRAIN: Final = SECOND // 2

log = logging.getLogger(__name__)


class Service:
    """`stop` and `reload` are safe in a signal handler or another thread, and act within a tick."""

    def __init__(self, load: Callable[[], Setup], state: Path) -> None:
        self._load_setup = load
        setup = load()
        with ExitStack() as stack:
            _prepare(state)
            self._sockets = Sockets(state, setup.access)
            stack.callback(self._sockets.close)
            self._core = Core(setup, state, self._sockets)
            stack.callback(self._finish)
            self._resources = stack.pop_all()
        self._desk, self._load, self._notifier = Desk(self._core), Load(), Notifier()
        self._review = Review(self._core, self._load, state)
        self._poller, self._polled = zmq.Poller(), (False, -1)
        self._stopping = self._reload_asked = False
        self._reloading: Future[Setup] | None = None
        self._attention = self._tick_due = self._review_due = 0
        self._turned = self._synced = self._saved = time.monotonic_ns()

    def stop(self) -> None:
        self._stopping = True

    def reload(self) -> None:
        self._reload_asked = True

    def run(self) -> None:
        with self._resources:
            self._review_self(time.monotonic_ns())
            log.info("ready: %s; sockets in %s", self._core.setup, self._sockets.folder)
            self._notifier.ready(str(self._core.setup))
            while not self._stopping:
                self._turn()
            self._notifier.stopping()
            self._drain()
        log.info("stopped")

    def _turn(self) -> None:
        listening = self._listening
        ready = self._poll(listening)
        self._keep_time(listening)
        self._core.collect()
        drained = (
            listening
            and self._listening
            and (self._sockets["samples"] not in ready or self._read_samples())
        )
        for name in ("queries", "commands"):
            if self._sockets[name] in ready:
                self._answer(name)
        if self._load.overloaded:
            self._core.scoring.shed_held()
        quiet = drained and self._core.scoring.idle
        if quiet:
            self._load.caught_up()
        self._do_chores(quiet)
        self._reply_to_adapters()
        self._advance_reload()
        self._notifier.alive()

    @property
    def _listening(self) -> bool:
        """Not reading is what makes a fast sender wait, so that nothing need be shed."""
        swapping = self._reloading is not None and self._reloading.done()
        return not swapping and (self._load.overloaded or not self._core.scoring.holding)

    def _poll(self, listening: bool) -> dict[object, int]:
        if self._polled != (wanted := (listening, self._core.scoring.fileno())):
            self._polled, self._poller = wanted, zmq.Poller()
            self._poller.register(self._sockets["samples"], zmq.POLLIN if listening else 0)
            for each in (self._sockets["queries"], self._sockets["commands"], wanted[1]):
                self._poller.register(each, zmq.POLLIN)
        timeout = min(self._tick_due - self._attention, self._review_due - time.monotonic_ns())
        return dict(self._poller.poll(max(0, math.ceil((timeout + SLACK) / 1e6))))

    def _keep_time(self, listening: bool) -> None:
        """Ticks count only the time spent listening, so our own stall is no source's silence."""
        before, self._turned = self._turned, time.monotonic_ns()
        if listening:
            self._attention += min(self._turned - before, 2 * TICK)

    def _read_samples(self) -> bool:
        """True if there are no more."""
        core, drained = self._core, False
        gathering = Gathering(core.horizon)
        while (
            not (drained or gathering.full) and (now := time.monotonic_ns()) < self._turned + TURN
        ):
            if (message := self._sockets.receive("samples")) is None:
                drained = True
            elif placed := core.intake.accept(message[0], message[1:], now):
                self._note(placed)
                gathering.add(placed)
        # Blocks and gaps go into the same commit that passes over them, so no crash comes between.
        gaps = core.conditions.changes(time.monotonic_ns()) if gathering.lost else []
        core.feed(*gathering.records(self._attention), *gaps)
        return drained

    def _note(self, placed: Placed) -> None:
        self._load.read(placed.lag)
        if placed.fresh:
            block = placed.block
            log.info("source %s began run %s", block.source, block.run)
            for doubt in self._core.setup.doubts(block):
                log.warning("source %s: %s", block.source, doubt)

    def _answer(self, name: SocketName) -> None:
        if message := self._sockets.receive(name):
            # A REQ socket puts an empty frame after its identity, and a DEALER need not.
            body = 2 if len(message) > 2 and not message[1] else 1
            reply = self._desk.answer(message[body:], may_command=name == "commands")
            self._sockets[name].send_multipart([*message[:body], encode(reply)])

    def _do_chores(self, quiet: bool) -> None:
        """Each waits a little for a moment when no alarm can be held up by it."""
        core, now, delay = self._core, time.monotonic_ns(), 0 if quiet else SLACK
        if self._attention >= self._tick_due + delay:
            self._tick_due = self._attention + TICK
            core.feed(Tick(self._attention, time.time_ns()))
        if now >= self._review_due + delay:
            self._review_self(now)
        if now >= min(self._synced + SYNC, core.intake.urged or math.inf) + 4 * delay:
            timers = now - self._saved > SAVE_TIMERS
            core.sync(alarms=timers)
            self._synced, self._saved = now, now if timers else self._saved

    def _review_self(self, now: int) -> None:
        self._review_due = max(self._review_due + SECOND, now + SECOND - 2 * SLACK)
        self._desk.health = self._review.health(now)
        self._desk.lookout.expire(now)
        if block := self._review.block(self._desk.health, now):
            self._core.feed(replace(block, arrival=self._attention))
        self._core.feed(*orphans(self._core.engine), *self._core.conditions.changes(now))
        self._sockets.broadcast("alarms", self._desk.heartbeat())

    def _reply_to_adapters(self) -> None:
        replies = self._core.intake.replies
        for peer, ack in replies:
            self._sockets["samples"].send_multipart([peer, encode(ack)])
        replies.clear()

    def _advance_reload(self) -> None:
        """Models load in a thread, since that can take seconds, while the old ones go on."""
        if self._reloading is None and self._reload_asked:
            self._notifier.reloading()
            self._reload_asked, self._reloading = False, _in_thread(self._load_setup)
        elif self._reloading and self._reloading.done() and self._core.scoring.idle:
            loaded, self._reloading = self._reloading, None
            try:
                loaded.result().access.check_same_sockets(self._sockets.access)
                self._core.reload(loaded.result())
            except Exception as error:
                text = f"the reload was refused, and the old pipeline runs on: {error}"
                self._core.conditions.report("reload", text, None)
                log.error("%s", text)
            else:
                self._core.conditions.ended("reload")
                log.info("reloaded: %s", self._core.setup)
            self._notifier.ready(str(self._core.setup))

    def _drain(self) -> None:
        deadline = time.monotonic_ns() + DRAIN
        while not self._core.scoring.idle and time.monotonic_ns() < deadline:
            select.select([self._core.scoring], [], [], 0.02)
            self._core.collect()

    def _finish(self) -> None:
        self._core.close()
        self._reply_to_adapters()


def _prepare(state: Path) -> None:
    """A disk that is full or read-only is no reason not to watch. A wrong path is."""
    with suppress(OSError):
        state.mkdir(mode=0o750, parents=True)
    if (nearest := next(path for path in (state, *state.parents) if path.exists())).is_file():
        raise KeelwatchError(f"{nearest}: the state directory cannot be a file, or inside one")


def _in_thread[T](work: Callable[[], T]) -> Future[T]:
    """Unlike an executor's, this thread cannot hold up the exit."""
    future = Future[T]()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    Thread(target=run, name="reload", daemon=True).start()
    return future
