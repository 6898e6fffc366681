"""Logs that may be compressed."""

import io
import shutil
import tempfile
import weakref
import zlib
from collections import Counter
from collections.abc import Buffer, Callable
from compression import bz2, gzip, lzma, zstd
from pathlib import Path
from typing import Any, BinaryIO, Final

SUFFIXES: Final = (".gz", ".bz2", ".xz", ".zst", ".zstd")
_OPENERS: Final[dict[tuple[bytes, ...], Callable[[Path], Any]]] = {
    (b"\x1f\x8b\x08",): gzip.open,
    tuple(b"BZh%d1AY&SY" % level for level in range(1, 10)): bz2.open,
    (b"\xfd7zXZ\0",): lzma.open,
    (b"\x28\xb5\x2f\xfd",): zstd.open,
}


def suffix(path: Path) -> str:
    """In lower case, and `.csv` for `dive.csv.gz`."""
    return (Path(path.stem) if path.suffix.lower() in SUFFIXES else path).suffix.lower()


def open_unpacked(path: Path, skipped: Counter[str] | None = None) -> BinaryIO:
    """A stream of the file's bytes, unpacked up to any damage. Only a plain file can seek."""
    if opener := _opener(path):
        stream = _UpToDamage(opener(path), Counter() if skipped is None else skipped)
        return io.BufferedReader(stream, 1 << 16)
    return path.open("rb")


def unpacked(path: Path, owner: object, skipped: Counter[str]) -> Path:
    """The file itself, or a plain copy that lasts as long as `owner`: for a library that seeks."""
    if not _opener(path):
        return path
    folder = tempfile.mkdtemp(prefix="keelwatch-")
    weakref.finalize(owner, shutil.rmtree, folder)
    copy = Path(folder, "log" + suffix(path))
    with open_unpacked(path, skipped) as source, copy.open("wb") as target:
        shutil.copyfileobj(source, target)
    return copy


def _opener(path: Path) -> Callable[[Path], Any] | None:
    with path.open("rb") as file:
        head = file.read(10)
    return next((each for magics, each in _OPENERS.items() if head.startswith(magics)), None)


class _UpToDamage(io.RawIOBase):
    """A power cut leaves a compressed log with no end, and what came before is still good."""

    def __init__(self, file: io.BufferedIOBase, skipped: Counter[str]) -> None:
        self._file, self._skipped = file, skipped

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Buffer, /) -> int:
        try:
            return 0 if self._file.closed else self._file.readinto1(buffer)
        except EOFError, OSError, zlib.error, lzma.LZMAError, zstd.ZstdError:
            self._skipped["damaged end of the compressed file"] = 1
            self._file.close()
            return 0

    def close(self) -> None:
        self._file.close()
        super().close()
