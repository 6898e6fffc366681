"""systemd's notify protocol. Outside systemd, all of it does nothing."""

import os
import socket
import time
from contextlib import suppress


class Notifier:
    def __init__(self) -> None:
        self._address = os.environ.get("NOTIFY_SOCKET", "")
        self._period = int(os.environ.get("WATCHDOG_USEC") or 0) / 1e6 / 4
        self._due = 0.0

    def ready(self, status: str = "running") -> None:
        self._send("READY=1", f"STATUS={status}")

    def alive(self) -> None:
        """Call from the loop that does the work, so that a stuck loop is restarted."""
        if self._period and time.monotonic() >= self._due:
            self._due = time.monotonic() + self._period
            self._send("WATCHDOG=1")

    def reloading(self) -> None:
        self._send("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")

    def stopping(self) -> None:
        self._send("STOPPING=1")

    def _send(self, *fields: str) -> None:
        if not self._address:
            return
        address = "\0" + self._address[1:] if self._address[0] == "@" else self._address
        # A newline in a name would otherwise start a field of its own.
        message = "\n".join(field.replace("\n", " ") for field in fields).encode(errors="replace")
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sock, suppress(OSError):
            sock.sendto(message, socket.MSG_DONTWAIT, address)
