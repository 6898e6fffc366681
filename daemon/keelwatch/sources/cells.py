"""Numbers as people and spreadsheets write them."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from keelwatch.messages import Floats
from keelwatch.sources.table import BadRow

MISSING = frozenset({
    "", "-", "--", "---", "?", "nan", "-nan", "na", "n/a", "n.a.", "nat", "<na>", "null", "none",
    "#n/a", "#na", "#div/0!", "#value!", "#num!", "#ref!", "#null!", "#name?",
})  # fmt: skip
SWITCHES = {"true": "1", "on": "1", "yes": "1", "false": "0", "off": "0", "no": "0"}
_MINUS = "\N{MINUS SIGN}"
_NUMBER = r"^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
_SPACE = "[ '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]"
_SPACED = rf"^[+-]?[1-9]\d{{0,2}}({_SPACE}\d{{3}})+([.,]\d*)?$"
"""Unlike a point or a comma, these can only part thousands."""
_NUMERAL = re.compile(rf"(?i)[(+{_MINUS}-]?(\d[\d.,'\s]*|[.,]\d+|inf|infinity)(e[+-]?\d+)?[)-]?")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([.,'\s]\d{3})+([.,]\d*)?")


def is_numeral(cell: str) -> bool:
    """Whether a cell is meant as a number, even in a spelling that `to_numbers` refuses."""
    return bool(_NUMERAL.fullmatch(cell)) or cell.lower() in SWITCHES


def decimal_marks(cells: Iterable[str], separator: str) -> str:
    """The marks that can be decimal in a file with these cells. `1,100` is no evidence."""
    marked = [cell for cell in cells if cell.count(".") + cell.count(",") == 1]
    proven = "".join(
        mark
        for mark in ".,"
        if any(mark in c and is_numeral(c) and not _THOUSANDS.fullmatch(c) for c in marked)
    )
    if proven:
        return proven
    if separator != ";":
        return "."
    return "," if any("," in cell and is_numeral(cell) for cell in marked) else ".,"


def blank_missing(cells: pa.Array) -> pa.Array:
    """Trimmed text, with null for each way of writing that there is no value."""
    text = pc.utf8_trim(cells, ' \t"\N{NO-BREAK SPACE}')
    missing = pc.is_in(pc.ascii_lower(text), pa.array(MISSING, pa.string()))
    return pc.if_else(missing, None, text)


def to_numbers(cells: pa.Array, marks: str, name: str) -> Floats:
    """Text as floats, with NaN where it is missing."""
    text = pc.replace_substring(pc.ascii_lower(blank_missing(cells)), _MINUS, "-")
    switch = pc.index_in(text, pa.array(list(SWITCHES)))
    text = pc.coalesce(pc.take(pa.array(list(SWITCHES.values())), switch), text)
    grouped = pc.match_substring_regex(text, _SPACED)
    text = pc.if_else(grouped, pc.replace_substring_regex(text, _SPACE, ""), text)
    if "." not in marks:
        text = pc.replace_substring(text, ".", "'")  # Perhaps thousands, so it must not parse.
    if "," in marks:
        text = pc.replace_substring(text, ",", ".")
    try:
        return np.asarray(pc.cast(text, pa.float64()).to_numpy(zero_copy_only=False))
    except pa.ArrowInvalid:
        row = pc.index(pc.match_substring_regex(text, _NUMBER), False).as_py()
        raise BadRow(row, _complaint(cells[row].as_py().strip(), marks, name)) from None


def _complaint(cell: str, marks: str, name: str) -> str:
    place = f"`{cell[:40]}` in column `{name}`"
    if _THOUSANDS.fullmatch(cell):
        return f"{place} seems to have thousands separators; save the numbers without them"
    if is_numeral(cell):
        return f"{place} is not a plain number, such as -12{marks[0]}5"
    return f"{place} is not a number; leave the cell empty if there is no value"
