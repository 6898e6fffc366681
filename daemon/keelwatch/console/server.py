"""Puts the console on a port."""

import ipaddress
import socket
from collections.abc import Callable, Sequence
from pathlib import Path

import uvicorn
from starlette.middleware.gzip import GZipMiddleware

from keelwatch.console.app import Console
from keelwatch.console.black_box import BlackBox
from keelwatch.console.guard import Guard, read_token
from keelwatch.console.watch import Watch
from keelwatch.errors import KeelwatchError
from keelwatch.transport.addresses import Remote, state_directory
from keelwatch.transport.client import Client


def serve(
    state_dir: Path | None,
    remote: Remote | None,
    *,
    host: str,
    port: int,
    token_file: Path | None,
    names: Sequence[str],
    started: Callable[[str], object],
) -> None:
    """Until SIGINT or SIGTERM. `started` is given the page's address."""
    address = _address(host)
    if not (address.is_loopback or token_file):
        raise KeelwatchError(
            f"{host} is beyond loopback, so it needs a token: add --token-file FILE, "
            "which is made if it does not exist"
        )
    if names and not token_file:
        raise KeelwatchError("--name lets other computers in, so it needs --token-file FILE")
    token = read_token(token_file) if token_file else None
    black_box = BlackBox(None if remote else state_directory(state_dir))
    console = Console(Watch(state_dir, remote), Client(state_dir, remote=remote), black_box)
    with _listen(address, port) as listener:
        shown = f"[{address}]" if address.version == 6 else str(address)
        shown = socket.gethostname() if address.is_unspecified else shown
        url = f"http://{shown}:{listener.getsockname()[1]}/"
        app = console.app(lambda: started(url))
        # Over a tether, bytes cost more than the time that it takes to pack them.
        packed = app if address.is_loopback else GZipMiddleware(app, compresslevel=1)
        config = uvicorn.Config(
            Guard(packed, token, names),
            ws="none",
            log_level="warning",
            proxy_headers=False,
            server_header=False,
            limit_concurrency=512,
            timeout_graceful_shutdown=2,
        )
        uvicorn.Server(config).run([listener])


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    try:
        return ipaddress.ip_address("127.0.0.1" if host == "localhost" else host)
    except ValueError:
        raise KeelwatchError(
            f"--host takes an IP address of this computer, or 0.0.0.0, not `{host}`"
        ) from None


def _listen(address: ipaddress.IPv4Address | ipaddress.IPv6Address, port: int) -> socket.socket:
    family = socket.AF_INET6 if address.version == 6 else socket.AF_INET
    try:
        listener = socket.create_server((str(address), port), family=family)
    except OSError as error:
        reason = (error.strerror or "").partition(" (")[0]
        raise KeelwatchError(f"cannot listen on {address}, port {port}: {reason}") from None
    # Connections inherit this. Without it each reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
