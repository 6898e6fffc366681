"""What the reader of a log format provides: named columns, and their rows in file order."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, Protocol, SupportsInt

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from keelwatch.messages import Floats

type Times = NDArray[np.int64]
type Content = Literal["numbers", "datetimes", "dates", "times", "text", "nothing"]


class Column(Struct, frozen=True, kw_only=True):
    heading: str
    """As the file spells it, perhaps with a unit."""
    name: str
    unit: str = ""
    content: Content = "numbers"
    rising: bool = False
    """Whether its first values could be a clock's."""


class Rows(Struct, frozen=True, kw_only=True, eq=False):
    values: Floats
    """Rows by channels. NaN means unavailable."""
    stamps: Any
    """The time column as it is written: a NumPy array of floats, Arrow strings, or None."""
    place: Callable[[int], str]
    """Where one of these rows is in the file, for an error message."""


class Table(Protocol):
    columns: list[Column]
    rate: float | None
    """Rows a second, if the file states it."""
    skipped: Counter[str]
    """How many rows have been left out so far, by reason."""

    def read(self, channels: Sequence[int], time: Sequence[int]) -> Iterator[Rows]:
        """Read these columns. Two `time` columns are a date and a time of day, to be joined."""


class BadRow(Exception):
    """Raised by code that knows a row's index in its `Rows`, but not its place in the file."""

    def __init__(self, row: SupportsInt, reason: str) -> None:
        super().__init__(reason)
        self.row = int(row)


def even_times(first: int, end: int, period: float, origin: int = 0) -> Times:
    """The times of these rows of an evenly sampled series, whose period is in nanoseconds."""
    if period.is_integer():
        step = int(period)
        return np.arange(origin + first * step, origin + end * step, step)
    times = np.arange(first, end, dtype=np.float64)
    times *= period
    whole = np.rint(times, out=times).astype(np.int64)
    return whole + origin if origin else whole


def is_rising(values: Floats) -> bool:
    rises, falls = (values[1:] > values[:-1]).sum(), (values[1:] < values[:-1]).sum()
    return bool(rises >= len(values) / 2 > 0 and falls <= rises / 10)
