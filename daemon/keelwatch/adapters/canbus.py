"""NMEA 2000 straight from a CAN interface. It claims no address and sends no frame."""

import time

import can

from keelwatch.adapters.feed import Feed
from keelwatch.config.address import Address
from keelwatch.errors import KeelwatchError
from keelwatch.messages import nanoseconds
from keelwatch.sources.buses.nmea2000 import Nmea2000Decoder
from keelwatch.sources.buses.nmea2000_lines import can_frame
from keelwatch.sources.buses.sink import Sink


class CanFeed(Feed):
    def __init__(self, address: Address, sink: Sink) -> None:
        super().__init__(sink)
        self._decoder = Nmea2000Decoder(sink)
        interface = address.options.get("interface", "socketcan")
        bitrate = int(address.options.get("bitrate", 250_000))
        try:
            self._bus = can.Bus(address.place, interface, ignore_config=True, bitrate=bitrate)
        except can.CanInterfaceNotImplementedError as error:
            raise KeelwatchError(f"python-can: {error}") from None
        except (can.CanError, ValueError) as error:
            raise OSError(str(error)) from None

    def poll(self, timeout: float) -> None:
        try:
            message = self._bus.recv(timeout)
        except (can.CanError, ValueError) as error:
            raise OSError(str(error)) from None
        if message is None:
            return
        if message.is_error_frame:
            self.sink.skipped["CAN error frame"] += 1
        elif message.is_extended_id and 0 < len(message.data) <= 8:
            frame = can_frame(message.arbitration_id, bytes(message.data))
            self._decoder.receive(frame, time.monotonic_ns(), nanoseconds(message.timestamp))

    def close(self) -> None:
        self._bus.shutdown()
