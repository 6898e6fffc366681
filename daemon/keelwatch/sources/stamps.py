"""Time columns, in all their spellings, as integer nanoseconds."""

import re
from contextlib import suppress
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from keelwatch.messages import SECOND, Bools, Floats
from keelwatch.sources.table import BadRow, Content, Times

DAY = 86_400 * SECOND
_SCALES = {"s": SECOND, "ms": 10**6, "us": 10**3, "ns": 1, "min": 60 * SECOND, "h": DAY // 24}
_SCALES |= {"d": DAY}
_PRESENT = (1e9 * SECOND, 4.1e9 * SECOND)  # The years 2001 to 2099.
_SPREADSHEET_1970 = 25_569

# Both Python's and Arrow's regular expressions read these.
_DATE = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)"
    r"|\d\d?[ -][a-z]{3,9}[ -](?:\d{4}|\d\d)|[a-z]{3,9} \d\d?,? \d{4}"
)
_STAMP = (
    rf"(?i)^(?:(?P<date>{_DATE}|\d{{8}})(?:t|_|,? +))?(?P<hour>\d{{1,3}}):(?P<minute>[0-5]?\d)"
    r"(?::(?P<second>[0-5]?\d|60)(?:[.,:](?P<fraction>\d{1,9})\d*)?)? ?(?P<half>[ap]m)?"
    r" ?(?:z|utc|gmt)?(?:(?P<sign>[+-])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?$"
)
_STAMP_PATTERN, _DATE_PATTERN = re.compile(_STAMP), re.compile(_DATE, re.IGNORECASE)
_DATE_FORMATS = [
    day + year
    for day in ("%d/%m/", "%m/%d/", "%d.%m.", "%d/%b/", "%d/%B/", "%b/%d/", "%B/%d/")
    for year in ("%Y", "%y")
] + ["%Y/%m/%d", "%Y.%m.%d", "%Y%m%d"]


def stamp_content(cell: str) -> Content | None:
    if ":" in cell and (match := _STAMP_PATTERN.match(cell)):
        return "datetimes" if match["date"] else "times"
    return "dates" if _DATE_PATTERN.fullmatch(cell) else None


def written(stamps: Any) -> tuple[Any, Bools]:
    """The stamps that are not missing, and which rows have them."""
    if isinstance(stamps, np.ndarray):
        known = np.isfinite(stamps)
        return stamps[known], known
    return stamps.drop_null(), _array(stamps.is_valid())


