"""What a log holds, measured in one pass and in bounded memory."""

from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from msgspec import Struct

from keelwatch.messages import SECOND, Block, Floats
from keelwatch.sources.logs import Log
from keelwatch.sources.table import Times
from keelwatch.sources.timeline import GAP, estimate_rate, round_rate

_RATE_STEPS = 2048
_NO_RATE = None, 0, None


class ChannelSummary(Struct, frozen=True, kw_only=True):
    name: str
    unit: str
    samples: int
    missing: int
    rate: float | None
    gaps: int
    longest_gap: float | None
    min: float | None
    max: float | None
    mean: float | None


class Summary(Struct, frozen=True, kw_only=True):
    """Times are in seconds, and are None for a log with neither a time column nor a rate."""

    rows: int
    time: str | None
    """The time column."""
    time_unit: str | None
    utc: str | None
    duration: float | None
    rate: float | None
    gaps: int
    longest_gap: float | None
    channels: list[ChannelSummary]
    text_columns: tuple[str, ...]
    skipped: dict[str, int]


def summarize_log(path: Path, rate: float | None = None) -> Summary:
    """Reads a table even if nothing gives its rate, and then states no times."""
    log = Log(path, rate=rate)
    if log.timed:
        return summarize(log.series(), log)
    log = Log(path, rate=1.0)
    return summarize(log.series(), log, timed=False)


def summarize(series: Iterable[Block], log: Log | None = None, *, timed: bool = True) -> Summary:
    """Of a table's blocks, or of series from a log or a bus, each kind of which is in order."""
    kinds: dict[tuple[str, ...], _Cadence] = {}
    tallies: dict[str, _Tally] = {}
    first, last, utc = 1 << 62, -(1 << 62), None
    bursty = not (log and log.channels)
    for block in series:
        first, last = min(first, int(block.times[0])), max(last, int(block.times[-1]))
        utc = block.utc if utc is None else utc
        kinds.setdefault(block.channels, _Cadence(bursty)).add(block.times)
        for index, values in enumerate(np.ascontiguousarray(block.values.T)):
            if (name := block.channels[index]) not in tallies:
                tallies[name] = _Tally(name, block.units[index] if block.units else "", bursty)
            tallies[name].add(block.times, values)
    # Messages have a rate for each kind, and none in common.
    rate, gaps, longest = next(iter(kinds.values())).result(timed) if len(kinds) == 1 else _NO_RATE
    clock = log.clock if log else None
    return Summary(
        rows=sum(each.count for each in kinds.values()),
        time=log.time if log else None,
        time_unit=clock.unit if clock else None,
        utc=None if utc is None else _date(utc + first),
        duration=max(last - first, 0) / SECOND if timed else None,
        rate=rate,
        gaps=gaps,
        longest_gap=longest,
        channels=[tally.result(timed) for tally in tallies.values()],
        text_columns=log.text if log else (),
        skipped=dict(log.skipped) if log else {},
    )


def _date(time: int) -> str:
    return datetime.fromtimestamp(time / SECOND, UTC).isoformat()


class _Cadence:
    """The rate of a series, from its first steps, and the gaps in all of it."""

    def __init__(self, bursty: bool) -> None:
        self._bursty = bursty
        self._longest_step = 0.0
        self.count = self.last = 0
        self._unjudged = np.empty(0, np.int64)
        self._rate: float | None = None
        self._gaps = self._longest = 0

    def add(self, times: Times) -> None:
        steps = np.diff(times, prepend=self.last) if self.count else np.diff(times)
        self.count, self.last = self.count + len(times), int(times[-1])
        self._unjudged = np.concatenate([self._unjudged, steps[steps >= (not self._bursty)]])
        if self._rate or len(self._unjudged) >= _RATE_STEPS:
            self._judge()

    def _judge(self) -> None:
        steps, self._unjudged = self._unjudged, np.empty(0, np.int64)
        if steps.any():
            if not self._rate:
                self._measure(steps[: 32 * _RATE_STEPS])
            gaps = steps[steps > self._longest_step]
            self._gaps += len(gaps)
            self._longest = int(gaps.max(initial=self._longest))

    def _measure(self, steps: Times) -> None:
        if not self._bursty:
            self._rate = estimate_rate(steps)
            self._longest_step = GAP * SECOND / self._rate
            return
        # Links deliver messages in bursts, so here the usual step says little of the rate.
        long = max(np.quantile(steps, 0.9, method="lower"), np.quantile(steps[steps > 0], 0.5))
        usual = steps[steps <= 5 * long]
        doubt = 2 * usual.std() / usual.mean() / len(usual) ** 0.5
        self._rate = round_rate(SECOND / usual.mean(), doubt)
        self._longest_step = GAP * float(long)

    def result(self, timed: bool) -> tuple[float | None, int, float | None]:
        self._judge()
        if not timed:
            return None, self._gaps, None
        return self._rate, self._gaps, self._longest / SECOND or None


class _Tally:
    def __init__(self, name: str, unit: str, bursty: bool) -> None:
        self._name, self._unit, self._rows = name, unit, 0
        self._cadence = _Cadence(bursty)
        self._low, self._high, self._sum = np.inf, -np.inf, 0.0

    def add(self, times: Times, values: Floats) -> None:
        self._rows += len(values)
        present = ~np.isnan(values)
        if not present.all():
            times, values = times[present], values[present]
        if len(values):
            self._cadence.add(times)
            self._low = min(self._low, float(values.min()))
            self._high = max(self._high, float(values.max()))
            self._sum += float(values.sum())

    def result(self, timed: bool) -> ChannelSummary:
        count = self._cadence.count
        rate, gaps, longest = self._cadence.result(timed)
        return ChannelSummary(
            name=self._name,
            unit=self._unit,
            samples=count,
            missing=self._rows - count,
            rate=rate,
            gaps=gaps,
            longest_gap=longest,
            min=self._low if count else None,
            max=self._high if count else None,
            mean=float(f"{self._sum / count:.9g}") if count else None,
        )
