"""A manifest: a CSV that gives a label to each log, or to stretches of logs."""

import difflib
import math
from pathlib import Path

import pyarrow as pa
from msgspec import Struct

from keelwatch.errors import KeelwatchError
from keelwatch.sources.cells import decimal_marks, to_numbers
from keelwatch.sources.columns import key, names_and_units
from keelwatch.sources.layout import Record, decoded, records
from keelwatch.sources.logs import is_log
from keelwatch.sources.table import BadRow

MAX_BYTES = 32 << 20
_FIELDS = {
    **dict.fromkeys(("file", "filename", "path", "filepath", "log"), "file"),
    **dict.fromkeys(("label", "class", "condition"), "label"),
    **dict.fromkeys(("start", "starts", "starttime"), "start"),
    **dict.fromkeys(("end", "ends", "endtime", "stop"), "end"),
    "severity": "severity",
    "group": "group",
}


class Entry(Struct, frozen=True, kw_only=True):
    place: str
    file: str
    label: str
    start: float | None
    end: float | None
    severity: float | str | None
    group: str | None


def is_manifest(path: Path) -> bool:
    return _find_header(path) is not None


def read_manifest(path: Path) -> list[Entry]:
    if path.stat().st_size > MAX_BYTES:
        raise KeelwatchError(f"{path}: a manifest can be at most {MAX_BYTES >> 20} MiB")
    if not (found := _find_header(path)):
        raise KeelwatchError(f"{path}: a manifest needs the columns `file` and `label`")
    separator, header = found
    fields = _fields(header, f"{path}, line {header.line + 1}")
    rows = [
        row
        for row in records(decoded(path.read_bytes().splitlines(keepends=True)), separator)
        if row.line > header.line and not _is_remark(row)
    ]
    if not rows:
        raise KeelwatchError(f"{path}: the manifest lists no files")
    marks = decimal_marks((cell for row in rows for cell in row.cells), separator)
    entries = []
    for row in rows:
        place = f"{path}, line {row.line + 1}"
        if any(row.cells[len(header.cells) :]):
            raise KeelwatchError(f"{place}: the row has more cells than the header")
        cells = {name: row.cells[i] for name, i in fields.items() if i < len(row.cells)}
        entries.append(_entry(cells, marks, place))
    if not any(entry.label for entry in entries):
        raise KeelwatchError(f"{path}: every `label` is empty; healthy logs are `normal`")
    return entries


def _find_header(path: Path) -> tuple[str, Record] | None:
    """A log may have a `label` column, or a title about its `file`, but is not a list of logs."""
    with path.open("rb") as file:
        lines = decoded(file.read(1 << 14).splitlines(keepends=True)[:50])
    for separator in ",;\t|":
        rows = list(records(lines, separator))
        for number, row in enumerate(rows):
            names = [_FIELDS.get(key(cell)) for cell in row.cells]
            if "file" not in names:
                continue
            column = names.index("file")
            listed = {cell for below in rows[number + 1 :] for cell in below.cells[column:][:1]}
            logs = [name for name in listed if is_log(Path(name))]
            if "label" in names or (logs and not Path(row.cells[-1]).suffix):
                return separator, row
    return None


def _fields(header: Record, place: str) -> dict[str, int]:
    fields: dict[str, int] = {}
    for index, (name, unit) in enumerate(names_and_units(header.cells)):
        field = _FIELDS.get(key(name))
        if field in ("start", "end") and key(unit) not in ("", "s", "sec", "seconds"):
            raise KeelwatchError(f"{place}: `{field}` must be in seconds")
        if field and (field not in fields or key(name) == field):
            fields[field] = index
    # A misspelt `start` would otherwise label the whole log.
    others = [cell for index, cell in enumerate(header.cells) if index not in fields.values()]
    for cell in others:
        unmet = set(_FIELDS.values()) - set(fields)
        if close := difflib.get_close_matches(key(cell), unmet, n=1, cutoff=0.8):
            raise KeelwatchError(f"{place}: unknown column {cell!r}; did you mean `{close[0]}`?")
    if "label" not in fields:
        raise KeelwatchError(f"{place}: a manifest needs a `label` column")
    return fields


def _is_remark(row: Record) -> bool:
    """An empty row, a row of units or a comment."""
    filled = [cell for cell in row.cells if cell.strip("-[]()`") not in ("", "s")]
    return not filled or (row.cells[0].startswith("#") and not Path(row.cells[0]).suffix)


def _entry(cells: dict[str, str], marks: str, place: str) -> Entry:
    if not cells.get("file"):
        raise KeelwatchError(f"{place}: `file` is empty")
    for name in ("file", "label"):
        if "\N{REPLACEMENT CHARACTER}" in cells.get(name, ""):
            raise KeelwatchError(f"{place}: not UTF-8 text; save the manifest as CSV UTF-8")

    def number(name: str) -> float | None:
        value = to_numbers(pa.array([cells[name]]), marks, name)[0] if cells.get(name) else math.nan
        return None if math.isnan(value) else float(value)

    try:
        start, end = number("start"), number("end")
    except BadRow as error:
        raise KeelwatchError(f"{place}: {error}") from None
    if not 0 <= (start or 0) < (1e9 if end is None else end) <= 1e9:
        raise KeelwatchError(
            f"{place}: `start` must be below `end`, both in seconds from the log's first row"
        )
    try:
        severity: float | str | None = number("severity")
    except BadRow:
        severity = cells["severity"]
    return Entry(
        place=place,
        file=cells["file"],
        label=cells.get("label", ""),
        start=start,
        end=end,
        severity=severity,
        group=cells.get("group") or None,
    )
