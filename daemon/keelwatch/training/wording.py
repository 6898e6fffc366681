"""Amounts of data, in words."""

from collections.abc import Sequence
from typing import Protocol


class Named(Protocol):
    @property
    def name(self) -> str: ...


def recordings(count: int) -> str:
    return f"{count:,} recording{'s' * (count != 1)}"


def some(logs: Sequence[Named]) -> str:
    """The first one's name, and how many more there are."""
    return logs[0].name + (f" and {len(logs) - 1} more" if len(logs) > 1 else "")


def duration(seconds: float) -> str:
    size, unit = (
        (1, "s") if seconds < 120 else (60, "minutes") if seconds < 7200 else (3600, "hours")
    )
    return f"{float(f'{seconds / size:.3g}'):,g} {unit}"
