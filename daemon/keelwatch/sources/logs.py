"""Reading a recorded log, in any format, as blocks."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Final, NamedTuple

from keelwatch.config.pipeline import Pipeline, did_you_mean
from keelwatch.errors import KeelwatchError
from keelwatch.messages import Block
from keelwatch.sources import packed
from keelwatch.sources.buses import mavlink, nmea0183, nmea2000, nmea2000_lines
from keelwatch.sources.dataflash import DataFlashLog
from keelwatch.sources.delimited import DelimitedTable
from keelwatch.sources.mapping import Mapper, weave
from keelwatch.sources.matlab import MatlabTable
from keelwatch.sources.npy import NpyTable, NpzTable
from keelwatch.sources.ordering import from_zero, in_order, in_slices
from keelwatch.sources.parquet import ParquetTable
from keelwatch.sources.ros.log import RosLog, bag_parts
from keelwatch.sources.series import MessageLog
from keelwatch.sources.table import Table
from keelwatch.sources.tabular import TableLog
from keelwatch.sources.tdms import open_tdms
from keelwatch.sources.ulog import ULog
from keelwatch.sources.wav import WavTable

_HEAD_BYTES = 1 << 14
_BLOCK_VALUES = 1 << 19


class Format(NamedTuple):
    reader: Callable[[Path], Table | MessageLog]
    suffixes: str
    signature: bytes | None = None
    """A regular expression to search for in the file's start. It outranks any suffix."""


# The first whose signature is found reads a file, or else the first with its suffix.
FORMATS: Final = (
    Format(DataFlashLog, ".bin", rb"\A\xa3\x95\x80"),
    Format(ULog, ".ulg .ulog", rb"\AULog\x01\x12\x35"),
    Format(RosLog, ".bag .active .db3 .mcap", rb"\A(#ROSBAG V|SQLite format 3\0|\x89MCAP)"),
    Format(WavTable, ".wav .flac .w64 .rf64", rb"(?s)\A((RIFF|RF64)....WAVE|fLaC\0)"),
    Format(open_tdms, ".tdms", rb"\ATDSm"),
    Format(ParquetTable, ".parquet .pq", rb"\APAR1\x15"),
    Format(NpyTable, ".npy", rb"\A\x93NUMPY"),
    Format(NpzTable, ".npz"),
    Format(MatlabTable, ".mat .h5 .hdf5", rb"\A(MATLAB \d\.\d MAT-file|\x89HDF)"),
    Format(mavlink.TelemetryLog, ".tlog", mavlink.TLOG_SIGNATURE),
    Format(nmea2000.Nmea2000Log, ".n2k .candump", nmea2000_lines.SIGNATURE),
    Format(nmea0183.Nmea0183Log, ".nmea .nma .0183", nmea0183.SIGNATURE),
    Format(DelimitedTable, ".csv .tsv .txt .dat .log .raw"),
)
SUFFIXES: Final = tuple(dict.fromkeys(each for one in FORMATS for each in one.suffixes.split()))


def is_log(path: Path) -> bool:
    """Whether something in a folder of logs is one of them, by its name."""
    return bool(bag_parts(path)) if path.is_dir() else packed.suffix(path) in SUFFIXES


def read_log(path: Path | str, pipeline: Pipeline | None = None) -> Iterator[Block]:
    """A log's rows in time order, from time 0, as the pipeline's channels and in its units."""
    return Log(Path(path), pipeline).blocks()


class Log:
    """A table, or a log of messages. With no pipeline, each numeric field is a channel."""

    def __init__(self, path: Path, pipeline: Pipeline | None = None, rate: float | None = None):
        self.path, self._pipeline = path, pipeline
        with self._naming_the_file():
            reader = _open(path)
            if isinstance(reader, MessageLog):
                reader.rate = pipeline.rate if pipeline else rate
            self._reader = (
                reader if isinstance(reader, MessageLog) else TableLog(reader, pipeline, rate)
            )
        table = self._reader if isinstance(self._reader, TableLog) else None
        self.channels = table.channels if table else None
        """A table's. Those of messages are known only as they come."""
        self.clock = table.clock if table else None
        self.timed = not table or bool(table.clock or table.rate)
        """False for a table with neither a time column nor a rate."""
        self.skipped = self._reader.skipped

    @property
    def time(self) -> str | None:
        """The time column, or what stands for one."""
        if isinstance(self._reader, MessageLog):
            return self._reader.time
        return self.clock.name if self.clock else None

    @property
    def text(self) -> tuple[str, ...]:
        """The columns, or the messages read so far, that hold no numbers."""
        text = self._reader.text
        return text if isinstance(text, tuple) else tuple(sorted(text))

    def blocks(self) -> Iterator[Block]:
        """Rows in time order. Messages are woven together, with NaN where one has no sample."""
        if self.channels:
            yield from self.series()
            return
        units: dict[str, str] = {}
        for batch in self._batches():
            for each in batch:
                units |= zip(each.channels, each.units or [""] * len(each.channels), strict=True)
            for part in in_slices(batch, max(_BLOCK_VALUES // len(units), 1)):
                yield weave(part, units)

    def series(self) -> Iterator[Block]:
        """The same samples with each kind of message apart, which is cheaper with many fields."""
        for batch in self._batches():
            yield from batch

    def _batches(self) -> Iterator[list[Block]]:
        with self._naming_the_file():
            if isinstance(self._reader, TableLog):
                yield from ([block] for block in self._reader.blocks())
                return
            if self._pipeline:
                mapper = Mapper(self._pipeline.channels)
                batches = map(mapper.convert, self._reader.read(mapper.wants))
            else:
                batches = map(list, self._reader.read(lambda _: True))
            batch = None
            ordered = batches if self._reader.ordered else in_order(batches, self.skipped)
            for batch in from_zero(ordered):
                yield batch
            if batch is None:
                raise KeelwatchError(self._why_empty(self._reader))

    def _why_empty(self, reader: MessageLog) -> str:
        if self._pipeline:
            first = next(filter(None, reader.read(lambda _: True)), [])
            if fields := [name for series in first for name in series.channels]:
                name, channel = next(iter(self._pipeline.channels.items()))
                field = channel.fields(name)[0]
                advice = did_you_mean(field, fields) or "; `keelwatch inspect` lists its own"
                return f"it has none of the pipeline's fields, such as `{field}`{advice}"
        found = [f"{reason}: {count}" for reason, count in self.skipped.items()]
        found += [f"only text in {', '.join(self.text[:6])}"] if self.text else []
        return "it has no messages with numbers" + (f" ({'; '.join(found)})" if found else "")

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except KeelwatchError as error:
            joint = "," if str(error).startswith(("line ", "element ", "row ")) else ":"
            # The message may quote the file, which must not drive the terminal.
            text = "".join(each if each.isprintable() else "?" for each in str(error))
            raise KeelwatchError(f"{self.path}{joint} {text}") from None


def _open(path: Path) -> Table | MessageLog:
    if path.is_dir() and bag_parts(path):
        return RosLog(path)
    if not path.is_file():
        kind = "a folder, not a log" if path.is_dir() else "not a regular file"
        raise KeelwatchError(kind if path.exists() else "no such file")
    with packed.open_unpacked(path) as file:
        if not (head := file.read(_HEAD_BYTES)):
            raise KeelwatchError("the file is empty")
    signed = (each for each in FORMATS if each.signature and re.search(each.signature, head))
    named = (each for each in FORMATS if packed.suffix(path) in each.suffixes.split())
    chosen = next(signed, None) or next(named, None)
    return chosen.reader(path) if chosen else DelimitedTable(path)
