"""Each MAVLink message as numbers in plain units, from pymavlink's definitions."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module, resources
from operator import itemgetter
from typing import Any, Final, NamedTuple
from xml.etree import ElementTree

from keelwatch.sources.series import Fields
from keelwatch.sources.units import conversion

DIALECTS: Final = "pymavlink.dialects.v20"
_LONGEST_ARRAY: Final = 32
# Requests, transfers and other vessels' positions say nothing of this vehicle's condition.
_NOT_TELEMETRY: Final = re.compile(
    "PARAM_|MISSION_(?!CURRENT)|COMMAND_|LOG|REMOTE_LOG|FILE_|DATA|SET_|OPEN_DRONE|ADSB_|AIS_"
    "|TIMESYNC|PING|STATUSTEXT|SERIAL_|TUNNEL|CAN|.*(REQUEST|VERSION|INFORMATION|_ACK$|_DATA$)"
)
_NOT_A_VALUE: Final = re.compile(r"time_(boot_ms|(unix_)?usec)|target(_system|_component)?")
_PLAIN_UNITS: Final = {
    coded: plain
    for plain, codes in {
        "V": "mV cV", "A": "cA mA", "degC": "cdegC", "deg": "cdeg degE5 degE7", "%": "d% c%",
        "m": "mm cm dm", "m/s": "mm/s cm/s dm/s", "m/s2": "mG m/s/s", "rad/s": "mrad/s", "Wh": "hJ",
    }.items()
    for coded in codes.split()
}  # fmt: skip
_LIMITS: Final = {
    f"{'U' * (not signed)}INT{bits}_MAX": (1 << bits - signed) - 1
    for bits in (8, 16, 32)
    for signed in (0, 1)
}
# Zero means "none" in these, though only their descriptions or the autopilots say so.
_NONE_IF_ZERO: Final = re.compile(
    r"BATTERY_STATUS\.(time_remaining|voltages_ext)|SERVO_OUTPUT_RAW\.servo\d+_raw"
    r"|(GPS2?_RAW(_INT)?|GLOBAL_POSITION_INT|AHRS2)\.(lat|lon|lng|\w+_acc)"
    r"|(RAW|SCALED|HIGHRES)_IMU\d?\.temperature"
)

type Unpacked = tuple[Any, ...]


class Message(NamedTuple):
    name: str
    size: int
    unpack: Callable[[bytes], Unpacked]
    layout: Fields
    pick: Callable[[Unpacked], Unpacked]
    """The values that `layout` names."""
    places: dict[str, int]
    """Where each field starts among the unpacked values."""
    instance: int | None


def dialect() -> Any:
    return import_module(f"{DIALECTS}.all")


@cache
def message(number: int) -> Message:
    kind = dialect().mavlink_map[number]
    types = dict(zip(kind.fieldnames, kind.fieldtypes, strict=True))
    places, lengths, place = {}, {}, 0
    for name, length in zip(kind.ordered_fieldnames, kind.lengths, strict=True):
        places[name], lengths[name] = place, 0 if types[name] == "char" else length
        place += length
    fields = [] if _NOT_TELEMETRY.match(kind.msgname) else list(_numbers(kind, places, lengths))
    indexes, names, units, markers, scales = zip(*fields, strict=True) if fields else [()] * 5
    return Message(
        name=kind.msgname,
        size=kind.unpacker.size,
        unpack=kind.unpacker.unpack,
        layout=Fields(names, units, markers, scales),
        pick=itemgetter(*indexes) if len(indexes) > 1 else lambda row: (row[indexes[0]],),
        places=places,
        instance=places.get(kind.instance_field),
    )


def _numbers(
    kind: Any, places: dict[str, int], lengths: dict[str, int]
) -> Iterator[tuple[int, str, str, float | None, float]]:
    for name in kind.fieldnames:
        length, full = lengths[name], f"{kind.msgname}.{name}"
        if name == kind.instance_field or _NOT_A_VALUE.fullmatch(name) or length > _LONGEST_ARRAY:
            continue
        coded = kind.fieldunits_by_name.get(name, "")
        unit = _PLAIN_UNITS.get(coded, coded)
        marker = 0 if _NONE_IF_ZERO.fullmatch(full) else _markers().get(full)
        for index in range(length):
            label = f"{name}[{index}]" if length > 1 else name
            yield places[name] + index, label, unit, marker, conversion(coded, unit)[0]


@cache
def _markers() -> dict[str, float]:
    """What means "not available" in each field. pymavlink ships that only in its XML."""
    markers = {}
    for name in ("minimal", "standard", "common", "ardupilotmega", "development"):
        root = ElementTree.fromstring(resources.read_binary(DIALECTS, f"{name}.xml"))
        for each in root.iter("message"):
            for field in each.iterfind("field[@invalid]"):
                text = field.attrib["invalid"].strip("[]:")
                if text in _LIMITS or re.fullmatch(r"-?[\d.]+|0x\w+", text):
                    value = _LIMITS.get(text) or (int(text, 16) if "x" in text else float(text))
                    markers[f"{each.get('name')}.{field.get('name')}"] = value
    return markers
