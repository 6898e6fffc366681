"""Message-shaped data, live or recorded: many kinds of message, each with its own fields and times.

A series is a `Block` that holds messages of one kind, under the names and units of their fields.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Final

import numpy as np
from msgspec import Struct

from keelwatch.messages import SECOND, Block, Floats
from keelwatch.sources.table import Times

LATENESS: Final = 10 * SECOND
"""How far out of order a message may be. A longer step back is a clock that was reset."""
BATCH_VALUES: Final = 1 << 17

type Wanted = Callable[[str], bool]
"""Whether anything is needed of the message with this name, which may lack its instance."""


class Fields(Struct, frozen=True, cache_hash=True):
    """The numbers in one kind of message. Make it once, and keep it for the next of its kind."""

    names: tuple[str, ...]
    """In full, as in `ATTITUDE.roll` or `BAT[1].Volt`."""
    units: tuple[str, ...] = ()
    """One for each name, or none at all."""
    unavailable: tuple[float | None, ...] = ()
    """For each name, the value by which the protocol says that there is none; or none at all."""
    scales: tuple[float, ...] = ()
    """For each name, what turns its value into its unit; or none at all."""

    def series(self, times: Times, values: Floats, utc: int | None = None) -> Block:
        """Takes over `values`, which are rows by fields."""
        values = np.require(values, np.float64, "W")
        absent = np.isinf(values)
        if self.unavailable:
            absent |= values == np.array(self.unavailable, np.float64)
        if absent.any():
            values[absent] = np.nan
        if self.scales:
            values *= self.scales
        return Block(
            source="log", channels=self.names, units=self.units, times=times, values=values, utc=utc
        )


class Gatherer:
    """Collects messages one at a time, and hands them on as one series for each kind."""

    def __init__(self, skipped: Counter[str], utc: int | None = None) -> None:
        self.utc = utc
        """The Unix time at which the messages' clock read zero: 0 if they are Unix times."""
        self._skipped = skipped
        self._held: dict[Fields, tuple[list[int], list[float | None]]] = {}
        self._size = self._shift = 0
        self._newest = -(1 << 62)

    def add(self, fields: Fields, time: int, values: Iterable[float | None]) -> bool:
        """Take one value for each field, with None for a missing one. Says whether to `take`."""
        time += self._shift
        if time > self._newest:
            self._newest = time
        elif time < self._newest - LATENESS:
            self._skipped["step back of the clock"] += 1
            self._shift += self._newest - time
            time = self._newest
        if (held := self._held.get(fields)) is None:
            held = self._held[fields] = [], []
        held[0].append(time)
        held[1].extend(values)
        self._size += len(fields.names) + 1
        return self._size >= BATCH_VALUES

    def take(self) -> list[Block]:
        held, self._held, self._size = self._held, {}, 0
        return [
            fields.series(
                np.array(times, np.int64),
                np.array(values, np.float64).reshape(len(times), len(fields.names)),
                self.utc,
            )
            for fields, (times, values) in held.items()
            if fields.names
        ]


class MessageLog(ABC):
    """What the reader of a message-shaped format provides."""

    ordered = False
    """Whether its series are sorted, with all of each batch before all of the next."""
    rate: float | None = None
    """The pipeline's or the user's, for a log with no clock at all. It is set before `read`."""
    time: str | None = None
    """Where the reader found its times, if there is more than one way."""

    def __init__(self) -> None:
        self.skipped = Counter[str]()
        """What has been left out so far, by reason."""
        self.text: set[str] = set()
        """The messages seen so far that hold no numbers."""

    @abstractmethod
    def read(self, wanted: Wanted) -> Iterator[list[Block]]:
        """Batches of series, each at most `LATENESS` behind the last. `wanted` only saves work."""
