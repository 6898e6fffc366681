"""The manifest's severities, as numbers on a scale for each fault."""

import re
from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from keelwatch.config.model import SeverityScale
from keelwatch.messages import is_healthy
from keelwatch.training.takes import Take

_GRADES = (
    "none zero",
    "incipient slight low mild minor light small",
    "medium moderate mid",
    "high severe bad major heavy large serious",
    "critical extreme",
)
_WORDS = {word: float(rank) for rank, words in enumerate(_GRADES) for word in words.split()}
_AMOUNT = re.compile(r"(\d*[.,]?\d+) ?([^\d.,-]*)")
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
_GROWTH = 0.6  # Of the way from one level to the next, counting at most four levels.


def grade(takes: Sequence[Take]) -> tuple[list[Take], dict[str, SeverityScale], list[str]]:
    """The takes with a number or None as severity, each fault's scale, and what was left out."""
    stated = defaultdict[str, set[float | str]](set)
    for take in takes:
        if take.severity is not None and take.label and not is_healthy(take.label):
            stated[take.label].add(take.severity)
    numbers, scales, notes = dict[tuple[str, object], float](), {}, []
    for label, severities in sorted(stated.items()):
        try:
            levels = _levels(severities)
        except ValueError as error:
            notes.append(f"`{label}` gets no severity: {error}")
            continue
        numbers |= {(label, severity): level for severity, level in levels.items()}
        least, worst, count = min(levels.values()), max(levels.values()), len({*levels.values()})
        growth = _GROWTH * (worst - least) / min(count - 1, 3)
        scales[label] = SeverityScale(least, worst, float(f"{growth:.3g}"))
    graded = [replace(take, severity=numbers.get((take.label, take.severity))) for take in takes]
    return graded, scales, notes


def _levels(severities: set[float | str]) -> dict[float | str, float]:
    amounts = {each: _amount(each) for each in sorted(severities, key=str)}
    if len({unit for number, unit in amounts.values() if number}) > 1:
        raise ValueError("its severities are not all in one unit")
    if len({number for number, _ in amounts.values()}) < 2:
        raise ValueError("it takes logs at two severities or more")
    return {each: number for each, (number, _) in amounts.items()}


def _amount(severity: float | str) -> tuple[float, str]:
    """A number and its unit, from such as 0.5, `25 %` or `Slight`."""
    if not isinstance(severity, str):
        if 0 <= severity < 1e30:
            return severity, ""
    elif (word := severity.casefold()) in _WORDS:
        return _WORDS[word], "in words"
    elif (found := _AMOUNT.fullmatch(word)) and not _THOUSANDS.fullmatch(found[1]):
        return float(found[1].replace(",", ".")), found[2]
    raise ValueError(f"cannot rank {severity!r}; use numbers from 0 up, or low, medium and high")
