"""The service's sockets, the lock that keeps them its own, and who may use each."""

import fcntl
import grp
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Final, Literal

import zmq
from zmq.auth.thread import ThreadAuthenticator

from keelwatch.config.service import Listen, ServiceSettings
from keelwatch.errors import KeelwatchError
from keelwatch.transport import keys
from keelwatch.transport.addresses import Socket, SocketName, runtime_directory, tcp_address
from keelwatch.transport.frames import MAX_FRAME
from keelwatch.transport.protocol import MAX_REQUEST, Broadcast, topic
from keelwatch.transport.wire import encode

type Right = Literal["read", "command", "publish"]

LINK: Final = "sockets"
"""In the state directory, a link to the runtime directory."""
MAX_PARTS: Final = 4

# ZeroMQ drops the connection of a peer that exceeds the size, and tells no one. So there is a
# margin, within which the service can still say what is wrong.
_SOCKETS: Final[dict[SocketName, tuple[int, Right, int]]] = {
    "alarms": (zmq.PUB, "read", MAX_REQUEST),
    "verdicts": (zmq.PUB, "read", MAX_REQUEST),
    "queries": (zmq.ROUTER, "read", MAX_REQUEST),
    "commands": (zmq.ROUTER, "command", MAX_REQUEST),
    "samples": (zmq.ROUTER, "publish", 2 * MAX_FRAME),
}


class Access:
    """The keys and groups that the settings name, read and checked."""

    def __init__(self, settings: ServiceSettings, folder: Path) -> None:
        listen = settings.listen or Listen()
        self.address = (listen.host, listen.port) if settings.listen else None
        self.secret_file = folder / listen.key if listen.key else None
        self.secret = keys.key_pair(self.secret_file)[1] if self.secret_file else None
        files = {"read": listen.read, "command": listen.command, "publish": listen.publish}
        self.keys = {
            right: {keys.public_key(folder / name) for name in names}
            for right, names in files.items()
        }
        groups = {"command": settings.groups.command, "publish": settings.groups.publish}
        self.groups = {right: _group_id(name) for right, name in groups.items() if name}

    def check_same_sockets(self, bound: Access) -> None:
        """A reload can change who is allowed, but not the sockets themselves."""
        if (self.address, self.secret, self.groups) != (bound.address, bound.secret, bound.groups):
            raise KeelwatchError("a change of address, server key or groups needs a restart")


class Sockets:
    def __init__(self, state: Path, access: Access) -> None:
        self.access = access
        self.folder = runtime_directory(state)
        self._sockets: dict[SocketName, Socket] = {}
        with ExitStack() as stack:
            stack.enter_context(_locked(self.folder, state))
            stack.enter_context(_linked(state / LINK, self.folder))
            self._context = stack.enter_context(zmq.Context())
            if access.secret:
                stack.callback(self._authenticate().stop)
            for name in _SOCKETS:
                self._bind(name, stack)
            self.close = stack.pop_all().close

    def __getitem__(self, name: SocketName) -> Socket:
        return self._sockets[name]

    def broadcast(self, name: SocketName, message: Broadcast) -> None:
        self._sockets[name].send_multipart([topic(message), encode(message)])

    def receive(self, name: SocketName) -> list[bytes] | None:
        """The peer's identity and the first few frames of its message, if one is waiting."""
        socket = self._sockets[name]
        if not int(socket.get(zmq.EVENTS)) & int(zmq.POLLIN):
            return None
        parts = [socket.recv(), socket.recv()]
        while socket.get(zmq.RCVMORE):
            parts = [*parts, socket.recv()][: MAX_PARTS + 1]
        return parts

    def _bind(self, name: SocketName, stack: ExitStack) -> None:
        kind, right, size = _SOCKETS[name]
        self._sockets[name] = socket = stack.enter_context(self._context.socket(kind))
        socket.linger, socket.maxmsgsize, socket.rcvhwm = 100, size, 16
        socket.sndhwm = 1000 if kind == zmq.PUB else 16
        address = f"ipc://{self.folder / name}"
        try:
            socket.bind(address)
            stack.callback((self.folder / name).unlink, missing_ok=True)
            os.chown(self.folder / name, -1, self.access.groups.get(right, -1))
            (self.folder / name).chmod(0o660)
            # A listener keeps the options that it was bound with, so CURVE applies to TCP alone.
            if self.access.secret:
                socket.curve_server, socket.curve_secretkey = True, self.access.secret
                socket.zap_domain = right.encode()
            if self.access.address:
                host, port = self.access.address
                socket.ipv6, socket.tcp_keepalive = ":" in host, 1
                socket.bind(address := tcp_address(host, port, name))
        except zmq.ZMQError as error:
            raise KeelwatchError(
                f"cannot listen on {address}: {zmq.strerror(error.errno or 0)}"
            ) from None

    def _authenticate(self) -> ThreadAuthenticator:
        """Without this, CURVE would accept any client's key."""
        authenticator = ThreadAuthenticator(self._context)
        authenticator.start()
        for right in self.access.keys:
            authenticator.configure_curve_callback(right, self)
        return authenticator

    def callback(self, domain: str, key: bytes) -> bool:
        """The authenticator's question: whether this key has the right that `domain` names."""
        return key in self.access.keys.get(domain, ())


def _group_id(name: str) -> int:
    try:
        group = grp.getgrnam(name).gr_gid
    except KeyError:
        raise KeelwatchError(f"`service.groups`: there is no group `{name}`") from None
    if os.geteuid() and group not in (os.getegid(), *os.getgroups()):
        raise KeelwatchError(f"`service.groups`: this user is not in the group `{name}`")
    return group


@contextmanager
def _locked(folder: Path, state: Path) -> Iterator[None]:
    """A second bind would silently take the sockets over, so the lock comes first.

    It is on the folder itself, which also keeps systemd-tmpfiles from cleaning it out.
    """
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise KeelwatchError(f"{state}: another service is using this directory") from None
        os.fchmod(descriptor, 0o750)
        yield
        with suppress(OSError):
            folder.rmdir()
    finally:
        os.close(descriptor)


@contextmanager
def _linked(link: Path, folder: Path) -> Iterator[None]:
    with suppress(OSError):
        if link.is_symlink():
            link.unlink()
        link.symlink_to(folder)
    try:
        yield
    finally:
        with suppress(OSError):
            if link.is_symlink():
                link.unlink()
