"""Gathers one run's traces and verdicts, and draws any stretch of them for a page."""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import Final, Literal

import numpy as np
from msgspec import Struct

from keelwatch.messages import Floats, Verdict
from keelwatch.pages.lines import Drawn, Line, merged
from keelwatch.stages.flags import GOOD, SUSPECT
from keelwatch.traces import Sensor, Traces

type Tone = Literal["filled", "doubted", "failed"]

_MOST_SPANS: Final = 4096
_TONES: Final[dict[int, Tone]] = {GOOD: "filled", SUSPECT: "doubted"}


class Stretches(Struct, frozen=True):
    words: str
    tone: Tone
    spans: list[list[float]]


class SensorPlot(Struct, frozen=True):
    name: str
    unit: str
    kind: str
    usual: tuple[float, float] | None
    line: Drawn
    marks: list[Stretches]


class MonitorPlot(Struct, frozen=True):
    name: str
    classes: dict[str, Drawn]
    novelty: Drawn | None
    severity: Drawn | None


class Window(Struct, frozen=True):
    """The stretch to draw, and the most points for each line."""

    points: int
    start: float = -math.inf
    end: float = math.inf


class Plots:
    def __init__(self) -> None:
        self.now = 0.0
        self.sensors: dict[str, Sensor] = {}
        self.hops: dict[str, float] = {}
        self.lines: dict[tuple[str, ...], Line] = defaultdict(Line)
        """Under `sensor`, `class`, `novelty` or `severity`, and the names that say whose."""
        self._spans: dict[str, dict[tuple[str, Tone], Floats]] = defaultdict(dict)
        self._noted: dict[tuple[str, ...], list[tuple[float, float]]] = defaultdict(list)

    def note(self, verdict: Verdict) -> None:
        """It is drawn from the next `add` on."""
        name, time = verdict.monitor, verdict.elapsed
        for label, probability in verdict.probabilities.items():
            self._noted["class", name, label].append((time, probability))
        for figure, value in (("novelty", verdict.novelty), ("severity", verdict.severity)):
            if value is not None:
                self._noted[figure, name].append((time, value))

    def add(self, traces: Traces, finest: float = 0) -> None:
        """`finest` is the width of the buckets to which new points are thinned at once."""
        self.now, self.sensors, self.hops = traces.now, traces.sensors, traces.hops
        news = {key: Line(*np.array(points).T) for key, points in self._noted.items()}
        self._noted.clear()
        for name, samples in traces.samples.items():
            news["sensor", name] = Line()
            news["sensor", name].extend(Line(unpacked(samples.times), unpacked(samples.values)))
        for key, line in news.items():
            self.lines[key].extend(line.bucketed(finest) if finest else line)
        for name, all_marks in traces.marks.items():
            for marks in all_marks:
                reason = marks.words, _TONES.get(marks.qartod, "failed")
                spans = np.append(self._spans[name].get(reason, []), unpacked(marks.spans))
                self._spans[name][reason] = merged(spans.reshape(-1, 2), _MOST_SPANS)

    def reduce(self, change: Callable[[Line], Line]) -> None:
        for key, line in self.lines.items():
            self.lines[key] = change(line)

    def forget(self, before: float) -> None:
        self.reduce(lambda line: line.between(before))
        for own in self._spans.values():
            for reason, spans in own.items():
                own[reason] = spans[spans[:, 1] >= before]

    def sensor(self, name: str, window: Window) -> SensorPlot:
        sensor, marks = self.sensors[name], []
        for (words, tone), spans in self._spans.get(name, {}).items():
            inside = spans[(spans[:, 1] >= window.start) & (spans[:, 0] <= window.end)]
            if len(inside):
                joined = merged(inside, min(window.points // 16 + 4, 400)).round(3)
                marks.append(Stretches(words, tone, joined.tolist()))
        line = self._draw(("sensor", name), window, sensor.max_gap)
        return SensorPlot(name, sensor.unit, sensor.kind, sensor.usual, line, marks)

    def monitor(self, name: str, window: Window) -> MonitorPlot:
        gap = 1.5 * self.hops[name]
        labels = [key[2] for key in self.lines if key[:2] == ("class", name)]
        novelty, severity = (
            self._draw(key, window, gap) if key in self.lines else None
            for key in (("novelty", name), ("severity", name))
        )
        classes = {label: self._draw(("class", name, label), window, gap) for label in labels}
        return MonitorPlot(name, classes, novelty, severity)

    def _draw(self, key: tuple[str, ...], window: Window, max_gap: float) -> Drawn:
        line = self.lines.get(key) or Line()
        return line.between(window.start, window.end).thinned(window.points).drawn(max_gap)


def unpacked(data: bytes) -> Floats:
    return np.frombuffer(data, "<f8")
