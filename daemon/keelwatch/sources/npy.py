"""NumPy's `.npy` and `.npz` files. Nothing in them is ever unpickled."""

import math
import mmap
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.lib import format as npy

from keelwatch.errors import KeelwatchError
from keelwatch.sources.arrays import MAX_BYTES, ArrayTable, vectors_in
from keelwatch.sources.packed import unpacked
from keelwatch.sources.table import Rows

_DAMAGE = ValueError, EOFError, SyntaxError, TokenError, zipfile.BadZipFile, zlib.error


class NpyTable(ArrayTable):
    def __init__(self, path: Path) -> None:
        skipped = Counter[str]()
        try:
            array = self._mapped(unpacked(path, self, skipped), skipped)
        except _DAMAGE as error:
            raise KeelwatchError(f"cannot be read as a NumPy file ({error})") from None
        super().__init__(dict(vectors_in(array)), skipped)

    def read(self, channels: Sequence[int], time: Sequence[int]) -> Iterator[Rows]:
        for rows in super().read(channels, time):
            self._map.madvise(mmap.MADV_DONTNEED)  # Or every page stays part of the process.
            yield rows

    def _mapped(self, path: Path, skipped: Counter[str]) -> Any:
        """As much of the array as the file holds, which `numpy.load` would refuse."""
        with path.open("rb") as file:
            old = npy.read_magic(file) == (1, 0)
            shape, fortran, dtype = (
                npy.read_array_header_1_0 if old else npy.read_array_header_2_0
            )(file)
            self._map, start = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), file.tell()
        if dtype.hasobject or not shape or not (size := math.prod(shape) * dtype.itemsize):
            raise KeelwatchError("it holds no vector of numbers")
        if (share := (len(self._map) - start) / size) < 1:
            if shape[-1 if fortran else 0] < max(shape):
                raise KeelwatchError("it is cut short, and its last channels are lost")
            rows = int(max(shape) * share)
            skipped["row lost from the end"] = max(shape) - rows
            shape = (*shape[:-1], rows) if fortran else (rows, *shape[1:])
        return np.ndarray(shape, dtype, self._map, start, order="F" if fortran else "C")


class NpzTable(ArrayTable):
    def __init__(self, path: Path) -> None:
        skipped = Counter[str]()
        try:
            with zipfile.ZipFile(unpacked(path, self, skipped)) as archive:
                if sum(each.file_size for each in archive.infolist()) > MAX_BYTES:
                    limit = f"{MAX_BYTES >> 30} GiB"
                    raise KeelwatchError(f"an .npz is read only up to {limit}; save it as .npy")
                arrays = {
                    name.removesuffix(".npy"): _member(archive, name) for name in archive.namelist()
                }
        except (*_DAMAGE, MemoryError) as error:
            raise KeelwatchError(f"cannot be read as a NumPy file ({error})") from None
        super().__init__(dict(vectors_in(arrays)), skipped)


def _member(archive: zipfile.ZipFile, name: str) -> Any:
    with archive.open(name) as file:
        header = file.read(1024)
        file.seek(0)
        # Notes beside the numbers are often pickled, and are simply not read.
        numeric = header.startswith(npy.MAGIC_PREFIX) and b"'|O'" not in header.partition(b"\n")[0]
        return npy.read_array(file) if numeric else None
