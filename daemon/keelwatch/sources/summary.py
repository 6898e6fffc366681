"""What a log holds, measured in one pass and in bounded memory."""

from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from msgspec import Struct

from keelwatch.messages import SECOND, Block, Floats
from keelwatch.sources.logs import Log
from keelwatch.sources.table import Times
from keelwatch.sources.timeline import GAP, estimate_rate

_RATE_STEPS = 2048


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


def open_anyhow(path: Path, rate: float | None) -> tuple[Log, bool]:
    """A log that can be read even if nothing gives its rate, and whether its times are real."""
    log = Log(path, rate=rate)
    timed = bool(log.clock or log.rate)
    log.rate = log.rate if timed else 1.0
    return log, timed


def summarize(log: Log, blocks: Iterable[Block], *, timed: bool = True) -> Summary:
    rows, tallies, utc = _Cadence(), [_Tally() for _ in log.channels], None
    for block in blocks:
        utc = block.utc
        rows.add(block.times)
        for tally, values in zip(tallies, np.ascontiguousarray(block.values.T), strict=True):
            tally.add(block.times, values)
    rate, gaps, longest = rows.result(timed)
    return Summary(
        rows=rows.count,
        time=log.clock.name if log.clock else None,
        time_unit=log.clock.unit if log.clock else None,
        utc=None if utc is None else datetime.fromtimestamp(utc / SECOND, UTC).isoformat(),
        duration=rows.last / SECOND if timed else None,
        rate=rate,
        gaps=gaps,
        longest_gap=longest,
        channels=[
            tally.result(name, unit, rows.count, timed)
            for tally, name, unit in zip(tallies, log.channels, log.units, strict=True)
        ],
        text_columns=log.text,
        skipped=dict(log.skipped),
    )


class _Cadence:
    """The rate of a series, from its first steps, and the gaps in all of it."""

    def __init__(self) -> None:
        self.count = self.last = 0
        self._unjudged = np.empty(0, np.int64)
        self._rate: float | None = None
        self._gaps = self._longest = 0

    def add(self, times: Times) -> None:
        steps = np.diff(times, prepend=self.last) if self.count else np.diff(times)
        self.count, self.last = self.count + len(times), int(times[-1])
        self._unjudged = np.concatenate([self._unjudged, steps[steps > 0]])
        if self._rate or len(self._unjudged) >= _RATE_STEPS:
            self._judge()

    def _judge(self) -> None:
        steps, self._unjudged = self._unjudged, np.empty(0, np.int64)
        if len(steps):
            self._rate = self._rate or estimate_rate(steps[: 32 * _RATE_STEPS])
            gaps = steps[steps > GAP * SECOND / self._rate]
            self._gaps += len(gaps)
            self._longest = int(gaps.max(initial=self._longest))

    def result(self, timed: bool) -> tuple[float | None, int, float | None]:
        self._judge()
        if not timed:
            return None, self._gaps, None
        return self._rate, self._gaps, self._longest / SECOND or None


class _Tally:
    def __init__(self) -> None:
        self._cadence = _Cadence()
        self._low, self._high, self._sum = np.inf, -np.inf, 0.0

    def add(self, times: Times, values: Floats) -> None:
        present = ~np.isnan(values)
        if not present.all():
            times, values = times[present], values[present]
        if len(values):
            self._cadence.add(times)
            self._low = min(self._low, float(values.min()))
            self._high = max(self._high, float(values.max()))
            self._sum += float(values.sum())

    def result(self, name: str, unit: str, rows: int, timed: bool) -> ChannelSummary:
        count = self._cadence.count
        rate, gaps, longest = self._cadence.result(timed)
        return ChannelSummary(
            name=name,
            unit=unit,
            samples=count,
            missing=rows - count,
            rate=rate,
            gaps=gaps,
            longest_gap=longest,
            min=self._low if count else None,
            max=self._high if count else None,
            mean=float(f"{self._sum / count:.9g}") if count else None,
        )
