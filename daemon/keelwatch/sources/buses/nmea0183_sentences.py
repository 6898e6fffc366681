"""What NMEA 0183's sentences measure: each value's place, its unit, and what can void it."""

from collections.abc import Callable, Iterator
from functools import cache
from math import isfinite
from typing import Final

from keelwatch.sources.series import Fields
from keelwatch.sources.units import conversion

type Cells = list[str]
"""A sentence cut at its commas. The first cell is its address."""
type Reader = Callable[[Cells], float | None]
type Reading = tuple[str, Fields, list[float | None]]
"""An instance, such as `[E1]` or nothing, with its layout and values."""

_SPEEDS: Final = {"N": 1.0, "K": 1 / 1.852, "M": 3600 / 1852, "S": 1609.344 / 1852}


def number(cell: str) -> float | None:
    """Raises ValueError for a cell that is neither empty nor a number."""
    if not cell or cell.isspace():
        return None
    if not isfinite(value := float(cell)):
        raise ValueError(cell)
    return value


def _at(place: int, factor: float = 1.0) -> Reader:
    return lambda cells: (value := number(cells[place])) and value * factor


def _first(*readers: Reader) -> Reader:
    """A value that is given in several units, of which a talker may fill in any."""
    return lambda cells: next((v for read in readers if (v := read(cells)) is not None), None)


def _signed(place: int, negative: str, read: Reader | None = None) -> Reader:
    """The next cell gives the side."""
    plain = read or _at(place)
    return lambda cells: (v := plain(cells)) and (-v if cells[place + 1] == negative else v)


def _unless(place: int, void: str, read: Reader) -> Reader:
    flags = set(void)
    return lambda cells: None if cells[place] in flags else read(cells)


def _degrees(place: int, negative: str) -> Reader:
    def read(cells: Cells) -> float | None:
        return (value := number(cells[place])) and value // 100 + value % 100 / 60

    return _signed(place, negative, read)


def _wind_speed(cells: Cells) -> float | None:
    value = number(cells[3])
    return None if value is None or cells[4] not in _SPEEDS else value * _SPEEDS[cells[4]]


class Sentence:
    def __init__(
        self,
        void: tuple[int, str] | None = None,
        instance: tuple[int, ...] = (),
        **fields: tuple[str, int | Reader],
    ) -> None:
        """`void` is the place of a status, and the letters by which it disowns every value."""
        self._void, self._instance = void and (void[0], set(void[1])), instance
        self._layout = Fields(tuple(fields), tuple(unit for unit, _ in fields.values()))
        self._readers = [_at(r) if isinstance(r, int) else r for _, r in fields.values()]

    def __call__(self, cells: Cells) -> Iterator[Reading]:
        cells += [""] * 20  # Older talkers end early.
        instance = "".join(cells[place] for place in self._instance)
        void = self._void and cells[self._void[0]] in self._void[1]
        values = [None if void else read(cells) for read in self._readers]
        yield instance and f"[{instance}]", self._layout, values


_DEPTH: Final = Sentence(depth=("m", _first(_at(3), _at(1, 0.3048), _at(5, 1.8288))))
_WIND: Final = Sentence(
    angle=("deg", _signed(1, "L")),
    speed=("kn", _first(_at(3), _at(5, _SPEEDS["M"]), _at(7, _SPEEDS["K"]))),
)
_KNOTS: Final = ("kn", _first(_at(5), _at(7, _SPEEDS["K"])))

# By the letter of its type, a transducer's quantity, its unit, and the unit that each code means.
_TRANSDUCERS: Final[dict[str, tuple[str, str, dict[str, str]]]] = {
    "A": ("angle", "deg", {"D": "deg"}),
    "C": ("temperature", "degC", {"C": "degC", "F": "degF", "K": "K"}),
    "D": ("displacement", "m", {"M": "m"}),
    "E": ("level", "%", {"P": "%"}),
    "F": ("frequency", "Hz", {"H": "Hz"}),
    "H": ("humidity", "%", {"P": "%"}),
    "I": ("current", "A", {"A": "A"}),
    "L": ("salinity", "ppt", {"S": "ppt"}),
    "N": ("force", "N", {"N": "N"}),
    "P": ("pressure", "bar", {"B": "bar", "P": "Pa"}),
    "R": ("flow", "L/s", {"l": "L/s", "L": "L/s", "H": "L/h"}),
    "T": ("speed", "rpm", {"R": "rpm"}),
    "U": ("voltage", "V", {"V": "V"}),
    "V": ("volume", "m3", {"M": "m3", "L": "L"}),
}


