"""The folder of recordings: which segments and bundles it holds, and which go first."""

import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from keelwatch.errors import KeelwatchError
from keelwatch.storage.recording import SUFFIX, Segment

KEEP = ".keep"
"""An empty file with this suffix marks the segment of the same number as part of an incident."""


@dataclass(slots=True)
class _Held:
    size: int
    kept: bool
    bundles: frozenset[str]


class Archive:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._store = folder / "bundles"
        self._held: dict[int, _Held] = {}
        self._bundles: dict[str, int] = {}
        self.last = 0
        """The number of the newest segment."""
        folder.mkdir(parents=True, exist_ok=True)
        for path in sorted(folder.glob(f"{'[0-9]' * 8}{SUFFIX}")):
            self.last = int(path.stem)
            kept = path.with_suffix(KEEP).exists()
            self._held[self.last] = _Held(path.stat().st_size, kept, _bundles_named_by(path))
        for path in self._store.glob("*"):
            self._bundles[path.name] = _size_of(path)

    @property
    def size(self) -> int:
        return sum(held.size for held in self._held.values()) + sum(self._bundles.values())

    def path(self, number: int) -> Path:
        return self.folder / f"{number:08}{SUFFIX}"

    def add(self, bundles: Mapping[str, Path]) -> Path:
        """Where the next segment goes. The bundles that it names are copied, by digest."""
        for digest, source in bundles.items():
            if digest not in self._bundles:
                self._copy(source, digest)
        self.last += 1
        self._held[self.last] = _Held(0, kept=False, bundles=frozenset(bundles))
        return self.path(self.last)

    def withdraw(self) -> None:
        """Forget the newest segment, which could not be begun."""
        del self._held[self.last]
        self.last -= 1
        self.path(self.last + 1).unlink(missing_ok=True)

    def grow(self, size: int) -> None:
        self._held[self.last].size += size

    def keep(self, numbers: Iterable[int]) -> None:
        for number in numbers:
            if number in self._held and not self._held[number].kept:
                self._held[number].kept = True
                self.path(number).with_suffix(KEEP).touch()

    def trim(self, quota: int, floor: int, room: int) -> bool:
        """Delete until `room` more bytes fit the limits, and say whether the floor is free.

        Quiet segments go first, oldest first, then incidents. The two newest stay, as the lead-up
        to whatever comes next.
        """
        shortage = floor - shutil.disk_usage(self.folder).free
        candidates = sorted(list(self._held)[:-2], key=lambda number: self._held[number].kept)
        # If another program has filled the disk, giving up the incidents would gain nothing.
        hopeless = shortage > sum(self._held[number].size for number in candidates)
        excess, shortage = self.size + room - quota, shortage + room
        for number in candidates:
            if excess <= 0 and (shortage <= 0 or (hopeless and self._held[number].kept)):
                break
            self.path(number).unlink(missing_ok=True)
            self.path(number).with_suffix(KEEP).unlink(missing_ok=True)
            size = self._held.pop(number).size
            excess, shortage = excess - size, shortage - size
        named = {digest for held in self._held.values() for digest in held.bundles}
        for digest in self._bundles.keys() - named:
            shutil.rmtree(self._store / digest, ignore_errors=True)
            del self._bundles[digest]
        return shortage <= room

    def _copy(self, source: Path, digest: str) -> None:
        # A bundle that was moved since it was loaded is no reason to stop recording.
        if source.is_dir():
            partial = self._store / f"{digest}.partial"
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir(parents=True)
            for file in filter(Path.is_file, source.iterdir()):
                shutil.copyfile(file, partial / file.name)
            self._bundles[digest] = _size_of(partial.rename(self._store / digest))


def _bundles_named_by(path: Path) -> frozenset[str]:
    with suppress(KeelwatchError):
        if header := Segment(path).header():
            return frozenset(header.bundles.values())
    return frozenset()


def _size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.glob("*"))
