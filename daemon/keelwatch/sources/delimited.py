"""CSV logs and their kin, parsed by Arrow one slice of whole lines at a time.

Arrow's own streaming reader cannot go on after a bad cell, nor say on which line it was. Slices
let a rough stretch be read again with more care, while the rest goes at full speed.
"""

import re
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from keelwatch.errors import KeelwatchError
from keelwatch.messages import Floats
from keelwatch.sources.cells import blank_missing, to_numbers
from keelwatch.sources.layout import HEAD_LINES, decoded, find_layout, records
from keelwatch.sources.packed import open_unpacked
from keelwatch.sources.table import BadRow, Rows

SLICE_BYTES = 1 << 20
MAX_LINE_BYTES = 1 << 20
_HEAD_BYTES = 1 << 18


class DelimitedTable:
    rate: float | None = None

    def __init__(self, path: Path) -> None:
        with open_unpacked(path) as file:
            head = file.read(_HEAD_BYTES)
        if b"\0" in head.rstrip(b"\0")[:1024] or not head.strip(b"\0"):
            raise KeelwatchError("not a text file: it is binary, or UTF-16 (save it as CSV UTF-8)")
        lines = head.splitlines(keepends=True)[: -1 if len(head) == _HEAD_BYTES else None]
        self._layout = layout = find_layout(decoded(lines[:HEAD_LINES]))
        self._path = path
        self._start = sum(map(len, lines[: layout.body]))
        self._separator = layout.separator.encode()
        header = b"" if layout.header is None else lines[layout.header]
        header = re.escape(self._even_spaces(header.removeprefix(BOM_UTF8)).strip())
        self._remarks = re.compile(
            rb"(?<![^\r\n])(?:[ \t]+|#(?![A-Z][A-Z/0]+[!?%b])[^\r\n]*|(?:%b)?%b[ \t]*)(?![^\r\n])"
            % (self._separator, BOM_UTF8, header)
        )
        self.columns = layout.columns
        self.skipped = Counter[str]()

    def read(self, channels: Sequence[int], time: Sequence[int]) -> Iterator[Rows]:
        for number, (data, tail) in enumerate(self._slices()):
            parse = partial(self._parse, number=number, channels=channels, time=time)
            try:
                yield parse(data + tail)
            except KeelwatchError:
                # A power cut tears the last line. If the fault is elsewhere, this raises again.
                whole = tail.endswith((b"\r", b"\n")) and self._width(tail) >= len(self.columns)
                if whole or not tail:
                    raise
                yield parse(data)
                self.skipped["torn last line"] += 1

    def _slices(self) -> Iterator[tuple[bytes, bytes]]:
        """Whole lines, and with the last of them the file's final line."""
        with open_unpacked(self._path, self.skipped) as file:
            file.read(self._start)
            data = file.read(SLICE_BYTES).removeprefix(BOM_UTF8)
            while more := file.read(SLICE_BYTES):
                cut = self._last_line(data)
                if len(data) - cut > MAX_LINE_BYTES:
                    raise KeelwatchError(f"a line can be at most {MAX_LINE_BYTES >> 20} MiB long")
                yield self._even_spaces(data[:cut]), b""
                data = data[cut:] + more
        cut = self._last_line(data)
        tail = re.match(rb'(?:"[^"]*"|[^\r\n\0])*+[\r\n]?', data[cut:])
        yield self._even_spaces(data[:cut]), self._even_spaces(tail[0] if tail else b"")

    def _last_line(self, data: bytes) -> int:
        """Where the last row that holds anything begins."""
        cut = _line_start(data, len(data.rstrip(b" \t\r\n\0" + self._separator)))
        if b'"' in data and data.count(b'"', 0, cut) % 2:  # The line break is inside a cell.
            return _line_start(data, data.rfind(b'"', 0, cut)) or cut
        return cut

    def _even_spaces(self, data: bytes) -> bytes:
        if self._separator != b" ":
            return data
        return re.sub(rb"(?m)^ | (?=\r|$)", b"", re.sub(rb"[ \t]{2,}|\t", b" ", data))

    def _parse(
        self, data: bytes, number: int, channels: Sequence[int], time: Sequence[int]
    ) -> Rows:
        textual = [i for i in time if self.columns[i].content != "numbers"]
        numeric = [*channels, *(i for i in time if i not in textual)]
        place = partial(self._place, data, number)
        try:
            table = self._arrow(data, numeric, textual)
            tensor = table.select(range(len(numeric))).to_tensor(null_to_nan=True, row_major=False)
            values = tensor.to_numpy()
        except pa.ArrowInvalid:
            table = self._as_text(data, number, [*numeric, *textual])
            try:
                values = np.column_stack([self._numbers(table[str(i)], i) for i in numeric])
            except BadRow as error:
                raise KeelwatchError(f"{place(error.row)}: {error}") from None
        stamps = values[:, -1] if time else None
        if textual:
            stamps = pc.binary_join_element_wise(*(blank_missing(table[str(i)]) for i in time), " ")
        return Rows(values=values[:, : len(channels)], stamps=stamps, place=place)

    def _arrow(self, data: bytes, numeric: list[int], textual: list[int]) -> pa.RecordBatch:
        types = {str(i): pa.float64() for i in numeric} | {str(i): pa.string() for i in textual}
        names = [str(index) for index in range(len(self.columns))]
        table = csv.read_csv(
            pa.BufferReader(data or b"\n"),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 2),
            csv.ParseOptions(delimiter=self._layout.separator),
            csv.ConvertOptions(
                column_types=types, include_columns=list(types), decimal_point=self._layout.marks[0]
            ),
        )
        return pa.record_batch([each.combine_chunks() for each in table.columns], list(types))

    def _as_text(self, data: bytes, number: int, wanted: list[int]) -> pa.RecordBatch:
        data = self._remarks.sub(b"", data).decode(errors="replace").encode()
        with suppress(pa.ArrowInvalid):
            return self._arrow(data, [], wanted)
        lines = decoded(data.splitlines(keepends=True))
        width = len(self.columns)
        for row, record in enumerate(records(lines, self._layout.separator)):
            if len(record.cells) != width:
                reason = f"the row has {len(record.cells)} cells, and the others {width}"
                raise KeelwatchError(f"{self._place(data, number, row)}: {reason}")
        raise KeelwatchError(f"{self._place(data, number, 0)} or below: a quote is not closed")

    def _numbers(self, cells: pa.Array, index: int) -> Floats:
        column = self.columns[index]
        try:
            return to_numbers(cells, self._layout.marks, column.name)
        except BadRow:
            # A column that begins empty and then holds only words is one of remarks.
            numerals = pc.match_substring_regex(cells, r"^\W*\d[\d.,e+-]*\s*$")
            if column.content != "nothing" or pc.any(numerals).as_py():
                raise
            return np.full(len(cells), np.nan)

    def _width(self, line: bytes) -> int:
        return sum(len(row.cells) for row in records(decoded([line]), self._layout.separator))

    def _place(self, data: bytes, number: int, row: int) -> str:
        """Lines are counted only now, so that a good file does not pay for it."""
        before = sum(len(each.splitlines()) for each, _ in islice(self._slices(), number))
        lines = decoded(self._remarks.sub(b"", data).splitlines(keepends=True))
        record = next(islice(records(lines, self._layout.separator), row, None), None)
        return f"line {self._layout.body + before + (record.line if record else 0) + 1}"


def _line_start(data: bytes, position: int) -> int:
    newline = data.rfind(b"\n", 0, position)
    return max(newline, data.rfind(b"\r", newline + 1, position)) + 1
