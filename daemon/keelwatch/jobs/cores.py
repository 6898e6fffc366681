"""Worker processes on this computer."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool


class Cores:
    """A process pool fails all of its work when one process dies. So each process here is a pool
    of its own, fed by a thread of its own."""

    death: type[Exception] = BrokenProcessPool

    def __init__(self, size: int) -> None:
        self._size = size
        # Processes inherit the mask. Ctrl-C then reaches only the main thread, which ends them.
        self._threads = ThreadPoolExecutor(
            size, initializer=signal.pthread_sigmask, initargs=(signal.SIG_BLOCK, {signal.SIGINT})
        )
        self._processes: dict[int, ProcessPoolExecutor] = {}
        self._lock, self._closed = threading.Lock(), False

    def size(self) -> int:
        return self._size

    def submit(self, task: Callable[..., bytes], /, *args: object) -> Future[bytes]:
        return self._threads.submit(self._delegate, task, *args)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for process in self._processes.values():
                process.kill_workers()
        self._threads.shutdown(cancel_futures=True)

    def _delegate(self, task: Callable[..., bytes], *args: object) -> bytes:
        thread = threading.get_ident()
        try:
            with self._lock:
                if self._closed:
                    raise CancelledError
                if thread not in self._processes:
                    spawn = multiprocessing.get_context("spawn")
                    self._processes[thread] = ProcessPoolExecutor(1, spawn, _end_with_parent)
                future = self._processes[thread].submit(task, *args)
            return future.result()
        except BrokenProcessPool:
            with self._lock:
                del self._processes[thread]
            raise


def _end_with_parent() -> None:
    """Even if that is killed."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
