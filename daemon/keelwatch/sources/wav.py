"""Sound files from accelerometers and hydrophones. Full scale is 1."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from keelwatch.errors import KeelwatchError
from keelwatch.sources.packed import unpacked
from keelwatch.sources.table import Column, Rows

_VALUES = 1 << 16


class WavTable:
    def __init__(self, path: Path) -> None:
        import soundfile

        self.skipped = Counter[str]()
        try:
            self._file = soundfile.SoundFile(bytes(unpacked(path, self, self.skipped)))
        except soundfile.LibsndfileError as error:
            raise KeelwatchError(f"cannot be read as a sound file: {error.error_string}") from None
        self.rate: float | None = float(self._file.samplerate)
        names = [f"ch{number + 1}" for number in range(self._file.channels)]
        self.columns = [Column(heading=name, name=name) for name in names]

    def read(self, channels: Sequence[int], time: Sequence[int]) -> Iterator[Rows]:
        import soundfile

        if time:
            raise KeelwatchError("a sound file has no time column; remove `logs: time`")
        picks = slice(None) if list(channels) == list(range(len(self.columns))) else channels
        try:
            self._file.seek(0)
            while len(values := self._file.read(_VALUES // len(self.columns), always_2d=True)):
                yield Rows(values=values[:, picks], stamps=None, place=str)
        except soundfile.LibsndfileError:
            self.skipped["damaged end of the file"] += 1
