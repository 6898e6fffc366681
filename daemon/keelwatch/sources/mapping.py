"""From the fields of a bus or a log to a pipeline's channels, in the pipeline's units."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from keelwatch.config.pipeline import Channel
from keelwatch.errors import KeelwatchError
from keelwatch.messages import Block, Floats
from keelwatch.sources.columns import key
from keelwatch.sources.table import Times
from keelwatch.sources.units import conversion

_KINDS = 4096  # Of message, whose routes are remembered.
_NUDGE = 1000  # Nanoseconds between messages of one kind that share a stamp.


class Conversion(Struct, frozen=True):
    """How one field becomes one channel."""

    scale: float
    offset: float
    unavailable: tuple[float, ...]
    unit: str

    @classmethod
    def of(cls, field: str, unit: str, channel: Channel) -> Conversion:
        if channel.scale is not None or channel.offset is not None:
            scale = 1.0 if channel.scale is None else channel.scale
            return cls(scale, channel.offset or 0.0, channel.unavailable, channel.unit)
        # The stages take an angle with no unit to be in degrees.
        wanted = channel.unit or ("deg" if channel.kind == "angle" and unit == "rad" else unit)
        try:
            return cls(*conversion(unit, wanted), channel.unavailable, wanted)
        except KeelwatchError as error:
            advice = "correct the channel's `unit`, or give it a `scale`"
            raise KeelwatchError(f"`{field}` is {error}; {advice}") from None

    def apply(self, values: Floats) -> None:
        """Convert in place."""
        for value in self.unavailable:
            # A marker such as 9.9e37 may have been through single precision.
            values[(values == value) | (values == float(np.float32(value)))] = np.nan
        if (self.scale, self.offset) != (1, 0):
            values *= self.scale
            values += self.offset


class _Route(NamedTuple):
    """Where one channel is in one kind of message."""

    name: str
    rank: int
    """The field's place among the channel's alternatives."""
    column: int
    conversion: Conversion


class Mapper:
    """Picks a pipeline's channels out of series. Of a channel's fields, the first found wins."""

    def __init__(self, channels: Mapping[str, Channel]) -> None:
        self._channels = channels
        self._keys = {key(field) for name, each in channels.items() for field in each.fields(name)}
        self._ranks: dict[str, int] = {}
        self._routes = lru_cache(_KINDS)(self._find_routes)
        self.wants = lru_cache(_KINDS)(self._wants)
        """Whether a message of this name could hold any of the channels."""
        self.seen: dict[str, str] = {}
        """The unit of each channel that has been found so far."""

    def convert(self, batch: Iterable[Block]) -> list[Block]:
        """The series that hold any of the channels, cut down to those."""
        routed = [(series, self._routes(series.channels, series.units)) for series in batch]
        return [
            _converted(series, best)
            for series, routes in routed
            if (best := [each for each in routes if each.rank == self._ranks[each.name]])
        ]

    def block(self, batch: Iterable[Block]) -> Block | None:
        """What a live adapter publishes: the rows of all these series, if any are of use."""
        converted = self.convert(batch)
        return weave(converted, self.seen) if converted else None

    def _wants(self, message: str) -> bool:
        prefix = key(message)
        return any(each.startswith(prefix) for each in self._keys)

    def _find_routes(self, fields: tuple[str, ...], units: tuple[str, ...]) -> list[_Route]:
        exact = {field: column for column, field in enumerate(fields)}
        loose = {key(field): column for field, column in exact.items()}
        routes = []
        for name, channel in self._channels.items():
            for rank, field in enumerate(channel.fields(name)):
                if (column := exact.get(field, loose.get(key(field)))) is not None:
                    conversion = Conversion.of(field, units[column] if units else "", channel)
                    routes.append(_Route(name, rank, column, conversion))
                    self._ranks[name] = min(rank, self._ranks.get(name, rank))
                    self.seen.setdefault(name, conversion.unit)
        return routes


def _converted(series: Block, routes: list[_Route]) -> Block:
    values = series.values[:, [each.column for each in routes]].astype(np.float64, copy=False)
    for column, route in zip(values.T, routes, strict=True):
        route.conversion.apply(column)
    return replace(
        series,
        channels=tuple(each.name for each in routes),
        units=tuple(each.conversion.unit for each in routes),
        values=values,
    )


def weave(batch: Sequence[Block], units: Mapping[str, str]) -> Block:
    """Series as one block with these channels: a row for each time, NaN where one has no sample."""
    own = [_apart(series.times) for series in batch]
    if len(batch) == 1 and batch[0].channels == tuple(units) and own[0] is batch[0].times:
        return replace(batch[0], units=_stated(units))
    times = np.unique(np.concatenate(own))
    columns = {name: index for index, name in enumerate(units)}
    values = np.full((len(times), len(columns)), np.nan)
    for series, stamps in zip(batch, own, strict=True):
        place = np.ix_(times.searchsorted(stamps), [columns[name] for name in series.channels])
        values[place] = np.where(np.isnan(series.values), values[place], series.values)
    return replace(
        batch[-1], channels=tuple(units), units=_stated(units), times=times, values=values
    )


def _stated(units: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(units.values()) if any(units.values()) else ()


def _apart(times: Times) -> Times:
    """Messages that came in one burst share a stamp, and none of them may be lost for that."""
    if (times[1:] > times[:-1]).all():
        return times
    order = np.argsort(times, kind="stable")
    ordered = times[order]
    apart = np.empty_like(times)
    apart[order] = ordered + _NUDGE * (np.arange(len(times)) - ordered.searchsorted(ordered))
    return apart
