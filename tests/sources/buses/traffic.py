"""Made-up traffic, encoded by each protocol's own library."""

from nmea2000.backend import DATABASE, canboat
from pymavlink.dialects.v20 import all as mavlink
from pynmeagps import calc_checksum

START = 1_700_000_000


class Vehicle:
    """`vehicle.attitude(...)` is the frame of pymavlink's `attitude_encode(...)`."""

    def __init__(self, system=1, component=1, *, old=False):
        self.link, self.old = mavlink.MAVLink(None, system, component), old

    def __getattr__(self, name):
        encode = getattr(self.link, f"{name}_encode")
        return lambda *args, **more: encode(*args, **more).pack(self.link, self.old)

    def beat(self, *, armed=False):
        return self.heartbeat(12, 3, 128 * armed, 0, 4)

    def rolled(self, roll, millis=0):
        return self.attitude(millis, roll, 0, 0, 0, 0, 0)


def tlog(timed):
    return b"".join(round((START + at) * 1e6).to_bytes(8) + frame for at, frame in timed)


def sentence(content):
    return f"${content}*{calc_checksum(content)}\r\n"


def can_frames(message, source=7, sequence=0, **fields):
    """Identifiers and data. The fields are in SI units, so a speed is in hertz."""
    info, payload = DATABASE.pgn_info(message), DATABASE.encode(message, fields)
    fast = info.packet_type == "Fast"
    parts = canboat.fast_packet_fragment(sequence % 8, payload) if fast else [payload]
    return [(canboat.can_id_compose(2, info.pgn, source, 255), part) for part in parts]


def rpm(speed, **more):
    return can_frames("engineParametersRapidUpdate", speed=speed / 60, **{"instance": 0} | more)


def candump(timed):
    return "".join(
        f"({START + at:.6f}) can0 {identifier:08X}#{data.hex()}\n"
        for at, frames in timed
        for identifier, data in frames
    )
