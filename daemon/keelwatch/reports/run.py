"""Gathers what one run's part of a report shows, in memory that does not grow with its samples."""

from collections import defaultdict
from datetime import datetime, timedelta
from typing import Final

from keelwatch.messages import Alarm, Event
from keelwatch.pages.plots import Plots, SensorPlot, Window, unpacked
from keelwatch.reports.health import Tally
from keelwatch.reports.wear import Means
from keelwatch.traces import Traces

BEFORE: Final = 30.0
AFTER: Final = 15.0
"""The seconds on each side of an alarm that its close-ups show."""

_CLOSE_UP_POINTS: Final = 1000
_CLOSE_UP_WIDTH: Final = 1 / 16
_FEWEST_POINTS: Final = 16


class Run:
    def __init__(self, name: str, points: int) -> None:
        """`points` is for all of its lines together. Close-ups may take a fifth as many again."""
        self.name, self.points, self.error = name, points, ""
        self.plots = Plots()
        self.began: datetime | None = None
        self.alarms: list[Alarm] = []
        self.tallies: dict[str, Tally] = defaultdict(Tally)
        self.means: dict[str, Means] = defaultdict(Means)
        self.close_ups: dict[int, list[SensorPlot]] = {}
        """By the `seq` of their alarm."""
        self._recent = Plots()
        self._awaited: list[Alarm] = []
        self._spare = points // 5 // _CLOSE_UP_POINTS

    @property
    def seconds(self) -> float:
        return self.plots.now

    @property
    def points_each(self) -> int:
        return max(self.points // max(len(self.plots.lines), 1), _FEWEST_POINTS)

    def note(self, event: Event) -> None:
        if isinstance(event, Alarm):
            self.alarms.append(event)
            if event.change == "raised":
                self._awaited.append(event)
        else:
            self.plots.note(event)
            self.tallies[event.monitor].add(event)

    def add(self, traces: Traces) -> None:
        if traces.utc:
            self.began = datetime.fromisoformat(traces.utc) - timedelta(seconds=traces.now)
        for name, samples in traces.samples.items():
            self.means[name].add(unpacked(samples.values))
        self.plots.add(traces)
        points = self.points_each
        self.plots.reduce(lambda line: line.thinned(points) if len(line) > 2 * points else line)
        if self._spare:
            self._recent.add(traces, _CLOSE_UP_WIDTH)
            self._take_close_ups(traces.now - AFTER)
            self._recent.forget(traces.now - 2 * (BEFORE + AFTER))

    def finish(self) -> None:
        self._take_close_ups(self.seconds + AFTER)
        self._recent, points = Plots(), self.points_each
        self.plots.reduce(lambda line: line.thinned(points))

    def _take_close_ups(self, until: float) -> None:
        """While the samples around each alarm are still at hand, before they are thinned."""
        due = [alarm for alarm in self._awaited if alarm.elapsed <= until]
        self._awaited = [alarm for alarm in self._awaited if alarm.elapsed > until]
        for alarm in due:
            window = Window(_CLOSE_UP_POINTS, alarm.elapsed - BEFORE, alarm.elapsed + AFTER)
            if names := self.witnesses(alarm)[: self._spare]:
                self.close_ups[alarm.seq] = [self._recent.sensor(it, window) for it in names]
                self._spare -= len(names)

    def witnesses(self, alarm: Alarm) -> list[str]:
        """The sensors behind an alarm's evidence."""
        names = {
            sensor.channel: name
            for name, sensor in self.plots.sensors.items()
            if alarm.monitor in sensor.monitors
        }
        channels = dict.fromkeys(each.channel for each in alarm.evidence)
        return [names[channel] for channel in channels if channel in names]
