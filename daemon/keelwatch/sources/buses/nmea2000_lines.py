"""The ways in which gateways and loggers write NMEA 2000 as text."""

import re
from base64 import b64decode
from collections.abc import Callable
from functools import reduce
from operator import xor
from typing import Final, NamedTuple


class Frame(NamedTuple):
    pgn: int
    source: int
    destination: int
    data: bytes
    whole: bool | None
    """Whether it is a whole message rather than one CAN frame. None where the form is silent."""


def can_frame(identifier: int, data: bytes) -> Frame:
    pgn, destination = identifier >> 8 & 0x3FFFF, 255
    if pgn & 0xFF00 < 0xF000:  # Then its last byte is an address.
        pgn, destination = pgn & ~0xFF, pgn & 0xFF
    return Frame(pgn, identifier & 0xFF, destination, data, whole=False)


def _can(identifier: str, data: str) -> Frame:
    return can_frame(int(identifier, 16), bytes.fromhex(data))


def _sized_can(identifier: str, size: str, data: str) -> Frame:
    return _of_size(_can(identifier, data), size)


def _plain(pgn: str, source: str, destination: str, size: str, data: str) -> Frame:
    payload = bytes.fromhex(data.replace(",", " "))
    whole = None if len(payload) == 8 else True
    return _of_size(Frame(int(pgn), int(source), int(destination), payload, whole), size)


def _actisense(source: str, destination: str, pgn: str, data: str) -> Frame:
    return Frame(int(pgn, 16), int(source, 16), int(destination, 16), bytes.fromhex(data), True)


def _seasmart(content: str, pgn: str, source: str, data: str, checksum: str) -> Frame:
    _verify(content, checksum)
    return Frame(int(pgn, 16), int(source, 16), 255, bytes.fromhex(data), whole=True)


def _shipmodul(content: str, pgn: str, source: str, data: str, checksum: str) -> Frame:
    _verify(content, checksum)
    return Frame(int(pgn, 16), int(source, 16), 255, bytes.fromhex(data)[::-1], whole=None)


def _verify(content: str, checksum: str) -> None:
    if reduce(xor, content.encode(), int(checksum, 16)):
        raise ValueError(content)


def _ikonvert(pgn: str, source: str, destination: str, data: str) -> Frame:
    return Frame(int(pgn), int(source), int(destination), b64decode(data, validate=True), True)


def _of_size(frame: Frame, size: str) -> Frame:
    if len(frame.data) < int(size):
        raise ValueError(size)
    return frame


# `H` is a hexadecimal digit. Whatever comes before a match may be a stamp.
_FORMS: Final[dict[str, Callable[..., Frame]]] = {
    r",[0-7],(\d{5,6}),(\d{1,3}),(\d{1,3}),(\d{1,4}),(HH(?:,HH)*)\s*$": _plain,  # canboat
    r" \S+ ([01]H{7})#((?:HH){1,8})(?: [RT])?\s*$": _can,  # candump -l
    r"(?: [RT] |(?m:^))([01]H{7})((?: HH){1,8})\s*$": _can,  # Yacht Devices RAW
    r"(?:[a-z]\S* +|<0x)([01]H{7})>? +\[([1-8])\] +(HH(?: HH){0,7})(?: +'.*')?\s*$": _sized_can,
    r"(?:(?<=\d) |(?m:^))(HH)(HH)H (H{5}) ((?:HH)+)\s*$": _actisense,  # Actisense ASCII
    r"\$(PCDIN,(H{6}),H{8},(HH),((?:HH)+))\*(HH)": _seasmart,
    r"\$(MXPGN,(H{6}),[0-7]H(HH),((?:HH)+))\*(HH)": _shipmodul,
    r"!PDGY,(\d{5,6}),[0-7],(\d{1,3}),(\d{1,3}),[\d.]+,([\w+/=]+)\s*$": _ikonvert,
}
FORMS: Final = [(re.compile(f.replace("H", "[0-9A-Fa-f]")), read) for f, read in _FORMS.items()]

# Two in a row, so that a log of NMEA 0183 with a few of these in it stays what it is.
_ANY: Final = "|".join(form.pattern.removesuffix(r"\s*$") for form, _ in FORMS)
SIGNATURE: Final = rf"(?:{_ANY})[ RT]*[\r\n]+[^\r\n]{{0,60}}?(?:{_ANY})".encode()
