"""Finding the table in a delimited text file: its separator, header, units and first row."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, repeat

import numpy as np
from msgspec import Struct

from keelwatch.errors import KeelwatchError
from keelwatch.sources.cells import MISSING, decimal_marks, is_numeral
from keelwatch.sources.columns import is_time_name, names_and_units
from keelwatch.sources.stamps import stamp_content
from keelwatch.sources.table import Column, Content, is_rising

SEPARATORS = "\t;|, "
HEAD_LINES = 200
MAX_COLUMNS = 4096
_SAMPLE_ROWS = 40
_UNIT = re.compile(r"(?i)[\[(].*|-|%|°.?|.{1,4}/.{1,4}|[mk]?(s|m|g|v|a|w|pa|hz|bar)|deg.?|rad|rpm")


class Record(Struct, frozen=True):
    line: int
    """Where it begins, counting from 0."""
    cells: list[str]


class Layout(Struct, frozen=True, kw_only=True):
    separator: str
    """A space stands for any run of spaces and tabs."""
    marks: str
    """What can be a decimal mark."""
    columns: list[Column]
    header: int | None
    """The line of the names, counting from 0 like `body`."""
    body: int


def decoded(lines: Sequence[bytes]) -> list[str]:
    return [line.decode("utf-8-sig", "replace") for line in lines]


def records(lines: Sequence[str], separator: str) -> Iterator[Record]:
    """Each row that is not an empty line, with its cells trimmed."""
    if separator == " ":
        lines = [" ".join(line.split()) for line in lines]
    reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True), 0
    with suppress(csv.Error):  # A quote that never closes ends the table.
        for cells in reader:
            if cells:
                yield Record(line, [cell.strip() for cell in cells])
            line = reader.line_num


def find_layout(lines: Sequence[str]) -> Layout:
    """The layout of a file that begins with these lines."""
    text = "".join(lines)
    splits = {
        separator: [row for row in records(lines, separator) if any(row.cells)]
        for separator in SEPARATORS
        if separator in text or separator == ";"  # Which serves for a file of one column.
    }
    for separator in sorted(splits, key=lambda each: _regularity(splits[each], each), reverse=True):
        if layout := _lay_out(splits[separator], separator):
            return layout
    where = f" in its first {HEAD_LINES} lines" if len(lines) == HEAD_LINES else ""
    raise KeelwatchError(f"found no rows of data that match a header{where}")


def _regularity(rows: list[Record], separator: str) -> int:
    """How many rows split into the same number of cells."""
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    count = max(widths.values(), default=0)
    # Spaces also come inside dates and after separators, so they are the last resort.
    return min(count, 1) if separator == " " else count if count > len(rows) / 4 else 0


def _lay_out(rows: list[Record], separator: str) -> Layout | None:
    usual = np.median([_count_values(row) for row in rows[-5:]] or [0])
    first = next((i for i, row in enumerate(rows) if _is_data(row, usual)), None)
    if first is None:
        return None
    width = Counter(len(row.cells) for row in rows[first:]).most_common(1)[0][0]
    if width > MAX_COLUMNS:
        raise KeelwatchError(f"a log can have at most {MAX_COLUMNS} columns, not {width}")
    header = max(reversed(rows[:first]), key=_header_score, default=None)
    below = rows[rows.index(header) + 1 :] if header else rows
    skip = next(i for i, row in enumerate(below) if not _is_wordy(row) or row is rows[first])
    sample = [row.cells for row in below[skip:] if len(row.cells) == width][:_SAMPLE_ROWS]
    cells = list(zip(*sample, strict=True))
    if header and len(header.cells) <= len(cells) and not header.cells[0].startswith("#"):
        headings = header.cells
    elif header:
        headings = [header.cells[0].lstrip("# "), *header.cells[1:]]
        headings = headings[1:] if separator == " " and not headings[0] else headings
    else:
        headings = [f"column{number + 1}" for number in range(width)]
    if any(any(column) for column in cells[len(headings) :]) or any(headings[width:]):
        return None
    units = below[0].cells if skip else []
    return Layout(
        separator=separator,
        marks=decimal_marks((cell for row in sample for cell in row), separator),
        columns=_columns(headings[:width], units[:width], cells),
        header=header.line if header else None,
        body=below[skip].line,
    )


def _is_value(cell: str) -> bool:
    return is_numeral(cell) or stamp_content(cell) is not None


def _count_values(row: Record) -> int:
    return sum(cell.lower() in MISSING or _is_value(cell) for cell in row.cells)


def _is_data(row: Record, usual: float) -> bool:
    words = [cell for cell in row.cells if cell.lower() not in MISSING and not _is_value(cell)]
    # A spreadsheet pads `Serial number,1234` with empty cells, which proves nothing.
    padded = bool(words) and row.cells[0] == words[0] and not any(row.cells[2:])
    return (
        any(map(_is_value, row.cells))
        and _count_values(row) - padded * len(row.cells[2:]) > usual / 2
        and not any(map(is_time_name, words))
    )


def _is_wordy(row: Record) -> bool:
    """Whether a row above the data holds units or remarks, rather than damaged data."""
    return not any(_is_value(cell) and cell != "1" for cell in row.cells)


def _header_score(row: Record) -> tuple[int, bool, int]:
    """Names are many and distinct, unlike titles, and do not look like units."""
    names = set(filter(None, row.cells))
    units = sum(bool(_UNIT.fullmatch(name)) for name in names)
    return len(names), any(map(is_time_name, names)), -units - sum(map(_is_value, names))


def _columns(headings: list[str], units: list[str], cells: list[tuple[str, ...]]) -> list[Column]:
    headings = [" ".join(heading.split()) for heading in headings]
    headings += [""] * (len(cells) - len(headings))
    columns = []
    for heading, (name, unit), below, sample in zip(
        headings, names_and_units(headings), chain(units, repeat("")), cells, strict=False
    ):
        unit = unit or below.strip("[]() ")
        content = _content([cell for cell in sample if cell.lower() not in MISSING])
        rising = False
        if content == "numbers":
            with suppress(ValueError):
                rising = is_rising(np.array([c.replace(",", ".") for c in sample if c], float))
        unit = "" if unit == "-" else unit
        columns.append(
            Column(heading=heading, name=name, unit=unit, content=content, rising=rising)
        )
    return columns


def _content(cells: list[str]) -> Content:
    """What most of a column's first cells hold, so that one bad cell is reported as such."""
    votes = Counter[Content](
        stamp_content(cell) or ("numbers" if is_numeral(cell) else "text") for cell in cells[:7]
    )
    return max(votes, key=lambda each: (votes[each], each != "text"), default="nothing")
