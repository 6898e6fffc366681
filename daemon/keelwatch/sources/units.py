"""Converting between the units in which vessels' buses and logs state their values."""

import math
import unicodedata
from typing import Final, NamedTuple

from keelwatch.errors import KeelwatchError

_DEGREE: Final = math.pi / 180
_GRAVITY: Final = 9.80665
_KNOT: Final = 1852 / 3600
_GALLON: Final = 3.785411784e-3

# For each quantity, the spellings of each unit and its size. Letter case counts only where two
# units differ by nothing else.
_SIZES: Final[dict[str, dict[str, float]]] = {
    "length": {
        "m meter meters metre metres": 1, "dm": 0.1, "cm": 0.01, "mm": 1e-3, "um μm": 1e-6,
        "km": 1e3, "ft feet": 0.3048, "in inch": 0.0254, "fathom fathoms": 1.8288, "nmi NM": 1852,
    },
    "speed": {
        "m/s mps": 1, "dm/s": 0.1, "cm/s": 0.01, "mm/s": 1e-3, "km/h kph": 1 / 3.6,
        "kn kt kts knot knots": _KNOT, "ft/s": 0.3048, "in/s ips": 0.0254, "mph": 0.44704,
    },
    "acceleration": {
        "m/s2 m/s/s": 1, "cm/s2 cm/s/s": 0.01, "mm/s2": 1e-3, "g": _GRAVITY,
        "mG mg": _GRAVITY / 1000,
    },
    "angle": {
        "rad radian radians": 1, "mrad": 1e-3, "deg degree degrees degheading": _DEGREE,
        "cdeg": _DEGREE / 100, "degE5": _DEGREE / 1e5, "degE7": _DEGREE / 1e7,
    },
    "rate of turn": {
        "rad/s": 1, "mrad/s": 1e-3, "deg/s dps": _DEGREE, "cdeg/s": _DEGREE / 100,
        "deg/min": _DEGREE / 60, "rpm r/min": math.tau / 60, "Hz rps": math.tau,
    },
    "temperature": {"K kelvin": 1, "degC C celsius": 1, "cdegC": 0.01, "degF F fahrenheit": 5 / 9},
    "pressure": {
        "Pa": 1, "hPa mbar": 100, "kPa": 1e3, "MPa": 1e6, "dbar": 1e4, "bar": 1e5,
        "psi": 6894.757293168, "inHg": 3386.389, "atm": 101_325,
    },
    "voltage": {"V volt volts": 1, "cV": 0.01, "mV": 1e-3, "uV μV": 1e-6, "kV": 1e3},
    "current": {"A amp amps": 1, "dA": 0.1, "cA": 0.01, "mA": 1e-3},
    "charge": {"Ah A.h": 1, "mAh mA.h": 1e-3, "As A.s": 1 / 3600},
    "power": {"W watt": 1, "mW": 1e-3, "kW": 1e3, "MW": 1e6},
    "energy": {"J": 1, "hJ": 100, "kJ": 1e3, "Wh W.h": 3600, "kWh": 3.6e6},
    "magnetic field": {"T": 1, "uT μT": 1e-6, "nT": 1e-9, "gauss": 1e-4, "mgauss": 1e-7},
    "time": {"s sec": 1, "ms": 1e-3, "us μs": 1e-6, "ns": 1e-9, "min": 60, "h hr": 3600},
    "share": {"ratio": 1, "% percent": 0.01, "d%": 1e-3, "c%": 1e-4, "ppt": 1e-3, "ppm": 1e-6},
    "volume": {"m3": 1, "L": 1e-3, "mL cm3": 1e-6, "gal": _GALLON},
    "flow": {
        "m3/s": 1, "m3/h": 1 / 3600, "L/s": 1e-3, "L/min": 1e-3 / 60, "L/h": 1e-3 / 3600,
        "gal/h gph": _GALLON / 3600,
    },
}  # fmt: skip
_ZEROS: Final = {"degC": 273.15, "cdegC": 273.15, "degF": 459.67 * 5 / 9}


class _Unit(NamedTuple):
    quantity: str
    size: float
    zero: float


_UNITS: Final = {
    spelling: _Unit(quantity, size, _ZEROS.get(spellings.split()[0], 0.0))
    for quantity, sizes in _SIZES.items()
    for spellings, size in sizes.items()
    for spelling in spellings.split()
}
# `Nm` is a torque, `mS` a conductance and `t` a mass, so these must be spelt exactly.
_EXACT: Final = {"nm", "mw", "ms", "us", "μs", "s", "t", "f", "h", "mpa", "as"}
_ANY_CASE: Final = {
    name.casefold(): u for name, u in _UNITS.items() if name.casefold() not in _EXACT
}


def _find(unit: str) -> _Unit | None:
    spelt = unicodedata.normalize("NFKC", unit).replace("°", "deg").replace("^", "")
    spelt = spelt.replace(" ", "").replace("/sec", "/s")
    return _UNITS.get(spelt) or _ANY_CASE.get(spelt.casefold())


def quantity(unit: str) -> str | None:
    """What a unit measures, if it is a known one."""
    found = _find(unit)
    return found.quantity if found else None


def conversion(given: str, wanted: str) -> tuple[float, float]:
    """The scale and offset between two units. An unknown one may be another spelling of either."""
    old, new = _find(given), _find(wanted)
    if old is None or new is None:
        return 1.0, 0.0
    if old.quantity != new.quantity:
        raise KeelwatchError(f"in {given} ({old.quantity}), not in {wanted} ({new.quantity})")
    return old.size / new.size, (old.zero - new.zero) / new.size
