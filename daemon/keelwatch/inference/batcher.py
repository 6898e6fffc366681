"""Running the models beside the service's loop, batched across the monitors that share one."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from typing import Final

import numpy as np

from keelwatch.config.inference import InferenceSettings
from keelwatch.inference.backends import Scorer
from keelwatch.inference.scorer import Array, first_line
from keelwatch.messages import Scores, Windows

MAX_QUEUED_BYTES: Final = 64 << 20
MAX_HUNG_CALLS: Final = 2


class Batcher:
    """Answers each `Windows` with one `Scores`, in the order submitted. No method blocks for long.

    `submit` and `collect` belong to one thread, the loop's.
    """

    def __init__(self, scorers: Mapping[str, Scorer], settings: InferenceSettings) -> None:
        self._jobs: deque[_Job] = deque()
        self._changed = threading.Lock()
        self._signalled = self._closed = False
        self._readable, self._writable = os.pipe()
        sharers: dict[int, list[str]] = {}
        for monitor, scorer in scorers.items():
            sharers.setdefault(id(scorer), []).append(monitor)
        self._lanes = [
            _Lane(scorers[monitors[0]], len(monitors), settings, self._signal)
            for monitors in sharers.values()
        ]
        self._lane_of = {
            monitor: lane
            for lane, monitors in zip(self._lanes, sharers.values(), strict=True)
            for monitor in monitors
        }

    @property
    def pending(self) -> int:
        """Windows that are queued or running."""
        return sum(lane.pending for lane in self._lanes)

    @property
    def busy(self) -> bool:
        """Some model's queue is half full. A caller that can hold input back should do so."""
        return any(2 * lane.pending >= lane.capacity for lane in self._lanes)

    def fileno(self) -> int:
        """Readable exactly when `collect` has something to give."""
        return self._readable

    def submit(self, windows: Windows) -> None:
        lane, job = self._lane_of[windows.monitor], _Job(windows)
        self._jobs.append(job)
        lane.add(job)

    def collect(self) -> list[Scores]:
        answers = []
        with self._changed:
            while self._jobs and (answer := self._jobs[0].answer):
                answers.append(answer)
                self._jobs.popleft()
            if self._signalled and not self._closed:
                os.read(self._readable, 1)
                self._signalled = False
        return answers

    def close(self) -> None:
        """Drops whatever is unanswered, and does not wait for a model that hangs."""
        with self._changed:
            if self._closed:
                return
            self._closed = True
            os.close(self._readable)
            os.close(self._writable)
        for lane in self._lanes:
            lane.close()

    def _signal(self) -> None:
        with self._changed:
            if self._jobs and self._jobs[0].answer and not (self._signalled or self._closed):
                os.write(self._writable, b".")
                self._signalled = True


@dataclass(slots=True)
class _Job:
    windows: Windows
    submitted: float = field(default_factory=time.monotonic)
    answer: Scores | None = None

    @property
    def size(self) -> int:
        return len(self.windows.values)

    def settle(self, outcome: Array | str) -> None:
        """The outcome is the scores, or the reason that there are none."""
        if not isinstance(outcome, str) and not np.isfinite(outcome).all():
            outcome = "the model gave scores that are not finite"
        values, failure = (None, outcome) if isinstance(outcome, str) else (outcome, "")
        monitor, serial = self.windows.monitor, self.windows.serial
        # An answer can wait long behind another model's, and must not hold the samples meanwhile.
        del self.windows
        self.answer = Scores(monitor=monitor, serial=serial, values=values, failure=failure)


