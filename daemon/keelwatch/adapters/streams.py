"""The protocols that arrive as a stream of bytes."""

import time
from collections.abc import Callable
from typing import Final

from keelwatch.adapters.feed import Feed
from keelwatch.config.adapters import MavlinkSource, Nmea0183Source, Nmea2000Source
from keelwatch.config.pipeline import did_you_mean
from keelwatch.errors import KeelwatchError
from keelwatch.links.streams import open_link
from keelwatch.sources.buses.mavlink import MavlinkDecoder
from keelwatch.sources.buses.mavlink_messages import dialect
from keelwatch.sources.buses.nmea0183 import Nmea0183Decoder
from keelwatch.sources.buses.nmea2000 import Nmea2000Decoder
from keelwatch.sources.buses.nmea2000_lines import Frame
from keelwatch.sources.buses.sink import Sink

REQUEST_EVERY: Final = 10.0
"""Seconds. An autopilot forgets when it restarts, and a ground station may set other rates."""
COMPONENT: Final = 193
"""The third onboard computer. BlueOS's own services have the numbers beside it."""


class StreamFeed(Feed):
    def __init__(self, url: str, sink: Sink, decode: Callable[[bytes, int], None]) -> None:
        super().__init__(sink)
        self._decode = decode
        self.link = open_link(url)

    def poll(self, timeout: float) -> None:
        if data := self.link.read(timeout):
            self._decode(data, time.monotonic_ns())

    def close(self) -> None:
        self.link.close()


class MavlinkFeed(StreamFeed):
    def __init__(self, source: MavlinkSource, sink: Sink) -> None:
        numbers = {kind.msgname: number for number, kind in dialect().mavlink_map.items()}
        for name in source.request.keys() - numbers:
            raise KeelwatchError(f"MAVLink has no message `{name}`{did_you_mean(name, numbers)}")
        self._requests = {numbers[name]: 1e6 / rate for name, rate in source.request.items()}
        self._due = 0.0
        self._decoder = MavlinkDecoder(sink, source.system)
        super().__init__(source.url, sink, self._decoder.feed)
        self._out = dialect().MAVLink(self.link, srcComponent=COMPONENT)

    def poll(self, timeout: float) -> None:
        super().poll(timeout)
        if self._requests and self._decoder.vehicle and time.monotonic() >= self._due:
            self._due = time.monotonic() + REQUEST_EVERY
            self._request(*self._decoder.vehicle)

    def _request(self, system: int, component: int) -> None:
        """As a part of the vehicle, with no heartbeat: no failsafe may take it for a pilot."""
        self._out.srcSystem, command = system, dialect().MAV_CMD_SET_MESSAGE_INTERVAL
        for request in self._requests.items():
            self._out.command_long_send(system, component, command, 0, *request, 0, 0, 0, 0, 0)


def nmea0183_feed(source: Nmea0183Source, sink: Sink) -> Feed:
    decoder = Nmea0183Decoder(sink)

    def decode(data: bytes, now: int) -> None:
        # Some talkers send a sentence to a datagram, with no line end.
        whole = source.url.startswith("udp:") and data[-3:-2] == b"*"
        decoder.feed(data + b"\n" * whole, now)

    return StreamFeed(source.url, sink, decode)


def nmea2000_feed(source: Nmea2000Source, sink: Sink) -> Feed:
    if source.address.scheme == "can":
        from keelwatch.adapters.canbus import CanFeed

        return CanFeed(source.address, sink)
    if source.gateway == "ngt1":
        return Ngt1Feed(source, sink)
    return StreamFeed(source.url, sink, Nmea2000Decoder(sink).feed)


class Ngt1Feed(StreamFeed):
    """The gateway passes on little until it is told to. That goes to it, and not to the bus."""

    def __init__(self, source: Nmea2000Source, sink: Sink) -> None:
        from nmea2000.backend import canboat

        self._codec, self._decoder = canboat.GatewayCodec("ngt1"), Nmea2000Decoder(sink)
        self._opening: bytes = self._codec.open()
        super().__init__(source.url, sink, self._receive)

    def poll(self, timeout: float) -> None:
        if self._opening:
            self.link.write(self._opening)
            self._opening = b""
        super().poll(timeout)

    def _receive(self, data: bytes, now: int) -> None:
        for event, content in self._codec.receive(data):
            if event == "frame":
                _, pgn, source, destination, payload = content
                self._decoder.receive(Frame(pgn, source, destination, payload, whole=True), now)
            elif event == "error":
                self.sink.skipped["bad frame"] += 1
