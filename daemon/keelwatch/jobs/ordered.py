"""Keeps a pool busy, hands its results back in order, and runs again what it loses."""

import os
import pickle  # noqa: TID251 (Nothing is stored: it passes between the user's own processes.)
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import chdir
from functools import lru_cache
from itertools import islice
from typing import Any, Final, Protocol

from keelwatch.errors import KeelwatchError
from keelwatch.jobs import Workers

ATTEMPTS: Final = 3
AHEAD: Final = 4
"""For each worker, the items that may be under way, or finished and waiting for their turn."""

_ONE_AT_A_TIME: Final = threading.Lock()


class Pool(Protocol):
    death: type[Exception]
    """What a future holds when its worker died."""

    def size(self) -> int: ...
    def submit(self, task: Callable[..., bytes], /, *args: object) -> Future[bytes]: ...
    def close(self) -> None: ...


class Spread(Workers):
    parallel = True

    def __init__(self, pool: Pool) -> None:
        self._pool = pool

    def map[Item, Result](
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        lost: Callable[[Item, str], Result] | None = None,
    ) -> Iterator[Result]:
        # A cluster's workers outlive a command. The mark keeps the next from this one's cache.
        work, items = pickle.dumps((function, os.urandom(16))), iter(items)
        folder = os.getcwd()  # noqa: PTH109
        queue: deque[tuple[Item, Future[bytes]]] = deque()

        def submit(item: Item) -> Future[bytes]:
            return self._pool.submit(_run, folder, work, pickle.dumps(item))

        while True:
            room = max(AHEAD * self._pool.size() - len(queue), 0)
            queue.extend((item, submit(item)) for item in islice(items, room))
            if not queue:
                return
            item, future = queue.popleft()
            for _ in range(ATTEMPTS - 1):
                if self._died(future):
                    # Alone, it has all of the memory, and cannot be blamed for another's crash.
                    wait([other for _, other in queue])
                    future = submit(item)
            if not self._died(future):
                yield pickle.loads(future.result())
                continue
            why = f"its worker died {ATTEMPTS} times, perhaps for lack of memory"
            if lost is None:
                raise KeelwatchError(f"a part of the work could not be done: {why}")
            yield lost(item, why)

    def _died(self, future: Future[bytes]) -> bool:
        return isinstance(future.exception(), self._pool.death)


def _run(folder: str, work: bytes, item: bytes) -> bytes:
    """In a worker. Its threads would share the working folder and torch's random numbers."""
    with _ONE_AT_A_TIME, chdir(folder):
        return pickle.dumps(_function(work)(pickle.loads(item)))


@lru_cache(maxsize=1)
def _function(work: bytes) -> Any:
    return pickle.loads(work)[0]
