"""The times that loggers and gateways write beside a line of NMEA."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from functools import lru_cache
from typing import Final

from keelwatch.messages import SECOND

_FRACTION: Final = r"(?:[.,](\d{1,9})\d*)?"


def _fraction(digits: str | None) -> int:
    return int(digits.ljust(9, "0")) if digits else 0


@lru_cache(8)
def _midnight(year: str, month: str, day: str) -> int:
    return int(datetime(int(year), int(month), int(day), tzinfo=UTC).timestamp()) * SECOND


def _of_day(hours: str, minutes: str, seconds: str, digits: str | None = None) -> int:
    return (int(hours) * 3600 + int(minutes) * 60 + int(seconds)) * SECOND + _fraction(digits)


def _dated(found: re.Match[str]) -> int:
    zone = _of_day(found[9], found[10], "0") * int(found[8] + "1") if found[8] else 0
    return _midnight(*found.groups()[:3]) + _of_day(*found.groups()[3:7]) - zone


def _counted(found: re.Match[str]) -> int:
    """Seconds, unless only a finer unit makes it a Unix time of this century."""
    unit: int = SECOND // 1000 ** max((len(found[1].lstrip("0")) - 9) // 3, 0)
    return int(found[1]) * unit + _fraction(found[2]) * unit // SECOND


_CLOCK: Final = rf"(\d\d?):(\d\d):(\d\d){_FRACTION}"
_WITHOUT_COLON: Final[dict[re.Pattern[str], Callable[[re.Match[str]], int]]] = {
    re.compile(rf"\AA(\d\d)(\d\d)(\d\d){_FRACTION}"): lambda found: _of_day(*found.groups()),
    re.compile(r"\A[\s(\[,]*(\d{1,19})(?:\.(\d{1,9})\d*)?(?![\w:/-])"): _counted,
}
_FORMS: Final[dict[re.Pattern[str], Callable[[re.Match[str]], int]]] = {
    re.compile(rf"(\d{{4}})[-/](\d\d)[-/](\d\d)[-T_ ]{_CLOCK}(?:([+-])(\d\d):?(\d\d))?"): _dated,
    re.compile(rf"(?<![\d:]){_CLOCK}"): lambda found: _of_day(*found.groups()),
    re.compile(rf"[\\,]c:(\d{{1,19}}){_FRACTION}"): _counted,  # NMEA 4's TAG block.
    **_WITHOUT_COLON,
}


def stamp_in(text: str) -> int | None:
    """Nanoseconds since 1970, since midnight or since some start. With no zone it is UTC."""
    for form, read in (_FORMS if ":" in text else _WITHOUT_COLON).items():
        if found := form.search(text):
            try:
                return read(found)
            except ValueError:
                return None
    return None