@cache
def _transducer(kind: str, code: str) -> tuple[Fields, float, float]:
    if (kind, code) == ("V", "P"):  # Many tank gauges give a share of the volume.
        kind = "E"
    name, unit, codes = _TRANSDUCERS.get(kind, ("value", "", {}))
    given = unit if len(codes) == 1 and not code else codes.get(code)
    if given is None:
        return Fields((name,), ("",)), 1.0, 0.0
    return Fields((name,), (unit,)), *conversion(given, unit)


def _transducers(cells: Cells) -> Iterator[Reading]:
    """One that is malformed does not cost the readings of those after it."""
    malformed = None
    for start in range(1, len(cells) - 2, 4):
        kind, text, code, name = (*cells[start : start + 4], "")[:4]
        if kind:
            layout, scale, offset = _transducer(kind[:2], code[:2])
            try:
                value = number(text)
            except ValueError as error:
                value, malformed = None, error
            instance = f"[{name.strip() or start // 4 + 1}]"
            yield instance, layout, [None if value is None else value * scale + offset]
    if malformed:
        raise malformed


SENTENCES: Final[dict[str, Callable[[Cells], Iterator[Reading]]]] = {
    "XDR": _transducers,
    "RPM": Sentence((5, "V"), (1, 2), speed=("rpm", 3), pitch=("%", 4)),
    "RSA": Sentence(
        starboard=("deg", _unless(2, "V", _at(1))), port=("deg", _unless(4, "V", _at(3)))
    ),
    "DBT": _DEPTH, "DBK": _DEPTH, "DBS": _DEPTH,
    "DPT": Sentence(depth=("m", 1), offset=("m", 2)),
    "HDG": Sentence(
        heading=("deg", 1), deviation=("deg", _signed(2, "W")), variation=("deg", _signed(4, "W"))
    ),
    "HDM": Sentence(heading=("deg", 1)),
    "HDT": Sentence(heading=("deg", 1)),
    "THS": Sentence((2, "V"), heading=("deg", 1)),
    "ROT": Sentence((2, "V"), rate=("deg/min", 1)),
    "VHW": Sentence(heading=("deg", 1), magnetic_heading=("deg", 3), speed=_KNOTS),
    "VPW": Sentence(speed=("kn", _first(_at(1), _at(3, _SPEEDS["M"])))),
    "VDR": Sentence(direction=("deg", 1), speed=("kn", 5)),
    "VLW": Sentence(total=("nmi", 1), trip=("nmi", 3)),
    "VBW": Sentence(
        water_ahead=("kn", _unless(3, "V", _at(1))), water_abeam=("kn", _unless(3, "V", _at(2))),
        ground_ahead=("kn", _unless(6, "V", _at(4))), ground_abeam=("kn", _unless(6, "V", _at(5))),
    ),
    "MTW": Sentence(temperature=("degC", 1)),
    "MTA": Sentence(temperature=("degC", 1)),
    "MMB": Sentence(pressure=("bar", _first(_at(3), _at(1, 0.03386389)))),
    "MDA": Sentence(
        pressure=("bar", _first(_at(3), _at(1, 0.03386389))), air_temperature=("degC", 5),
        water_temperature=("degC", 7), humidity=("%", 9), dew_point=("degC", 11),
        wind_direction=("deg", 13), wind_speed=("kn", _first(_at(17), _at(19, _SPEEDS["M"]))),
    ),
    "MWV": Sentence((5, "V"), (2,), angle=("deg", 1), speed=("kn", _wind_speed)),
    "MWD": Sentence(direction=("deg", 1), speed=("kn", _first(_at(5), _at(7, _SPEEDS["M"])))),
    "VWR": _WIND, "VWT": _WIND,
    "VTG": Sentence((9, "N"), course=("deg", 1), speed=_KNOTS),
    "GLL": Sentence((6, "V"), lat=("deg", _degrees(1, "S")), lon=("deg", _degrees(3, "W"))),
    "RMC": Sentence(
        (2, "V"), lat=("deg", _degrees(3, "S")), lon=("deg", _degrees(5, "W")),
        speed=("kn", 7), course=("deg", 8),
    ),
    "GGA": Sentence(
        lat=("deg", _unless(6, "0", _degrees(2, "S"))),
        lon=("deg", _unless(6, "0", _degrees(4, "W"))),
        quality=("", 6), satellites=("", 7), hdop=("", _unless(6, "0", _at(8))),
        altitude=("m", _unless(6, "0", _at(9))),
    ),
    "TRD": Sentence(None, (1,), speed=("", 2), pitch=("", 4), azimuth=("deg", 6)),
    "TRC": Sentence(None, (1,), speed=("", 2), pitch=("", 4), azimuth=("deg", 6)),
}  # fmt: skip
