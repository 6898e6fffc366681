"""Meters windows into the batcher: holds them back as a rule, and sheds them under overload."""

from collections import deque

from keelwatch.inference.batcher import Batcher
from keelwatch.messages import Scores, Windows
from keelwatch.service.setup import Setup


class Scoring:
    """The batcher's queue is kept short, since every alarm waits behind the windows in it."""

    def __init__(self, setup: Setup) -> None:
        self.shed = 0
        self._batcher = Batcher(setup.scorers, setup.pipeline.inference)
        self._limit = 2 * max(setup.pipeline.inference.max_batch, len(setup.scorers))
        self._held: deque[Windows] = deque()
        self._answers: deque[Scores | None] = deque()
        """In the order of the windows. None stands for one that the batcher will give."""

    @property
    def idle(self) -> bool:
        return not (self._held or self._answers)

    @property
    def full(self) -> bool:
        return self._batcher.pending >= self._limit or self._batcher.busy

    @property
    def holding(self) -> bool:
        return bool(self._held)

    def fileno(self) -> int:
        return self._batcher.fileno()

    def submit(self, windows: Windows) -> None:
        self._held.append(windows)
        self._release()

    def shed_held(self) -> None:
        while self._held:
            windows = self._held.popleft()
            self.shed += len(windows.values)
            failure = "shed, because the service is overloaded"
            self._answers.append(
                Scores(monitor=windows.monitor, serial=windows.serial, values=None, failure=failure)
            )

    def collect(self) -> list[Scores]:
        if self.idle:
            return []
        scored, ready = deque(self._batcher.collect()), []
        while self._answers and (self._answers[0] or scored):
            ready.append(self._answers.popleft() or scored.popleft())
        self._release()
        return ready

    def close(self) -> None:
        self._batcher.close()

    def _release(self) -> None:
        while self._held and not self.full:
            self._batcher.submit(self._held.popleft())
            self._answers.append(None)
