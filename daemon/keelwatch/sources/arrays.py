"""Files of named arrays, in which each long numeric vector is a channel."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from keelwatch.errors import KeelwatchError
from keelwatch.sources.columns import key
from keelwatch.sources.table import Column, Rows, is_rising

MAX_BYTES: Final = 1 << 30
"""Of a format whose library cannot stream, so that the whole file is held in memory."""
MAX_DEPTH: Final = 8
_MAX_MATRIX_COLUMNS = 1024
_VALUES = 1 << 17
_RATE = re.compile("fs|sr|samp(le|ling)(rate|freq|frequency)(hz)?")


class Vector(NamedTuple):
    """A channel in an array that need not be in memory."""

    array: Any
    length: int
    axis: int = 0
    """Along which time runs."""
    column: int | None = None
    unit: str = ""


class ArrayTable:
    def __init__(self, vectors: Mapping[str, Vector], skipped: Counter[str]) -> None:
        rates = [
            float(_slice(each, slice(1)).item())
            for name, each in vectors.items()
            if each.length == 1 and _RATE.fullmatch(key(name.split(".")[-1]))
        ]
        self.rate = rates[0] if rates and 0 < rates[0] < 1e9 else None
        if (longest := max((each.length for each in vectors.values()), default=0)) < 2:
            raise KeelwatchError("it holds no vector of numbers")
        # A much shorter vector is a setting, or has a rate of its own that nothing states.
        vectors = {name: each for name, each in vectors.items() if each.length >= 0.99 * longest}
        self._vectors = list(vectors.values())
        self._length = min(each.length for each in self._vectors)
        heads = self._columns(range(len(vectors)), slice(min(64, self._length)))
        self.columns = [
            _column(name, each, head)
            for (name, each), head in zip(vectors.items(), heads.T, strict=True)
        ]
        self.skipped = skipped
        skipped += Counter({"row beyond the shortest variable": longest - self._length})

    def read(self, channels: Sequence[int], time: Sequence[int]) -> Iterator[Rows]:
        step = max(_VALUES // len(channels), 1024)
        for start in range(0, self._length, step):
            rows = slice(start, min(start + step, self._length))

            def place(row: int, start: int = start) -> str:
                return f"element {start + row + 1}"

            stamps = self._columns(time, rows)[:, 0] if time else None
            yield Rows(values=self._columns(channels, rows), stamps=stamps, place=place)

    def _columns(self, indices: Sequence[int], rows: slice) -> NDArray[np.float64]:
        """Each array is read once, however many of its columns are wanted."""
        vectors = [self._vectors[index] for index in indices]
        parts = {id(each.array): each for each in vectors}
        slices = {array: _slice(each, rows) for array, each in parts.items()}
        if len(slices) == 1 and (only := slices[id(vectors[0].array)]).ndim == 2:  # noqa: SIM102
            if [each.column for each in vectors] == list(range(only.shape[1])):
                return only.astype(np.float64)
        values = np.empty((len(vectors), rows.stop - (rows.start or 0)))
        for column, each in zip(values, vectors, strict=True):
            part = slices[id(each.array)]
            column[:] = part if each.column is None else part[:, each.column]
        return values.T


def vectors_in(value: Any, name: str = "") -> Iterator[tuple[str, Vector]]:
    """Every real vector and scalar. A matrix gives one vector for each of its columns."""
    if isinstance(value, int | float | np.generic) or getattr(value, "shape", None) == ():
        value = np.atleast_1d(value)
    if isinstance(value, np.ndarray) and value.dtype.names:
        value = {field: value[field] for field in value.dtype.names}
    if isinstance(value, Mapping):
        for field, inner in value.items() if name.count(".") < MAX_DEPTH else ():
            yield from vectors_in(inner, f"{name}.{field}" if name else field)
    elif (shape := getattr(value, "shape", None)) and value.dtype.kind in "biufMm":
        if len(shape) == 1:
            yield name or "column1", Vector(value, shape[0])
        elif len(shape) == 2 and (width := min(shape)) <= _MAX_MATRIX_COLUMNS:
            for column in range(width):
                label = f"{name}_{column + 1}" if name else f"column{column + 1}"
                vector = Vector(value, max(shape), int(shape[0] < shape[1]), column)
                yield name if name and width == 1 else label, vector


def _slice(vector: Vector, rows: slice) -> NDArray[Any]:
    """These rows of the vector's whole array, with times as microseconds."""
    try:
        part: NDArray[Any] = vector.array[:, rows].T if vector.axis else vector.array[rows]
    except OSError as error:
        raise KeelwatchError(f"it is damaged ({error})") from None
    if part.dtype.kind == "M":
        part = part - np.datetime64(0, "us")
    return part / np.timedelta64(1, "us") if part.dtype.kind == "m" else part


def _column(name: str, vector: Vector, head: NDArray[np.float64]) -> Column:
    if vector.array.dtype.kind in "Mm":
        return Column(heading=name, name=name, unit="us", content="datetimes")
    return Column(heading=name, name=name, unit=vector.unit, rising=is_rising(head))
