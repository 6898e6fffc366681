"""National Instruments' TDMS files: waveforms, each at its own rate, or else a plain table."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from keelwatch.errors import KeelwatchError
from keelwatch.messages import SECOND, Block, Floats
from keelwatch.sources.arrays import ArrayTable, Vector
from keelwatch.sources.columns import is_time_name
from keelwatch.sources.packed import unpacked
from keelwatch.sources.series import Fields, MessageLog, Wanted
from keelwatch.sources.table import even_times

_VALUES = 1 << 17


def open_tdms(path: Path) -> Waveforms | ArrayTable:
    from nptdms import TdmsFile
    from nptdms.log import log_manager

    log_manager.set_level(logging.ERROR)  # What it would warn of is counted in `skipped`.
    skipped = Counter[str]()
    with _explained():
        file = TdmsFile.open(unpacked(path, skipped, skipped))
        found = [each for group in file.groups() for each in group.channels() if len(each)]
        uses = Counter(each.name for each in found)
        named = {c.name if uses[c.name] == 1 else f"{c.group_name}.{c.name}": c for c in found}
        channels = {name: each for name, each in named.items() if each.dtype.kind in "biufM"}
        if file.file_status.incomplete_final_segment:
            skipped["damaged end of the file"] = 1
    timed = any(each.dtype.kind == "M" or is_time_name(each.name) for each in channels.values())
    waveforms = {name: each for name, each in channels.items() if _period(each)}
    if timed or not waveforms:
        vectors = {n: Vector(_Samples(c), len(c), unit=_unit(c)) for n, c in channels.items()}
        return ArrayTable(vectors, skipped)
    return Waveforms(waveforms, skipped, set(named) - set(waveforms))


class Waveforms(MessageLog):
    ordered = True

    def __init__(self, channels: dict[str, Any], skipped: Counter[str], others: set[str]) -> None:
        self._channels, self.skipped, self.text = channels, skipped, others

    def read(self, wanted: Wanted) -> Iterator[list[Block]]:
        starts = {name: _start(each) for name, each in self._channels.items()}
        utc = 0 if min(starts.values()) > 10**9 * SECOND else None
        together: dict[tuple[int, float, int], dict[str, Any]] = {}
        for name, each in self._channels.items():
            if wanted(name):
                start = starts[name] if utc == 0 else 0
                together.setdefault((start, _period(each), len(each)), {})[name] = each
        tracks = [_Track(*timing, channels) for timing, channels in together.items()]
        while tracks := [each for each in tracks if each.done < each.length]:
            until = min(each.horizon for each in tracks)
            yield [series for each in tracks if (series := each.take(until, utc))]


class _Track:
    """Channels that were sampled together."""

    def __init__(self, start: int, period: float, length: int, channels: dict[str, Any]) -> None:
        self._start, self._period, self.length, self.done = start, period, length, 0
        self._fields = Fields(tuple(channels), tuple(map(_unit, channels.values())))
        self._samples = [_Samples(each) for each in channels.values()]
        self._step = max(_VALUES // len(channels), 1024)

    @property
    def horizon(self) -> int:
        """The time that its next batch would reach."""
        return self._start + round((self.done + self._step) * self._period)

    def take(self, until: int, utc: int | None) -> Block | None:
        end = min(int(np.ceil((until - self._start - 0.5) / self._period)), self.length)
        if end <= self.done:
            return None
        values = np.array([each[self.done : end] for each in self._samples], np.float64).T
        times = even_times(self.done, end, self._period, self._start)
        self.done = end
        return self._fields.series(times, values, utc)


class _Samples:
    """A channel read forwards. npTDMS's own slices would read a whole chunk again for each."""

    def __init__(self, channel: Any) -> None:
        self._channel, self.dtype = channel, channel.dtype
        self._chunks: Iterator[Any] = iter(())
        self._held: Floats = np.empty(0, self.dtype)
        self._first = 1 << 62

    def __getitem__(self, rows: slice) -> Floats:
        start = rows.start or 0
        if start < self._first:
            self._chunks, self._held, self._first = self._channel.data_chunks(), self._held[:0], 0
        parts, end = [self._held[start - self._first :]], self._first + len(self._held)
        with _explained():
            while end < rows.stop:
                parts.append(next(self._chunks)[:])
                end += len(parts[-1])
        parts = [each for each in parts if len(each)]
        self._held, self._first = np.concatenate(parts) if len(parts) > 1 else parts[0], start
        return self._held[: rows.stop - start]


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # npTDMS raises whatever a damaged file leads it into.
        raise KeelwatchError(f"cannot be read as a TDMS file ({error})") from None


def _period(channel: Any) -> float:
    """In nanoseconds, or 0 if it states none."""
    increment = channel.properties.get("wf_increment")
    usable = isinstance(increment, int | float) and 1e-8 <= increment <= 1e9 / len(channel)
    return float(increment * SECOND) if usable else 0.0


def _start(channel: Any) -> int:
    """As a Unix time. LabVIEW writes 1904 for none, which comes out as 0."""
    start, offset = (channel.properties.get(f"wf_start_{each}") for each in ("time", "offset"))
    if not isinstance(start, np.datetime64):
        return 0
    micros = int(start.astype("datetime64[us]").astype(np.int64))
    offset = offset if isinstance(offset, float) and abs(offset) < 1e8 else 0
    return micros * 1000 + round(offset * SECOND) if 0 < micros < 4e15 else 0


def _unit(channel: Any) -> str:
    return str(channel.properties.get("unit_string", ""))[:128]
