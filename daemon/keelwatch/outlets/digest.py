"""The board in at most 32 bytes, for acoustic and satellite links. The docs give the layout."""

import binascii
import struct
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Final

from msgspec import Struct

from keelwatch.errors import KeelwatchError
from keelwatch.messages import PRIORITIES, Alarm, Priority
from keelwatch.outlets.board import FIRST_NUMBER, STATES, Board, State, needs_operator, number

VERSION: Final = 1
MAX_SIZE: Final = 32
HANDLINGS: Final = ("unacknowledged", "acknowledged", "quiet", "over")

_HEAD: Final = struct.Struct(">BIHB")
_ENTRY, _CHECKSUM = 3, 2


class Entry(Struct, frozen=True):
    number: int
    ids: list[str]
    """Those of the known ids that have this number: as a rule, one."""
    priority: Priority
    handling: str


class Digest(Struct, frozen=True):
    utc: str
    state: State
    flood: bool
    seq: int
    """The low 16 bits."""
    standing: int
    """How many alarms there are, of which `alarms` are the most urgent."""
    alarms: list[Entry]


def encode(board: Board, unix_time: int, size: int = MAX_SIZE) -> bytes:
    status, alarms = board.status, board.by_urgency()
    first = VERSION << 4 | bool(status and status.flood) << 3 | STATES.index(board.state)
    seq = status.seq if status else 0
    data = _HEAD.pack(first, unix_time % (1 << 32), seq % (1 << 16), min(len(alarms), 255))
    data += b"".join(map(_entry, alarms[: (size - _HEAD.size - _CHECKSUM) // _ENTRY]))
    return data + _checksum(data)


def decode(data: bytes, ids: Iterable[str] = ()) -> Digest:
    """Zeros after the end, with which a modem may fill its frame, are ignored."""
    if data and data[0] >> 4 != VERSION:
        raise KeelwatchError(f"not a summary in format {VERSION}, which this Keelwatch reads")
    # The longest first would take padding for entries, since zeros keep a CRC at zero.
    ends = range(_HEAD.size, min(len(data), MAX_SIZE) - 1, _ENTRY)
    whole = (end for end in ends if data[end : end + _CHECKSUM] == _checksum(data[:end]))
    end = next((end for end in whole if not any(data[end + _CHECKSUM :])), None)
    if end is None or data[0] & 7 >= len(STATES):
        raise KeelwatchError("the summary is damaged or cut short: its checksum is wrong")
    first, unix_time, seq, standing = _HEAD.unpack_from(data)
    names: dict[int, list[str]] = {}
    for alarm_id in dict.fromkeys(ids):
        names.setdefault(number(alarm_id), []).append(alarm_id)
    entries = (int.from_bytes(data[at : at + _ENTRY]) for at in range(_HEAD.size, end, _ENTRY))
    return Digest(
        utc=f"{datetime.fromtimestamp(unix_time, UTC):%Y-%m-%dT%H:%M:%SZ}",
        state=STATES[first & 7],
        flood=bool(first & 8),
        seq=seq,
        standing=standing,
        alarms=[_read_entry(bits, names) for bits in entries],
    )


def _entry(alarm: Alarm) -> bytes:
    handling = "acknowledged" if alarm.state == "acknowledged" else "quiet"
    handling = "unacknowledged" if needs_operator(alarm) else handling if alarm.active else "over"
    bits = PRIORITIES.index(alarm.priority) << 22 | HANDLINGS.index(handling) << 20
    return (bits | number(alarm.id) - FIRST_NUMBER).to_bytes(_ENTRY)


def _read_entry(bits: int, names: dict[int, list[str]]) -> Entry:
    code = FIRST_NUMBER + (bits & 0xFFFFF)
    return Entry(code, names.get(code, []), PRIORITIES[bits >> 22], HANDLINGS[bits >> 20 & 3])


def _checksum(data: bytes) -> bytes:
    return binascii.crc_hqx(data, 0xFFFF).to_bytes(_CHECKSUM)
