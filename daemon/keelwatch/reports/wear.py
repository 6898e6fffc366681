"""Channels whose level or noise moves steadily from log to log, as it does with slow wear."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Final

import numpy as np
from msgspec import Struct

from keelwatch.messages import Floats

FEWEST_LOGS: Final = 8
MOST_TRENDS: Final = 6
_LEAST_CORRELATION: Final = 0.6
_LEAST_T: Final = 5.0
"""Student's t, set high because dozens of series are tried."""


class Measure(Struct, frozen=True):
    channel: str
    quantity: str
    unit: str


class Trend(Struct, frozen=True):
    measure: Measure
    correlation: float
    values: list[float | None]
    """One for each log."""


@dataclass(slots=True)
class Means:
    """One channel's mean value, and its mean step from one sample to the next."""

    _samples: int = 0
    _level: float = 0.0
    _noise: float = 0.0

    def add(self, values: Floats) -> None:
        if len(values) < 2:
            return
        with np.errstate(over="ignore", invalid="ignore"):
            steps = np.abs(np.diff(values))
            kept = len(steps) - len(steps) // 50  # Spikes, gaps and an angle's wraps are no noise.
            self._noise += len(values) * float(np.partition(steps, kept - 1)[:kept].mean())
            self._level += float(values.sum())
        self._samples += len(values)

    def figures(self, kind: str) -> dict[str, float]:
        sums = {"noise": self._noise} | ({} if kind == "angle" else {"level": self._level})
        return {name: total / self._samples for name, total in sums.items() if self._samples}


def trends(logs: Sequence[Mapping[Measure, float]]) -> list[Trend]:
    """The steadiest first. `logs` are in order of time."""
    found = []
    for measure in dict.fromkeys(measure for log in logs for measure in log):
        values = [log.get(measure) for log in logs]
        known = np.array([value for value in values if value is not None])
        if len(known) < FEWEST_LOGS or not np.isfinite(known).all():
            continue
        rho = _spearman(known)
        if abs(rho) >= _LEAST_CORRELATION and rho**2 * (len(known) - 2) >= _LEAST_T**2 * (
            1 - rho**2
        ):
            found.append(Trend(measure, round(rho, 2), values))
    return sorted(found, key=lambda trend: -abs(trend.correlation))[:MOST_TRENDS]


def _spearman(values: Floats) -> float:
    """Against their order. Values that differ only by rounding are ties."""
    rounded = np.array([float(f"{value:.9g}") for value in values])
    _, which, counts = np.unique(rounded, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - counts / 2)[which]
    return float(np.corrcoef(ranks, np.arange(len(ranks)))[0, 1]) if len(counts) > 1 else 0.0
