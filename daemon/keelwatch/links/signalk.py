"""One WebSocket to a Signal K server. Any trouble is an OSError: close and open again."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Final, Self
from urllib.parse import urlsplit

import msgspec
from websockets.exceptions import InvalidStatus, WebSocketException
from websockets.sync.client import connect

from keelwatch.config.links import SignalKServer
from keelwatch.links.secrets import bearer, tls

TIMEOUT: Final = 10.0
"""Seconds for the server to answer."""

# The library would log a traceback for what is raised anyway, and in debugging, the token.
_QUIET = logging.Logger("websockets", logging.CRITICAL)


class SignalK:
    def __init__(self, server: SignalKServer, *, meta: bool = False) -> None:
        """With `meta`, the server also says what each path is, and in which unit."""
        query = "subscribe=none" + "&sendMeta=all" * meta
        url = urlsplit(server.url)
        secure = url.scheme in ("wss", "https")
        base = url.path.partition("/signalk/v1")[0].partition("/admin")[0].rstrip("/")
        self._stack = ExitStack()
        with _as_os_error():
            self._socket = self._stack.enter_context(
                connect(
                    f"ws{'s' * secure}://{url.netloc}{base}/signalk/v1/stream?{query}",
                    ssl=tls(server.ca_file) if secure else None,
                    additional_headers=bearer(server.token_file),
                    proxy=None,
                    compression=None,
                    open_timeout=TIMEOUT,
                    ping_interval=TIMEOUT / 2,
                    ping_timeout=TIMEOUT,
                    close_timeout=1,
                    max_queue=1024,
                    logger=_QUIET,
                )
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def subscribe(self, paths: Iterable[str]) -> None:
        """To this vessel's own paths, which may hold `*`. The last known values come first."""
        wanted = [{"path": path, "policy": "instant"} for path in paths]
        self.send({"context": "vessels.self", "subscribe": wanted})

    def send(self, message: object) -> None:
        with _as_os_error():
            self._socket.send(msgspec.json.encode(message), text=True)

    def read(self, timeout: float) -> bytes:
        """The JSON of one message, or nothing if the time ran out. The first is a greeting."""
        with _as_os_error():
            try:
                return self._socket.recv(max(timeout, 0), decode=False)
            except TimeoutError:
                return b""

    def close(self) -> None:
        self._stack.close()


@contextmanager
def _as_os_error() -> Iterator[None]:
    try:
        yield
    except InvalidStatus as error:
        status = error.response.status_code
        advice = "; it needs a valid token in `token_file`" if status in (401, 403) else ""
        raise ConnectionError(f"the server answered HTTP {status}{advice}") from None
    except WebSocketException as error:
        raise ConnectionError(str(error)) from None
