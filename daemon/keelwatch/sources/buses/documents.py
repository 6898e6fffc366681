"""The numbers in a JSON value, for the protocols that carry JSON."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Final

from keelwatch.sources.buses.sink import Sink
from keelwatch.sources.series import Fields

MAX_DEPTH: Final = 8
MAX_FIELDS: Final = 1024
MAX_BYTES: Final = 1 << 18
SWITCHES: Final = {"on": 1.0, "true": 1.0, "off": 0.0, "false": 0.0}


def put_document(
    sink: Sink, name: str, sender: str, value: object, units: dict[str, str] | None = None
) -> bool:
    """Says whether it held any number. `units` are by key, and "" is the value's own."""
    found = dict(_numbers(value, "", MAX_DEPTH))
    if len(found) > MAX_FIELDS:
        sink.skipped[f"message with over {MAX_FIELDS} numbers"] += 1
    elif found:
        layout = _layout(tuple(found), tuple((units or {}).get(key, "") for key in found))
        sink.put(name, sender, layout, list(found.values()))
    return bool(found)


_layout = lru_cache(4096)(Fields)


def _numbers(value: object, key: str, depth: int) -> Iterator[tuple[str, float | None]]:
    match value:
        case None:
            yield key, None
        case int() | float():
            yield key, float(value) if abs(value) < 1e300 else None
        case str() if value.strip().lower() in SWITCHES:
            yield key, SWITCHES[value.strip().lower()]
        case str():
            try:
                yield key, float(value)
            except ValueError:
                return
        case dict() if depth:
            for name, inner in value.items():
                yield from _numbers(inner, f"{key}.{name}" if key else name, depth - 1)
        case list() if depth:
            for index, inner in enumerate(value):
                yield from _numbers(inner, f"{key}[{index}]" if key else str(index), depth - 1)
