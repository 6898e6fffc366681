"""Workers behind a Dask scheduler."""

from collections.abc import Callable
from concurrent.futures import Executor, Future

from distributed import Client, KilledWorker

TIMEOUT = 10.0


class Cluster:
    death: type[Exception] = KilledWorker

    def __init__(self, address: str) -> None:
        self._client = Client(address, timeout=TIMEOUT, set_as_default=False)
        self._executor: Executor = self._client.get_executor(pure=False)

    def size(self) -> int:
        return max(len(self._client.nthreads()), 1)

    def submit(self, task: Callable[..., bytes], /, *args: object) -> Future[bytes]:
        return self._executor.submit(task, *args)

    def close(self) -> None:
        self._client.close()
