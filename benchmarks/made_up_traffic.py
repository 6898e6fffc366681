"""Logs of buses, for the benchmark of readers. Each row is one message."""

import math
import struct
from pathlib import Path

START = 1_700_000_000


def write_tlog(path: Path, rows: int) -> None:
    from pymavlink.dialects.v20 import ardupilotmega as mavlink

    with path.open("wb") as file:
        link = mavlink.MAVLink(file, 1, 1)
        for row in range(rows):
            file.write(struct.pack(">Q", START * 10**6 + row * 20_000))
            link.attitude_send(row * 20, *(math.sin(row + axis) for axis in range(6)))


def write_nmea0183(path: Path, rows: int) -> None:
    from pynmeagps import calc_checksum

    with path.open("w") as file:
        for row in range(rows):
            body = f"SDDPT,{20 + 9 * math.sin(row):.3f},0.5,100"
            print(f"{START + row / 50:.2f} ${body}*{calc_checksum(body)}", file=file)


def write_nmea2000(path: Path, rows: int) -> None:
    """An engine's speed and boost, as candump writes them."""
    with path.open("w") as file:
        for row in range(rows):
            data = struct.pack("<BHHbH", 0, 3200 + row % 9000, 1000 + row % 77, 0, 0xFFFF)
            print(f"({START + row / 50:.6f}) can0 09F20007#{data.hex().upper()}", file=file)


WRITERS = {"log.tlog": write_tlog, "log.nmea": write_nmea0183, "log.candump": write_nmea2000}