class _Lane:
    """One model's queue, and the thread that forms its batches."""

    def __init__(
        self, scorer: Scorer, monitors: int, settings: InferenceSettings, signal: Callable[[], None]
    ) -> None:
        window_bytes = 4 * scorer.spec.window * len(scorer.spec.inputs)
        self.capacity = max(1, min(settings.max_pending, MAX_QUEUED_BYTES // window_bytes))
        self.pending = 0
        self._monitors, self._settings, self._signal = monitors, settings, signal
        self._caller = _Caller(scorer, settings.timeout)
        self._queue: deque[_Job] = deque()
        self._arrived = threading.Condition()
        self._closed = False
        self._thread = threading.Thread(target=self._serve, name="batcher", daemon=True)
        self._thread.start()

    def add(self, job: _Job) -> None:
        with self._arrived:
            if self.pending < self.capacity:
                self.pending += job.size
                self._queue.append(job)
                self._arrived.notify()
                return
        job.settle(f"shed, because the model is {self.capacity} windows behind")
        self._signal()

    def close(self) -> None:
        with self._arrived:
            self._closed = True
            self._arrived.notify()
        # A daemon thread that is inside a native library as Python exits can abort the process.
        self._thread.join(timeout=1.0)

    def _serve(self) -> None:
        while batch := self._next_batch():
            outcomes: list[Array | str]
            try:
                outcomes = [*self._score(batch)]
            except TimeoutError as error:
                # Were the rest to take their turns, each batch could cost another timeout.
                with self._arrived:
                    batch += self._queue
                    self._queue.clear()
                outcomes = [str(error)] * len(batch)
            except Exception as error:
                outcomes = [f"the model failed: {first_line(error)}"] * len(batch)
            with self._arrived:
                self.pending -= sum(job.size for job in batch)
                for job, outcome in zip(batch, outcomes, strict=True):
                    job.settle(outcome)
            self._signal()
        self._caller.close()

    def _next_batch(self) -> list[_Job]:
        """Empty once closed."""
        with self._arrived:
            self._arrived.wait_for(lambda: self._queue or self._closed)
            if not self._closed:
                deadline = self._queue[0].submitted + self._settings.max_wait
                self._arrived.wait_for(self._complete, deadline - time.monotonic())
            batch: list[_Job] = []
            room = self._settings.max_batch
            while self._queue and not self._closed and (not batch or self._queue[0].size <= room):
                batch.append(self._queue.popleft())
                room -= batch[-1].size
            return batch

    def _complete(self) -> bool:
        """Whether waiting is pointless: the batch is full, or every monitor is in it."""
        if self._closed or self.pending >= min(self._settings.max_batch, self.capacity):
            return True
        return len(self._queue) >= self._monitors and self._monitors == len(
            {job.windows.monitor for job in self._queue}
        )

    def _score(self, batch: list[_Job]) -> list[Array]:
        values = np.concatenate([job.windows.values for job in batch])
        trusted = np.concatenate([job.windows.trusted for job in batch])
        # A backlog comes as one long `Windows`. The timeout applies to each piece of it.
        step, pieces = self._settings.max_batch, []
        for start in range(0, max(len(values), 1), step):
            if self._closed:
                raise RuntimeError("closed")
            pieces.append(self._caller(values[start : start + step], trusted[start : start + step]))
        return np.split(np.concatenate(pieces), np.cumsum([job.size for job in batch[:-1]]))


class _Caller:
    """Calls a scorer on a thread that can be abandoned, since a native call cannot be stopped."""

    def __init__(self, scorer: Scorer, timeout: float) -> None:
        self._scorer, self._timeout = scorer, timeout
        self._worker: _Worker | None = None
        self._hung: list[_Worker] = []

    def __call__(self, values: Array, trusted: Array) -> Array:
        worker = self._worker = self._worker or self._new_worker()
        worker.requests.put((values, trusted))
        try:
            reply = worker.replies.get(timeout=self._timeout)
        except Empty:
            worker.requests.put(None)
            self._hung.append(worker)
            self._worker = None
            raise TimeoutError(f"the model gave no answer within {self._timeout:g} s") from None
        if isinstance(reply, Exception):
            raise reply
        expected = (len(values), self._scorer.spec.outputs)
        if reply.shape != expected:
            raise ValueError(f"its scores have shape {reply.shape}, not {expected}")
        return reply

    def close(self) -> None:
        if self._worker:
            self._worker.requests.put(None)
            self._worker.join()

    def _new_worker(self) -> _Worker:
        self._hung = [worker for worker in self._hung if worker.is_alive()]
        if len(self._hung) >= MAX_HUNG_CALLS:
            raise TimeoutError("the model still hangs")
        worker = _Worker(self._scorer)
        worker.start()
        return worker


class _Worker(threading.Thread):
    """A daemon, unlike the threads of an executor, so a hung model cannot keep the process up."""

    def __init__(self, scorer: Scorer) -> None:
        super().__init__(name="model", daemon=True)
        self._scorer = scorer
        self.requests: SimpleQueue[tuple[Array, Array] | None] = SimpleQueue()
        self.replies: SimpleQueue[Array | Exception] = SimpleQueue()

    def run(self) -> None:
        while request := self.requests.get():
            try:
                self.replies.put(self._scorer(*request))
            except Exception as error:
                self.replies.put(error)
