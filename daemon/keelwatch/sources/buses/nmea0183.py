"""NMEA 0183, from a talker or from a text log."""

import re
from collections.abc import Iterator
from datetime import date
from functools import lru_cache
from typing import Final

from keelwatch.messages import SECOND
from keelwatch.sources.buses.clocks import DAY
from keelwatch.sources.buses.lines import LineDecoder, LineLog
from keelwatch.sources.buses.nmea0183_sentences import SENTENCES, Cells, Reading
from keelwatch.sources.buses.sink import Sink
from keelwatch.sources.series import Fields

SIGNATURE: Final = (
    rb"[$!][A-Z][A-Z0-9]{3,5},[ -~]{0,200}\*[0-9A-Fa-f]{2}|(?m:^\$[A-Z]{5},.*\s+\$[A-Z]{5},)"
)

# The last start in a line, as a torn sentence runs into the next.
_SENTENCE: Final = re.compile(r"(.*)[$!]([A-Z][A-Z0-9]{3,9},[^*]*)(?:\*([0-9A-Fa-f]{2})(.*))?")
_CLOCKS: Final = {"ZDA": 1, "RMC": 1, "GGA": 1, "GNS": 1, "GLL": 5}
# AIS, satellites, routes, radar targets, alerts and text.
_NOT_MEASUREMENTS: Final = re.compile(
    "VD[MO]|GS[AV]|ZDA|RM[AB]|AP[AB]|B..|XT.|W[CNP].|RTE|T[LTUX].|A[A-L].|HBT|DS[CE]|DTM|CDIN|DGY"
)


class Nmea0183Decoder(LineDecoder[Cells]):
    """A sentence's talker is its sender. pynmeagps reads those that `SENTENCES` does not."""

    def __init__(self, sink: Sink) -> None:
        import pynmeagps

        super().__init__(sink)
        self._library = pynmeagps
        self._checksum = lru_cache(1024)(pynmeagps.calc_checksum)
        self._checked: set[str] = set()

    def parse(self, line: str) -> tuple[str, Cells] | None:
        if not (found := _SENTENCE.fullmatch(line)):
            if not line.isspace():
                self.sink.skipped["line that is no sentence"] += 1
            return None
        before, content, checksum, after = found.groups()
        cells = content.split(",")
        if checksum is None:
            # Old talkers send none. From one that does, a sentence without is torn.
            if cells[0] in self._checked or not content.isascii():
                self.sink.skipped["torn sentence"] += 1
                return None
        elif checksum.upper() == self._checksum(content):
            self._checked.add(cells[0])
        else:
            self.sink.skipped["bad checksum"] += 1
            return None
        if "$" in before:
            self.sink.skipped["torn sentence"] += 1
            before = before.partition("$")[0]
        self.sink.heard += 1
        return before or after or "", cells

    def decode(self, frame: Cells) -> None:
        talker, name = _split(frame[0])
        if not self.sink.wanted(name):
            return
        try:
            for instance, layout, values in SENTENCES.get(name, self._other)(frame):
                self.sink.put(name + instance, talker, layout, values)
        except ValueError:
            self.sink.skipped["malformed field"] += 1

    def told_time(self, frame: Cells) -> tuple[str, int] | None:
        if (place := _CLOCKS.get(frame[0][2:])) is None:
            return None
        try:
            text = frame[place]
            seconds = int(text[:2]) * 3600 + int(text[2:4]) * 60 + float(text[4:])
            time = round(seconds * SECOND) + _date(frame)
        except ValueError, IndexError, OverflowError:
            return None
        return (frame[0], time) if 0 <= seconds <= 86_400 else None

    def beat(self, frame: Cells) -> tuple[str, None] | None:
        name = frame[0][2:]
        if name not in SENTENCES:
            return None
        # One talker may send several of these in turn.
        instance = {"XDR": frame[4:5], "MWV": frame[2:3], "RPM": frame[1:3]}.get(name, [])
        return " ".join([frame[0], *instance]), None

    def _other(self, cells: Cells) -> Iterator[Reading]:
        talker, name = _split(cells[0])
        if _NOT_MEASUREMENTS.fullmatch(name.removeprefix("P") if talker == "P" else name):
            return
        library = self._library
        try:
            message = library.NMEAReader.parse(f"${','.join(cells)}*00", validate=library.VALNONE)
        except library.NMEAParseError, library.NMEATypeError:
            raise ValueError from None
        if message is None or "V" in cells:  # Which values a V voids is not known, so all go.
            return
        for field, value in vars(message).items():
            if isinstance(value, int | float) and not field.startswith("_"):
                yield "", _lone(field), [value]


@lru_cache(1024)
def _lone(field: str) -> Fields:
    return Fields((field,), ("",))


def _split(address: str) -> tuple[str, str]:
    """A proprietary sentence has no talker, and keeps its P."""
    return ("P", address) if address[0] == "P" else (address[:2], address[2:])


def _date(cells: Cells) -> int:
    """The start of the day that a sentence gives, or zero."""
    if cells[0].endswith("ZDA") and all(cells[2:5]):
        day, month, year = cells[2:5]
    elif cells[0].endswith("RMC") and cells[9]:
        day, month, year = cells[9][:2], cells[9][2:4], cells[9][4:]
    else:
        return 0
    found = date(int(year) + 2000 * (len(year) < 3), int(month), int(day))
    return (found - date(1970, 1, 1)).days * DAY


class Nmea0183Log(LineLog[Cells]):
    decoder = Nmea0183Decoder
