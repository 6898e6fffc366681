"""What a log's columns mean: their names and units, which is the time, and which a pipeline's."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence

from keelwatch.config.pipeline import Pipeline
from keelwatch.errors import KeelwatchError
from keelwatch.sources.table import Column

TIME_UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), "s"),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), "ms"),
    **dict.fromkeys(("us", "μs", "usec", "micros", "microseconds"), "us"),
    **dict.fromkeys(("ns", "nsec", "nanos", "nanoseconds"), "ns"),
    **dict.fromkeys(("min", "minutes"), "min"),
    **dict.fromkeys(("h", "hr", "hours"), "h"),
    **dict.fromkeys(("d", "days"), "d"),
    "hhmmss": "hhmmss",
}
_UNIT = f"(?P<unit>{'|'.join(TIME_UNITS)})?"
_TIME = re.compile(
    "(?:%|unix|epoch|utc|gps|local|elapsed|rel|relative|sample|log|sys|system)?"
    "(?:time|timestamp|datetime|stamp|utc|epoch|elapsed|zeit|tiempo)"
    f"(?:utc|unix|epoch|local|boot|elapsed)?{_UNIT}"
)
# `T` is as often a temperature, so these count only if their values rise.
_PERHAPS_TIME = re.compile(f"(?:t|ts|date|uptime|clock|(?=sec|milli|micro)){_UNIT}")
# `accel[0]` is an element, not a unit.
_WITH_UNIT = re.compile(r"(.*?[^\s_])[\s_]*(?:\[(?!\d+\])([^\[\]]*)\]|\((?!\d+\))([^()]*)\))")


def key(name: str) -> str:
    """A name without the differences that people do not count: case, spaces and dividers."""
    return re.sub(r"[\s_./-]", "", unicodedata.normalize("NFKC", name).casefold()) or name


def is_time_name(heading: str) -> bool:
    return bool(_TIME.fullmatch(key(_split_unit(heading)[0])))


def names_and_units(headings: Sequence[str]) -> list[tuple[str, str]]:
    """Split `depth [m]`, but not `oil (port)` beside `oil (starboard)`."""
    pairs = [_split_unit(heading) for heading in headings]
    uses = Counter(name for name, _ in pairs)
    return [p if uses[p[0]] == 1 else (h, "") for p, h in zip(pairs, headings, strict=True)]


def _split_unit(heading: str) -> tuple[str, str]:
    match = _WITH_UNIT.fullmatch(heading[:256])
    return (match[1], (match[2] or match[3] or "").strip()) if match else (heading, "")


def time_unit(column: Column) -> str | None:
    """The unit that a heading such as `time [ms]` or `TimeUS` states."""
    match = _TIME.fullmatch(key(column.name)) or _PERHAPS_TIME.fullmatch(key(column.name))
    return TIME_UNITS.get(key(column.unit)) or TIME_UNITS.get(match["unit"] if match else "")


def find_time(columns: Sequence[Column], named: str | None, taken: Collection[int]) -> list[int]:
    """The time column, a date and a time of day, or none. `taken` ones are channels."""
    free = {i: c for i, c in enumerate(columns) if i not in taken and c.content != "nothing"}
    likeness = {index: _clock_likeness(column, index) for index, column in free.items()}
    chosen = max(likeness, key=likeness.__getitem__) if any(likeness.values()) else None
    if named and (chosen := find(columns, [named]).get(named)) is None:
        raise missing_columns([named], columns, set(taken))
    if chosen is None:
        return []
    dates, times = ([i for i in free if free[i].content == each] for each in ("dates", "times"))
    if chosen in times:
        return [*dates[:1], chosen]
    return [chosen, *times[:1]] if chosen in dates else [chosen]


def _clock_likeness(column: Column, index: int) -> int:
    stamps = column.content in ("datetimes", "times")
    if is_time_name(column.heading):
        return 4 if stamps or column.rising else 2
    if stamps:
        return 3
    perhaps = _PERHAPS_TIME.fullmatch(key(column.name)) or (index == 0 and time_unit(column))
    return bool(perhaps) and column.rising


def find(columns: Sequence[Column], names: Collection[str]) -> dict[str, int]:
    """The column of each name that has one. An exact spelling beats a loose one."""
    found: dict[str, int] = {}
    for spell in (str, key):
        spelt: dict[str, set[int]] = {}
        for index in set(range(len(columns))) - set(found.values()):
            for text in (columns[index].name, columns[index].heading):
                spelt.setdefault(spell(text), set()).add(index)
        for name in names:
            matches = sorted(spelt.pop(spell(name), ())) if name not in found else []
            if len(matches) > 1:
                first, second = matches[0] + 1, matches[1] + 1
                raise KeelwatchError(f"columns {first} and {second} are both `{name}`; rename one")
            if matches:
                found[name] = matches[0]
    return {name: found[name] for name in names if name in found}


def find_channels(columns: Sequence[Column], pipeline: Pipeline) -> dict[str, int]:
    """The column of each of a pipeline's channels. They must feed at least one monitor fully."""
    fields = {name: channel.fields(name) for name, channel in pipeline.channels.items()}
    places = find(columns, dict.fromkeys(field for each in fields.values() for field in each))
    found = {name: places[f] for name, each in fields.items() for f in each[::-1] if f in places}
    needs = [dict.fromkeys((*pipeline.inputs(m), *pipeline.compared(m))) for m in pipeline.monitors]
    lacking = min(([name for name in need if name not in found] for need in needs), key=len)
    if lacking:
        raise missing_columns([fields[name][0] for name in lacking], columns, set(found.values()))
    return found


def missing_columns(names: list[str], columns: Sequence[Column], used: set[int]) -> KeelwatchError:
    spare = {key(c.name): c.name for i, c in enumerate(columns) if i not in used and c.name}
    parts = []
    for name in names[:8]:
        close = difflib.get_close_matches(key(name), spare, n=2, cutoff=0.5)
        near = " or ".join(f"`{spare[each]}`" for each in close)
        parts.append(f"`{name}`" + (f" (is it {near}?)" if near else ""))
    more = f" and {len(names) - 8} more" if len(names) > 8 else ""
    others = ", ".join(list(spare.values())[:20])
    has = f"; its other columns are {others}" if others else ""
    return KeelwatchError(f"no column {', '.join(parts)}{more}, which the pipeline needs{has}")
