"""An adapter's listener in a thread, and stand-ins for the devices that it listens to."""

import os
import socket
import tty
from collections import defaultdict
from contextlib import closing, contextmanager, suppress

import msgspec

from benchmarks.service.rig import in_background, until
from keelwatch.adapters.listener import Listener
from keelwatch.config.adapters import Adapter
from tests.servers import free_port


class Ear(Listener):
    def __init__(self, settings):
        super().__init__(msgspec.convert(settings, Adapter), lambda _: True)
        self.values, self.times, self.units = defaultdict(list), defaultdict(list), {}

    def listen(self, done):
        with closing(self.batches()) as batches:
            for batch in batches:
                for series in batch:
                    self.units |= zip(series.channels, series.units, strict=False)
                    for name, column in zip(series.channels, series.values.T, strict=True):
                        self.times[name] += series.times.tolist()
                        self.values[name] += column.tolist()
                if done.is_set():
                    return

    def hears(self, field, value, send=lambda: None):
        """Sends again until it is heard, since a device does not know who is listening yet."""
        until(lambda: value in self.values[field] or (send() and None), f"{field} = {value}")

    def complains(self, words=""):
        until(lambda: self.trouble and "yet" not in self.trouble and words in self.trouble, words)


@contextmanager
def listening(**settings):
    ear = Ear(settings)
    with in_background(ear.listen):
        yield ear


class Device:
    """It can be plugged in and out. `received` is all that was ever sent to it."""

    received, _open = b"", ()

    def unplug(self):
        self.collect()
        for each in self._open:
            each.close()
        self._open = ()

    def collect(self):
        with suppress(OSError):
            while self._open and (data := self._read()):
                self.received += data
        return self.received


class Serial(Device):
    """A pseudo-terminal behind a link, as udev makes them."""

    def __init__(self, folder, name="tty"):
        self.path = folder / name
        self.url = f"serial://{self.path}?baud=38400"

    def plug(self):
        near, far = os.openpty()
        tty.setraw(far)
        os.set_blocking(near, False)
        self._open = (*self._open, os.fdopen(far, "rb", 0), os.fdopen(near, "r+b", 0))
        self.path.unlink(missing_ok=True)
        self.path.symlink_to(os.ttyname(far))

    def unplug(self):
        self.path.unlink(missing_ok=True)
        super().unplug()

    def write(self, data):
        self._open[-1].write(data)

    def _read(self):
        return self._open[-1].read(4096)


class Tcp(Device):
    """A server, as gateways are."""

    def __init__(self, _):
        self._port = free_port()
        self.url = f"tcp://127.0.0.1:{self._port}"

    def plug(self):
        self._open = (socket.create_server(("127.0.0.1", self._port)),)
        self._open[0].setblocking(False)

    def write(self, data):
        with suppress(BlockingIOError):
            self._open += (self._open[0].accept()[0],)
        with suppress(OSError):
            self._open[-1].sendall(data)

    def _read(self):
        return self._open[-1].recv(4096, socket.MSG_DONTWAIT)


class Caller(Device):
    """A client, of an adapter that waits for it."""

    scheme, kind = "tcpin", socket.SOCK_STREAM

    def __init__(self, _):
        self._port = free_port(self.kind)
        self.url = f"{self.scheme}://127.0.0.1:{self._port}"

    def plug(self):
        """It connects when it has something to say."""

    def write(self, data):
        try:
            if not self._open:
                self._open = (socket.socket(type=self.kind),)
                self._open[0].connect(("127.0.0.1", self._port))
            self._open[0].sendall(data)
        except OSError:
            self.unplug()

    def _read(self):
        return self._open[0].recv(4096, socket.MSG_DONTWAIT)


class Udp(Caller):
    scheme, kind = "udp", socket.SOCK_DGRAM
