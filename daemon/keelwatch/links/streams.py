"""Bytes to and from a serial port, TCP or UDP. Any trouble is an OSError: close and open again."""

import select
import socket
import termios
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Final, Self

from keelwatch.config.address import Address

TIMEOUT: Final = 3.0
"""Seconds for a connection or a write."""
MAX_CLIENTS: Final = 32
_CHUNK: Final = 1 << 16


class Link(ABC):
    @abstractmethod
    def read(self, timeout: float) -> bytes:
        """What has come, as soon as anything has. Nothing, if the time ran out."""

    @abstractmethod
    def write(self, data: bytes) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open_link(address: str) -> Link:
    parsed = Address.parse(address)
    return _LINKS[parsed.scheme](parsed)


def readable(timeout: float, *files: Any) -> list[Any]:
    return select.select(files, [], [], max(timeout, 0))[0]


class _Serial(Link):
    def __init__(self, address: Address) -> None:
        import serial

        try:
            self._port = serial.Serial(
                address.place,
                int(address.options["baud"]),
                parity=address.options.get("parity", "N"),
                stopbits=int(address.options.get("stop_bits", 1)),
                timeout=0,
                write_timeout=TIMEOUT,
                exclusive=True,  # Two readers would each get half of every message.
            )
        except (ValueError, termios.error) as error:
            raise OSError(f"the port refuses these settings: {error}") from None

    def read(self, timeout: float) -> bytes:
        return bytes(self._port.read(_CHUNK)) if readable(timeout, self._port) else b""

    def write(self, data: bytes) -> None:
        self._port.write(data)

    def close(self) -> None:
        self._port.close()


class _TcpClient(Link):
    def __init__(self, address: Address) -> None:
        self._socket = socket.create_connection((address.place, address.port), TIMEOUT)

    def read(self, timeout: float) -> bytes:
        if not readable(timeout, self._socket):
            return b""
        if data := self._socket.recv(_CHUNK):
            return data
        raise ConnectionError("the other end closed the connection")

    def write(self, data: bytes) -> None:
        self._socket.sendall(data)

    def close(self) -> None:
        self._socket.close()


class _TcpServer(Link):
    """Writes to every client and reads from any. One that leaves or stalls is dropped."""

    def __init__(self, address: Address) -> None:
        family, place = _resolve(address)
        self._server = socket.create_server(place[:2], family=family)
        self._server.setblocking(False)
        self._clients: list[socket.socket] = []

    def read(self, timeout: float) -> bytes:
        for ready in readable(timeout, self._server, *self._clients):
            if ready is self._server:
                self._accept()
            elif ready in self._clients:
                with suppress(OSError):
                    if data := ready.recv(_CHUNK):
                        return bytes(data)
                self._drop(ready)
        return b""

    def write(self, data: bytes) -> None:
        self._accept()
        for client in self._clients.copy():
            try:
                client.sendall(data)
            except OSError:
                self._drop(client)

    def close(self) -> None:
        for each in (self._server, *self._clients):
            each.close()

    def _accept(self) -> None:
        with suppress(BlockingIOError, ConnectionError):
            while True:
                self._clients.append(self._server.accept()[0])
                self._clients[-1].setblocking(False)
                if len(self._clients) > MAX_CLIENTS:
                    self._drop(self._clients[0])

    def _drop(self, client: socket.socket) -> None:
        self._clients.remove(client)
        client.close()


class _Udp(Link):
    """`udp` listens, and answers whoever spoke last. `udpout` sends to its address."""

    def __init__(self, address: Address) -> None:
        family, place = _resolve(address)
        self._listens = address.scheme == "udp"
        self._peer = None if self._listens else place
        self._socket = socket.socket(family, socket.SOCK_DGRAM)
        self._socket.settimeout(TIMEOUT)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        try:
            # No SO_REUSEADDR: sharing a port would take the ground station's telemetry from it.
            if self._listens:
                self._socket.bind(place)
        except OSError:
            self.close()
            raise

    def read(self, timeout: float) -> bytes:
        if not readable(timeout, self._socket):
            return b""
        data, sender = self._socket.recvfrom(_CHUNK)
        if self._listens:
            self._peer = sender
        return data

    def write(self, data: bytes) -> None:
        if self._peer:
            self._socket.sendto(data, self._peer)

    def close(self) -> None:
        self._socket.close()


def _resolve(address: Address) -> tuple[socket.AddressFamily, Any]:
    found = socket.getaddrinfo(address.place, address.port, type=socket.SOCK_DGRAM)
    family, _, _, _, place = min(found)  # IPv4, if the name has both: instruments seldom have IPv6.
    return family, place


_LINKS: dict[str, Callable[[Address], Link]] = {
    "serial": _Serial,
    "tcp": _TcpClient,
    "tcpin": _TcpServer,
    "udp": _Udp,
    "udpout": _Udp,
}