class Clock:
    """Decodes one time column, piece by piece. The first piece settles what its values mean."""

    def __init__(self, name: str, unit: str | None, rate: float | None) -> None:
        self.unit = unit
        """What a numeric column counts."""
        self.dated = False
        """Whether the results are Unix times."""
        self.name = name
        self._rate = rate
        self._first: float | None = None
        self._perhaps_hhmmss = False
        self._last: int | None = None
        self._first_date: str | None = None
        self._formats = _DATE_FORMATS
        self._origin = self._days = 0

    def decode(self, stamps: Any) -> Times:
        return self._numbers(stamps) if isinstance(stamps, np.ndarray) else self._text(stamps)

    def _numbers(self, values: Floats) -> Times:
        if self._first is None:
            self._first = float(values[0])
            self._settle(values)
        if self.unit == "yyyymmddhhmmss":
            digits = pc.cast(pa.array(values.clip(0, 1e15).astype(np.int64)), pa.string())
            return self._text(pc.replace_substring_regex(digits, "(..)(..)(..)$", r" \1:\2:\3"))
        if self._perhaps_hhmmss:
            # Until a minute turns, HHMMSS and a count of seconds give the same intervals.
            self._perhaps_hhmmss = bool(_is_hhmmss(values).all())
            if self._perhaps_hhmmss and (values // 100 != self._first // 100).any():
                self.unit, self._perhaps_hhmmss = "hhmmss", False
                self._last = round(self._first * SECOND)
        if self.unit == "hhmmss":
            self._require(_is_hhmmss(values), values, "is not HHMMSS; set `logs: time_unit`")
            seconds = _from_hhmmss(values) - _from_hhmmss(self._first) + self._first
            return self._past_midnight(np.rint(seconds * 1e6).astype(np.int64) * 1000)
        days = self.dated and self.unit == "d"
        scaled = (values - days * _SPREADSHEET_1970) * _SCALES[self.unit or "s"]
        self._require(np.abs(scaled) < 4.5e18, values, "is too large for a time")
        # Beyond these grains, the digits of a date held in a float are noise.
        grain = 10**6 if days else 1000 if self.dated else 1
        times: Times = np.rint(scaled / grain).astype(np.int64) * grain
        return times

    def _settle(self, values: Floats) -> None:
        middle = float(np.median(values))
        steps = np.diff(np.unique(values))
        step = float(np.median(steps)) if len(steps) else 0.0
        epochs = [u for u in ("s", "ms", "us", "ns") if _is_present(middle * _SCALES[u])]
        serial = _is_present((middle - _SPREADSHEET_1970) * DAY)
        if self.unit is None:
            fitting = self._unit_for_rate(step * len(steps) / len(values), serial)
            if 1.97e13 < middle < 2.1e13:
                self.unit = "yyyymmddhhmmss"
            elif serial and "date" in self.name.lower():
                self.unit = "d"
            else:
                self.unit = fitting or next(iter(epochs), "s")
            whole = bool((values % 1 == 0).all())
            self._perhaps_hhmmss = self.unit == "s" and step < 40 and (whole or middle >= 10_000)
        self.dated = self.unit in epochs or (self.unit == "d" and serial)

    def _unit_for_rate(self, step: float, serial: bool) -> str | None:
        """The unit in which rows come at about the rate that is expected."""
        for unit in ("s", "ms", "us", "ns", "d")[: 5 if serial else 4]:
            if self._rate and 0.3 < step * _SCALES[unit] / SECOND * self._rate < 3:
                return unit
        return None

    def _text(self, text: pa.Array) -> Times:
        for zone in (None, "UTC"):
            with suppress(pa.ArrowInvalid):
                if self._first_date is None and pc.cast(text[:1], pa.timestamp("ns", zone)):
                    times: Times = _array(pc.cast(text, pa.timestamp("ns", zone))).view(np.int64)
                    self.dated = True
                    return times
        if self.dated or self._first_date:  # Spreadsheets leave out the time at midnight.
            text = pc.replace_substring_regex(text, "^([^:]*)$", r"\1 0:00")
        parts = pc.extract_regex(text, _STAMP)
        self._require(_array(parts.is_valid()), text, "is not a date or a time")
        times = _time_of_day(parts)
        dates = parts.field("date").dictionary_encode()
        if dates.dictionary.to_pylist() == [""] and not (self.dated or self._first_date):
            return self._past_midnight(times)
        which = _array(dates.indices)
        days = [self._day(each) for each in dates.dictionary.to_pylist()]
        self._require(np.array([d is not None for d in days])[which], text, "has no valid date")
        times += np.array(days, np.int64)[which] * DAY
        return times

    def _day(self, text: str) -> int | None:
        """Days since 1970. Where 03/04 could be March or April, only intervals are right."""
        first = self._first_date or text
        readings = {f: (_parse_day(first, f), _parse_day(text, f)) for f in self._formats}
        pairs = {f: (a, b) for f, (a, b) in readings.items() if a is not None and b is not None}
        if not pairs:
            return None
        # A log runs from one day into the next, not into the next month.
        start, day = min(pairs.values(), key=lambda pair: abs(pair[1] - pair[0]))
        self._formats = [f for f, (a, b) in pairs.items() if b - a == day - start]
        if self._first_date is None:
            self._first_date, self._origin = first, start
        starts = {pairs[each][0] for each in self._formats}
        self.dated = starts == {self._origin}
        return self._origin + day - start

    def _past_midnight(self, times: Times) -> Times:
        """Times of day as times that go on rising. A late row can step back over midnight."""
        steps = np.diff(times, prepend=times[0] if self._last is None else self._last)
        days = self._days + np.cumsum(steps < -DAY // 2) - np.cumsum(steps > DAY * 0.99)
        self._last, self._days = int(times[-1]), int(days[-1])
        result: Times = times + days * DAY
        return result

    def _require(self, good: Bools, cells: Any, complaint: str) -> None:
        if not good.all():
            row = int(np.argmin(good))
            raise BadRow(row, f"`{str(cells[row])[:40]}` in column `{self.name}` {complaint}")


def _array(values: pa.Array) -> Any:
    return values.to_numpy(zero_copy_only=False)


def _is_present(nanoseconds: float) -> bool:
    return _PRESENT[0] < nanoseconds < _PRESENT[1]


def _is_hhmmss(values: Floats) -> Bools:
    return (values >= 0) & (values < 240_000) & (values % 100 < 60) & (values % 10_000 < 6000)


def _from_hhmmss[T: (float, Floats)](values: T) -> T:
    return values // 10_000 * 3600 + values // 100 % 100 * 60 + values % 100


def _parse_day(text: str, spelling: str) -> int | None:
    with suppress(ValueError):
        day = date.strptime(re.sub("[-, ]+", "/", text), spelling)
        return (day - date(1970, 1, 1)).days if 1900 <= day.year < 2110 else None
    return None


def _time_of_day(parts: pa.StructArray) -> Times:
    def number(name: str) -> Any:
        pad = pc.ascii_rpad if name == "fraction" else pc.ascii_lpad
        return _array(pc.cast(pad(parts.field(name), 9, "0"), pa.int64()))

    def equals(name: str, text: str) -> Any:
        return _array(pc.equal(pc.ascii_lower(parts.field(name)), text))

    hour = number("hour")
    hour = np.where(equals("half", ""), hour, hour % 12 + 12 * equals("half", "pm"))
    zone = (number("zone_hour") * 60 + number("zone_minute")) * np.where(equals("sign", "-"), -1, 1)
    seconds = (hour * 60 + number("minute") - zone) * 60 + number("second")
    times: Times = seconds * SECOND + number("fraction")
    return times
