"""Reading a recorded log, in any format, as blocks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from keelwatch.config.logs import LogSettings
from keelwatch.config.pipeline import Pipeline
from keelwatch.errors import KeelwatchError
from keelwatch.messages import SECOND, Block, Floats
from keelwatch.sources.columns import find, find_channels, find_time, time_unit
from keelwatch.sources.delimited import DelimitedTable
from keelwatch.sources.matlab import MatlabTable
from keelwatch.sources.stamps import Clock, written
from keelwatch.sources.table import BadRow, Table, Times
from keelwatch.sources.timeline import Timeline

FORMATS: dict[str, Callable[[Path], Table]] = {
    ".csv": DelimitedTable,
    ".tsv": DelimitedTable,
    ".txt": DelimitedTable,
    ".dat": DelimitedTable,
    ".mat": MatlabTable,
}


def read_log(path: Path | str, pipeline: Pipeline | None = None) -> Iterator[Block]:
    """A log's rows in time order, from time 0, with channels spelt as in the pipeline."""
    return Log(Path(path), pipeline).blocks()


class Log:
    """A log whose columns have been identified. With no pipeline, each numeric one is a channel."""

    def __init__(self, path: Path, pipeline: Pipeline | None = None, rate: float | None = None):
        self.path = path
        settings = pipeline.logs if pipeline else LogSettings()
        with self._naming_the_file():
            self._table = _open(path)
            columns = self._table.columns
            self._channels = find_channels(columns, pipeline) if pipeline else {}
            self._time = find_time(columns, settings.time, self._channels.values())
            rest = [c for i, c in enumerate(columns) if c.name and i not in self._time]
            if not pipeline:
                numeric = [c.name for c in rest if c.content in ("numbers", "nothing")]
                self._channels = find(columns, numeric)
            if not self._channels:
                raise KeelwatchError("it has no column of numbers")
        self.channels = tuple(self._channels)
        self.units = tuple(columns[index].unit for index in self._channels.values())
        self.text = tuple(column.name for column in rest if column.name not in self._channels)
        """The columns that are neither channels nor the time."""
        self.skipped = self._table.skipped
        self.rate = self._table.rate or (pipeline.rate if pipeline else rate)
        """What spaces the rows if their stamps do not."""
        self.clock: Clock | None = None
        if self._time:
            column = columns[self._time[-1]]
            self.clock = Clock(column.name, settings.time_unit or time_unit(column), self.rate)

    def blocks(self) -> Iterator[Block]:
        origin = None
        with self._naming_the_file():
            for times, values in self._stamped(self.clock) if self.clock else self._counted():
                if origin is None:
                    origin = int(times[0])
                    utc = origin if self.clock and self.clock.dated else None
                values = np.require(values, np.float64, ["C", "W"])
                values[np.isinf(values)] = np.nan
                yield Block(
                    source="log",
                    channels=self.channels,
                    units=self.units if any(self.units) else (),
                    times=times - origin,
                    values=values,
                    utc=utc,
                )
            if origin is None:
                raise KeelwatchError("it has no rows of data")

    def _counted(self) -> Iterator[tuple[Times, Floats]]:
        if not self.rate:
            raise KeelwatchError("it has no time column, so give its rate with --rate HZ")
        count = 0
        for rows in self._table.read(list(self._channels.values()), []):
            numbers = np.arange(count, count := count + len(rows.values))
            if len(numbers):
                yield np.rint(numbers * (SECOND / self.rate)).astype(np.int64), rows.values

    def _stamped(self, clock: Clock) -> Iterator[tuple[Times, Floats]]:
        timeline = Timeline(self.rate, self.skipped)
        for rows in self._table.read(list(self._channels.values()), self._time):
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

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except KeelwatchError as error:
            joint = "," if str(error).startswith(("line ", "element ")) else ":"
            # The message may quote the file, which must not drive the terminal.
            text = "".join(each if each.isprintable() else "?" for each in str(error))
            raise KeelwatchError(f"{self.path}{joint} {text}") from None


def _open(path: Path) -> Table:
    if not path.is_file():
        kind = "a folder, not a log" if path.is_dir() else "not a regular file"
        raise KeelwatchError(kind if path.exists() else "no such file")
    if not path.stat().st_size:
        raise KeelwatchError("the file is empty")
    return FORMATS.get(path.suffix.lower(), DelimitedTable)(path)
