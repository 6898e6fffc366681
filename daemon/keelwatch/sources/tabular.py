"""A table as blocks: which columns are channels, and when each row was taken."""

from collections.abc import Iterator

import numpy as np

from keelwatch.config.logs import LogSettings
from keelwatch.config.pipeline import Channel, Pipeline
from keelwatch.errors import KeelwatchError
from keelwatch.messages import SECOND, Block, Floats
from keelwatch.sources.columns import find, find_channels, find_time, time_unit
from keelwatch.sources.mapping import Conversion
from keelwatch.sources.stamps import Clock, written
from keelwatch.sources.table import BadRow, Table, Times, even_times
from keelwatch.sources.timeline import Timeline


class TableLog:
    """With no pipeline, each numeric column is a channel."""

    def __init__(self, table: Table, pipeline: Pipeline | None, rate: float | None) -> None:
        settings = pipeline.logs if pipeline else LogSettings()
        self._table, columns = table, table.columns
        found = find_channels(columns, pipeline) if pipeline else {}
        self._time = find_time(columns, settings.time, found.values())
        rest = {i: c for i, c in enumerate(columns) if c.name and i not in self._time}
        if not pipeline:
            numeric = [c.name for c in rest.values() if c.content in ("numbers", "nothing")]
            found = find(columns, numeric)
        if not found:
            raise KeelwatchError("it has no column of numbers")
        self.channels = tuple(found)
        self._columns = list(dict.fromkeys(found.values()))
        self._copies = [self._columns.index(index) for index in found.values()]
        self._conversions = [
            Conversion.of(
                columns[index].name,
                columns[index].unit,
                pipeline.channels[name] if pipeline else Channel(),
            )
            for name, index in found.items()
        ]
        self.text = tuple(each.name for index, each in rest.items() if index not in self._columns)
        """The columns that are neither channels nor the time."""
        self.skipped = table.skipped
        self.rate = table.rate or (pipeline.rate if pipeline else rate)
        """What spaces the rows if their stamps do not."""
        self.clock: Clock | None = None
        if self._time:
            column = columns[self._time[-1]]
            self.clock = Clock(column.name, settings.time_unit or time_unit(column), self.rate)

    def blocks(self) -> Iterator[Block]:
        origin, units = None, tuple(each.unit for each in self._conversions)
        for times, values in self._stamped(self.clock) if self.clock else self._counted():
            if origin is None:
                origin = int(times[0])
                utc = origin if self.clock and self.clock.dated else None
            if len(self._copies) > len(self._columns):  # One column feeds several channels.
                values = values[:, self._copies]
            values = np.require(values, np.float64, "W")
            if (infinite := np.isinf(values)).any():
                values[infinite] = np.nan
            for column, conversion in zip(values.T, self._conversions, strict=True):
                conversion.apply(column)
            yield Block(
                source="log",
                channels=self.channels,
                units=units if any(units) else (),
                times=times - origin if origin else times,
                values=values,
                utc=utc,
            )
        if origin is None:
            raise KeelwatchError("it has no rows of data")

    def _counted(self) -> Iterator[tuple[Times, Floats]]:
        if not self.rate:
            raise KeelwatchError("it has no time column, so give its rate with --rate HZ")
        count = 0
        for rows in self._table.read(self._columns, []):
            if len(rows.values):
                first, count = count, count + len(rows.values)
                yield even_times(first, count, SECOND / self.rate), rows.values

    def _stamped(self, clock: Clock) -> Iterator[tuple[Times, Floats]]:
        timeline = Timeline(self.rate, self.skipped)
        for rows in self._table.read(self._columns, self._time):
            yield from timeline.release(final=False)
            stamps, known = written(rows.stamps)
            if lost := int((~np.isnan(rows.values[~known])).any(axis=1).sum()):
                self.skipped["row with no time"] += lost
            if not known.any():
                continue
            try:
                timeline.add(
                    clock.decode(stamps), rows.values[slice(None) if known.all() else known]
                )
            except BadRow as error:
                place = rows.place(int(np.flatnonzero(known)[error.row]))
                raise KeelwatchError(f"{place}: {error}") from None
        yield from timeline.release(final=True)
