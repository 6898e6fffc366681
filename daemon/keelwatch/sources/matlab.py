"""MATLAB files up to version 7.2, in which each long numeric vector is a channel."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from keelwatch.errors import KeelwatchError
from keelwatch.messages import Floats
from keelwatch.sources.columns import key
from keelwatch.sources.table import Column, Rows, is_rising

MAX_BYTES = 1 << 30
"""SciPy cannot stream, so the whole file is held in memory."""
MAX_DEPTH = 8
_MAX_MATRIX_COLUMNS = 64
_ROWS = 1 << 16
_RATE = re.compile("fs|sr|samp(le|ling)(rate|freq|frequency)(hz)?")
_NUMBERED = re.compile(r"[A-Za-z]*(\d+)_(?=[A-Za-z])")


class MatlabTable:
    def __init__(self, path: Path) -> None:
        arrays = dict(_arrays(_load(path), ""))
        scalars = {name: each[0] for name, each in arrays.items() if len(each) == 1}
        rates = [v for name, v in scalars.items() if _RATE.fullmatch(key(name.split(".")[-1]))]
        self.rate = float(rates[0]) if rates and 0 < rates[0] < 1e9 else None
        vectors = _unnumbered({n: each for n, each in arrays.items() if len(each) > 1}, path)
        if not vectors:
            raise KeelwatchError("it holds no vector of numbers")
        # A much shorter vector is a setting, or has a rate of its own that nothing states.
        longest = max(map(len, vectors.values()))
        vectors = {name: each for name, each in vectors.items() if len(each) >= 0.99 * longest}
        self._vectors = list(vectors.values())
        self._length = min(map(len, self._vectors))
        self.columns = [
            Column(heading=name, name=name, rising=is_rising(each[:64]))
            for name, each in vectors.items()
        ]
        self.skipped = +Counter({"row beyond the shortest variable": longest - self._length})

    def read(self, channels: Sequence[int], time: Sequence[int]) -> Iterator[Rows]:
        for start in range(0, self._length, _ROWS):
            rows = slice(start, min(start + _ROWS, self._length))

            def place(row: int, start: int = start) -> str:
                return f"element {start + row + 1}"

            yield Rows(
                values=np.column_stack([self._vectors[i][rows] for i in channels]).astype(float),
                stamps=self._vectors[time[0]][rows].astype(float) if time else None,
                place=place,
            )


def _load(path: Path) -> dict[str, Any]:
    from scipy.io import loadmat

    if path.stat().st_size > MAX_BYTES:
        raise KeelwatchError(f"a MATLAB file can be at most {MAX_BYTES >> 30} GiB; split it")
    try:
        variables = loadmat(str(path), appendmat=False, simplify_cells=True)
    except NotImplementedError:
        raise KeelwatchError("version 7.3 is not supported; save it with `-v7`") from None
    except Exception as error:  # SciPy raises whatever a damaged file leads it into.
        raise KeelwatchError(f"cannot be read as a MATLAB file ({error})") from None
    named = {n: each for n, each in variables.items() if not n.startswith("__") and n != "ans"}
    # A lone structure is only a wrapper, and is often named after its file.
    only = next(iter(named.values()), None)
    return only if len(named) == 1 and isinstance(only, dict) else named


def _arrays(value: Any, name: str) -> Iterator[tuple[str, Floats]]:
    """Every real vector and scalar. A matrix gives one vector for each of its columns."""
    if isinstance(value, dict):
        for field, inner in value.items() if name.count(".") < MAX_DEPTH else ():
            yield from _arrays(inner, f"{name}.{field}" if name else field)
    elif isinstance(value, np.ndarray | int | float):
        array = np.atleast_1d(value)
        if array.dtype.kind not in "biuf":
            return
        if array.ndim == 1:
            yield name, array
        elif array.ndim == 2 and min(array.shape) <= _MAX_MATRIX_COLUMNS:
            columns = array if len(array) < len(array.T) else array.T
            for number, column in enumerate(columns, 1):
                yield f"{name}_{number}", column


def _unnumbered(vectors: dict[str, Floats], path: Path) -> dict[str, Floats]:
    """Drop the recording's number from names such as `X105_DE_time`, so that files agree.

    A file that also holds another recording's variables is taken at the number in its own name.
    """
    tags = {name: match for name in vectors if (match := _NUMBERED.match(name))}
    if len(tags) < len(vectors):
        return vectors
    if len({tag[0] for tag in tags.values()}) > 1:
        own = {int(number) for number in re.findall(r"\d\d+", path.stem)}
        tags = {name: tag for name, tag in tags.items() if int(tag[1]) in own}
    if len({tag[0] for tag in tags.values()}) != 1:
        return vectors
    return {name[tag.end() :]: vectors[name] for name, tag in tags.items()}
