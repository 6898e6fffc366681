"""Every channel of every log that `init` is given, measured in one pass."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import combinations
from statistics import median_low

import numpy as np
from msgspec.structs import replace

from keelwatch.errors import KeelwatchError
from keelwatch.messages import Block, nanoseconds
from keelwatch.sources.columns import key
from keelwatch.sources.logs import Log
from keelwatch.sources.summary import ChannelSummary, Summary, summarize
from keelwatch.training.dataset import Recording
from keelwatch.training.traits import Traits


class Census:
    """Channels go by the spelling in which they first came."""

    def __init__(self) -> None:
        self.traits: dict[str, Traits] = {}
        self.found: dict[str, list[tuple[str, ChannelSummary]]] = {}
        """For each log that has the channel, its label and what the channel did in it."""
        self.summaries: list[Summary] = []
        self.text: dict[str, None] = {}
        self.of_messages = False
        self._alike = Counter[tuple[str, str]]()
        self._compared = 0

    def read(self, recording: Recording, rate: float | None) -> None:
        log = Log(recording.path, rate=rate)
        if not log.timed:
            raise KeelwatchError(f"{log.path}: it has no time column; give its rate with --rate HZ")
        self.of_messages |= not log.channels
        known = {key(name): name for name in self.traits if name not in (log.channels or ())}
        names = {n: known.pop(key(n), n) for n in log.channels or () if n not in self.traits}
        series = recording.crop(log.series()) if log.channels else _cut(log.series(), recording)
        summary = summarize(self._watched(series, names, compare=bool(log.channels)), log)
        self.summaries.append(summary)
        self.text |= dict.fromkeys(log.text)
        for each in summary.channels:
            self.found.setdefault(names.get(each.name, each.name), []).append(
                (recording.label, each)
            )

    def rate(self, name: str) -> float:
        return median_low([each.rate for _, each in self.found[name] if each.rate] or [0.0])

    def coverage(self, name: str) -> float:
        """The share of all the logs' time for which it was being sent."""
        seconds = sum(each.samples / each.rate for _, each in self.found[name] if each.rate)
        return seconds / (sum(each.duration or 0 for each in self.summaries) or 1)

    def twins(self, names: list[str]) -> dict[str, str]:
        """The sensor of each channel that shares one, named after the first of them."""
        sensors: dict[str, str] = {}
        for first, second in combinations(names, 2):
            if self._alike[min(first, second), max(first, second)] > self._compared / 2:
                sensors.setdefault(second, sensors.setdefault(first, first))
        return sensors

    def _watched(
        self, series: Iterable[Block], spellings: dict[str, str], *, compare: bool
    ) -> Iterator[Block]:
        for number, block in enumerate(series):
            names = [spellings.get(name, name) for name in block.channels]
            for index, values in enumerate(np.ascontiguousarray(block.values.T)):
                if (name := names[index]) not in self.traits:
                    self.traits[name] = Traits(name, block.units[index] if block.units else "")
                self.traits[name].add(values)
            if compare and number == 0:
                self._compare(block, names)
            yield block

    def _compare(self, block: Block, names: list[str]) -> None:
        """Two readings of one sensor move together, and share their noise as well."""
        values = block.values[:4096]
        if len(values) < 16:
            return
        with np.errstate(all="ignore"):
            level, noise = (
                np.abs(np.atleast_2d(np.corrcoef(np.nan_to_num(each), rowvar=False)))
                for each in (values - np.fmax.reduce(values), np.diff(values, 2, axis=0))
            )
        self._compared += 1
        pairs = np.argwhere(np.triu((level > 0.98) & (noise > 0.8), 1))
        self._alike.update((min(names[a], names[b]), max(names[a], names[b])) for a, b in pairs)


def _cut(series: Iterable[Block], recording: Recording) -> Iterator[Block]:
    """The recording's stretch of series, which are in time order only within each kind."""
    bounds = nanoseconds(recording.start or 0), nanoseconds(recording.end or 1e9)
    latest, found = 0, False
    for block in series:
        latest = max(latest, int(block.times[-1]))
        if len(block.times[rows := slice(*block.times.searchsorted(bounds))]):
            found = True
            yield replace(block, times=block.times[rows], values=block.values[rows])
    if not found:
        raise recording.beyond(latest)
