"""The spectrum of the latest samples of each vibration channel."""

from collections import defaultdict
from typing import Final

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from keelwatch.pages.lines import Drawn, Line
from keelwatch.pages.plots import unpacked
from keelwatch.traces import Traces

_MOST_SAMPLES: Final = 8192
_MOST_SECONDS: Final = 20.0
_FEWEST: Final = 32


class Spectra:
    def __init__(self) -> None:
        self._latest: dict[str, Line] = defaultdict(Line)

    def add(self, traces: Traces) -> None:
        for name, samples in traces.samples.items():
            if traces.sensors[name].kind == "vibration":
                line = self._latest[name]
                line.extend(Line(unpacked(samples.times), unpacked(samples.values)))
                line.x, line.y = line.x[-_MOST_SAMPLES:].copy(), line.y[-_MOST_SAMPLES:].copy()

    def drawn(self, name: str, now: float) -> Drawn:
        line = self._latest.get(name) or Line()
        return spectrum(line.between(now - _MOST_SECONDS)).drawn()


def spectrum(line: Line) -> Line:
    """By Welch's method, scaled so that a sine reads its own amplitude."""
    if len(line) < _FEWEST or not (step := float(np.median(np.diff(line.x)))):
        return Line()
    count = min(round((line.x[-1] - line.x[0]) / step) + 1, _MOST_SAMPLES)
    even = np.interp(line.x[-1] - step * np.arange(count), line.x, line.y)
    size = 1 << max(count.bit_length() - 3, 2)
    parts, taper = sliding_window_view(even, size)[:: size // 2], np.hanning(size)
    waves = np.fft.rfft((parts - parts.mean(axis=1, keepdims=True)) * taper)
    amplitude = 2 * np.sqrt((np.abs(waves) ** 2).mean(axis=0)) / taper.sum()
    return Line(np.fft.rfftfreq(size, step)[1:], amplitude[1:])
