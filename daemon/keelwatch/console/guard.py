"""Who may use the console, and from which pages."""

import os
import secrets
import socket
from base64 import b64decode
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Final
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from keelwatch.errors import KeelwatchError

SHORTEST_TOKEN: Final = 16

_LOOPBACK: Final = ("localhost", "127.0.0.1", "::1")
_HEADERS: Final = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def read_token(path: Path) -> str:
    """A file that does not exist is made, for its owner and group to read."""
    with suppress(FileExistsError):
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o640)
        with os.fdopen(descriptor, "w") as file:
            print(secrets.token_urlsafe(18), file=file)
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        token = file.readline(1024).strip()
    if len(token) < SHORTEST_TOKEN:
        raise KeelwatchError(f"{path}: a token needs at least {SHORTEST_TOKEN} characters")
    return token


class Guard:
    """Lets a request through only under our own name, from our own page, with the token."""

    def __init__(self, app: ASGIApp, token: str | None, names: Iterable[str]) -> None:
        self._app, self._token = app, token
        self._names = {*_LOOPBACK, *(name.lower() for name in names)}
        if token:
            own = socket.gethostname().lower()
            self._names |= {own, f"{own}.local"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        app = (scope["type"] == "http" and self._refusal(scope)) or self._app
        await app(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        # A foreign site can point its own name at this address, but cannot take one of ours.
        if _host_name(host) not in (*self._names, scope["server"][0]):
            return PlainTextResponse("The console does not go by that name; see --name.", 400)
        linked = scope["path"] == "/" and headers.get("sec-fetch-mode") == "navigate"
        if headers.get("origin") not in (None, f"http://{host}", f"https://{host}") or not (
            linked or headers.get("sec-fetch-site", "none") in ("none", "same-origin")
        ):
            return PlainTextResponse("Only the console's own page may ask this.", 403)
        scope["user"], offered = _credentials(headers.get("authorization", ""))
        if self._token and not secrets.compare_digest(offered, self._token.encode()):
            ask = {"WWW-Authenticate": 'Basic realm="Keelwatch", charset="UTF-8"'}
            return PlainTextResponse("Give your name, and the token as the password.", 401, ask)
        return None


def _host_name(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None


def _credentials(authorization: str) -> tuple[str, bytes]:
    """A name and a token, from a browser's dialog or a program's `Bearer`."""
    scheme, _, value = authorization.partition(" ")
    if scheme.lower() == "bearer":
        return "", value.encode("latin-1")
    try:
        name, _, token = b64decode(value).partition(b":")
    except ValueError:
        return "", b""
    return name.decode(errors="replace")[:64], token
