"""Parquet tables, a batch of rows at a time."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from keelwatch.errors import KeelwatchError
from keelwatch.messages import Floats
from keelwatch.sources.cells import blank_missing
from keelwatch.sources.columns import names_and_units
from keelwatch.sources.packed import unpacked
from keelwatch.sources.stamps import stamp_content
from keelwatch.sources.table import Column, Rows, is_rising

_VALUES = 1 << 18
_MICROSECONDS = {"s": 1e6, "ms": 1e3, "us": 1.0, "ns": 1e-3}


class ParquetTable:
    rate: float | None = None

    def __init__(self, path: Path) -> None:
        from pyarrow.parquet import ParquetFile

        self.skipped = Counter[str]()
        with _explained():
            plain = unpacked(path, self, self.skipped)
            self._file = ParquetFile(plain, pre_buffer=False, buffer_size=1 << 18)
            head = next(self._batches(64, None), None)
        if head is None:
            raise KeelwatchError("it has no rows of data")
        self._headings = head.column_names
        self.columns = [
            _column(heading, name, unit, values)
            for heading, (name, unit), values in zip(
                self._headings, names_and_units(self._headings), head.columns, strict=True
            )
        ]

    def read(self, channels: Sequence[int], time: Sequence[int]) -> Iterator[Rows]:
        names = [self._headings[index] for index in (*channels, *time)]
        start = 0
        with _explained():
            for batch in self._batches(max(_VALUES // len(names), 1024), names):

                def place(row: int, start: int = start) -> str:
                    return f"row {start + row + 1}"

                values = np.empty((len(channels), len(batch)))
                for column, name in zip(values, names, strict=False):
                    column[:] = _numbers(batch[name], name)
                stamps = _stamps([batch[name] for name in names[len(channels) :]]) if time else None
                yield Rows(values=values.T, stamps=stamps, place=place)
                start += len(batch)

    def _batches(self, rows: int, names: list[str] | None) -> Iterator[pa.Table]:
        """Each field of a structure is a column, such as `imu.x`."""
        for batch in self._file.iter_batches(rows, columns=names, use_threads=False):
            table = pa.Table.from_batches([batch])
            while any(map(pa.types.is_struct, table.schema.types)):
                table = table.flatten()
            if len(table):
                yield table


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise KeelwatchError(f"it is damaged, cut short or not Parquet ({error})") from None


def _is_numeric(kind: pa.DataType) -> bool:
    tests = pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean, pa.types.is_decimal
    return any(test(kind) for test in tests) or pa.types.is_null(kind)


def _is_instant(kind: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(kind) or pa.types.is_duration(kind))


def _column(heading: str, name: str, unit: str, head: pa.ChunkedArray) -> Column:
    if _is_instant(head.type):
        return Column(heading=heading, name=name, unit="us", content="datetimes")
    if _is_numeric(head.type):
        return Column(heading=heading, name=name, unit=unit, rising=is_rising(_numbers(head, name)))
    first = next(iter(head.drop_null()), "")
    return Column(heading=heading, name=name, content=stamp_content(str(first)) or "text")


def _numbers(column: pa.ChunkedArray, name: str) -> Floats:
    if not _is_numeric(column.type):
        raise KeelwatchError(f"column `{name}` holds {column.type}, not numbers")
    return np.asarray(column.cast(pa.float64(), safe=False).to_numpy())


def _stamps(columns: list[pa.ChunkedArray]) -> Any:
    if _is_instant(kind := columns[0].type):
        return _numbers(columns[0].cast(pa.int64()), "") * _MICROSECONDS[kind.unit]
    if _is_numeric(kind):
        return _numbers(columns[0], "")
    texts = (blank_missing(each.cast(pa.string()).combine_chunks()) for each in columns)
    return pc.binary_join_element_wise(*texts, " ")
