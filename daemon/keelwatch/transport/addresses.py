"""Where a service's sockets are, and how a client reaches them."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import Final, Literal

import zmq
from msgspec import Struct

from keelwatch.errors import KeelwatchError
from keelwatch.transport.keys import key_pair, public_key

type SocketName = Literal["alarms", "verdicts", "queries", "commands", "samples"]
type Socket = zmq.Socket[bytes]

SOCKETS: Final[tuple[SocketName, ...]] = ("alarms", "verdicts", "queries", "commands", "samples")
"""In the order of their TCP ports."""
DEFAULT_PORT: Final = 7410


def state_directory(given: str | Path | None = None) -> Path:
    if given := given or os.environ.get("KEELWATCH_STATE_DIR"):
        return Path(given).expanduser().resolve()
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "keelwatch"


def runtime_directory(state: Path) -> Path:
    """Sockets live apart from the state, which may be full, read-only or too deep for their names.

    Only the path decides, never the environment, so that a service and its clients always agree.
    """
    state = state.resolve()
    if state.parent == Path("/var/lib/keelwatch"):
        return Path("/run/keelwatch") / state.name
    runtime = Path("/tmp") / f"keelwatch-{hashlib.sha256(bytes(state)).hexdigest()[:16]}"
    with suppress(FileNotFoundError):
        owner = runtime.lstat().st_uid
        if owner not in (0, os.getuid()) and not (state.exists() and owner == state.stat().st_uid):
            raise KeelwatchError(f"{runtime}: belongs to another user than {state} does")
    return runtime


def tcp_address(host: str, port: int, name: SocketName) -> str:
    return f"tcp://{f'[{host}]' if ':' in host else host}:{port + SOCKETS.index(name)}"


class Remote(Struct, frozen=True):
    """A service that is reached over TCP."""

    host: str
    port: int = DEFAULT_PORT
    key: str | Path | None = None
    """This client's `.key_secret` file."""
    server_key: str | Path | None = None
    """The service's `.key` file."""

    def __post_init__(self) -> None:
        if (self.key is None) != (self.server_key is None):
            raise KeelwatchError("give both this client's key and the server's key, or neither")


class Endpoint:
    """One service, as its clients see it."""

    def __init__(self, state_dir: str | Path | None = None, remote: Remote | None = None) -> None:
        self._remote = remote
        self._state = state_directory(state_dir)

    def __str__(self) -> str:
        return f"{self._remote.host}:{self._remote.port}" if self._remote else str(self._state)

    def connect(self, kind: int, *names: SocketName, **options: int) -> Socket:
        socket: Socket = zmq.Context.instance().socket(kind)
        try:
            # By default ZeroMQ lingers for ever, which would hang the program's exit.
            for option, value in (self._security() | options | {"linger": 0}).items():
                setattr(socket, option, value)
            for name in names:
                socket.connect(self._address(name))
        except (zmq.ZMQError, KeelwatchError) as error:
            socket.close()
            raise KeelwatchError(f"cannot connect to {self}: {error}") from None
        return socket

    def is_absent(self, name: SocketName) -> bool:
        """Whether it is certain that nothing listens."""
        return not self._remote and not (runtime_directory(self._state) / name).exists()

    def _address(self, name: SocketName) -> str:
        if self._remote:
            return tcp_address(self._remote.host, self._remote.port, name)
        path = runtime_directory(self._state) / name
        # ZeroMQ would retry for ever without a word.
        with suppress(FileNotFoundError):
            try:
                path.stat()
                if not os.access(path, os.W_OK):
                    raise PermissionError
            except PermissionError:
                raise KeelwatchError(f"this user is not in the group of {path}") from None
        return f"ipc://{path}"

    def _security(self) -> dict[str, int | bytes]:
        if self._remote is None:
            return {}
        # Keep-alives find a peer that lost power, which sends nothing to end the connection.
        options: dict[str, int | bytes] = {
            "ipv6": ":" in self._remote.host,
            "tcp_keepalive": 1,
            "tcp_keepalive_idle": 5,
            "tcp_keepalive_intvl": 2,
        }
        if self._remote.key and self._remote.server_key:
            options["curve_serverkey"] = public_key(Path(self._remote.server_key))
            options["curve_publickey"], options["curve_secretkey"] = key_pair(
                Path(self._remote.key)
            )
        return options
