"""One run's part of a report: a plain value, which a worker process can return."""

from collections.abc import Sequence
from datetime import datetime
from typing import Final

import numpy as np
from msgspec import Struct

from keelwatch.messages import PRIORITIES, Alarm, Priority
from keelwatch.pages.episodes import episodes
from keelwatch.pages.lines import merged
from keelwatch.pages.plots import MonitorPlot, SensorPlot, Window
from keelwatch.reports.run import Run
from keelwatch.reports.summary import Trouble, headline, sentences
from keelwatch.reports.wear import Measure

_MOST_SPANS: Final = 400


class Change(Struct):
    change: str
    elapsed: float
    utc: str | None
    by: str
    severity: float | None


class Episode(Struct):
    alarm: Alarm
    changes: list[Change]
    witnesses: list[str]
    close_ups: list[SensorPlot]


class Lane(Struct):
    """One alarm on the timeline."""

    id: str
    priority: Priority
    spans: list[list[float]]


class Part(Struct, kw_only=True):
    name: str
    began: datetime | None
    seconds: float
    error: str
    tone: str
    title: str
    summary: list[str]
    health: dict[str, float | None]
    measures: list[tuple[Measure, float]]
    raised: int
    lanes: list[Lane]
    episodes: list[Episode]
    monitors: list[MonitorPlot]
    sensors: list[SensorPlot]


def part_of(run: Run, most_episodes: int) -> Part:
    own = [episode for episode in episodes(run.alarms) if episode[0].active]
    troubles, window = _troubles(own, run), Window(run.points_each)
    tone, title = headline(run, troubles)
    return Part(
        name=run.name,
        began=run.began,
        seconds=run.seconds,
        error=run.error,
        tone=tone,
        title=title,
        summary=list(sentences(run, troubles)),
        health=_health(run, troubles),
        measures=[
            (Measure(name, quantity, sensor.unit), value)
            for name, sensor in run.plots.sensors.items()
            for quantity, value in run.means[name].figures(sensor.kind).items()
        ],
        raised=len(own),
        lanes=[_lane(trouble, min(most_episodes, _MOST_SPANS)) for trouble in troubles],
        episodes=[_episode(each, run) for each in _chosen(own, most_episodes)],
        monitors=[run.plots.monitor(name, window) for name in run.plots.hops],
        sensors=[run.plots.sensor(name, window) for name in run.plots.sensors],
    )


def _troubles(own: Sequence[list[Alarm]], run: Run) -> list[Trouble]:
    found: dict[str, Trouble] = {}
    for episode in own:
        first = episode[0]
        trouble = found.setdefault(first.id, Trouble(first, first.priority, []))
        end = next((each.elapsed for each in episode if not each.active), None)
        trouble.spans.append(
            (first.elapsed, max(run.seconds, first.elapsed) if end is None else end)
        )
        trouble.standing = end is None
        priorities = (trouble.priority, *(each.priority for each in episode))
        trouble.priority = max(priorities, key=PRIORITIES.index)
    return list(found.values())


def _lane(trouble: Trouble, most: int) -> Lane:
    return Lane(trouble.first.id, trouble.priority, merged(np.array(trouble.spans), most).tolist())


def _health(run: Run, troubles: Sequence[Trouble]) -> dict[str, float | None]:
    """A monitor with no model scores the share of the run in which none of its rules tripped."""
    scores = {name: run.tallies[name].score for name in run.plots.hops}
    judged = (each for each in run.plots.sensors.values() if each.judged is not None)
    for name in sorted({name for each in judged for name in each.monitors} - scores.keys()):
        own = (it for it in troubles if (it.first.kind, it.first.monitor) == ("fault", name))
        spans = np.array([span for trouble in own for span in trouble.spans]).reshape(-1, 2)
        tripped = float(np.diff(merged(spans, len(spans))).sum())
        scores[name] = round(100 * (1 - tripped / run.seconds), 1) if run.seconds else None
    return scores


def _chosen(own: list[list[Alarm]], most: int) -> list[list[Alarm]]:
    """The first episode of each alarm comes before the second of any, so chatter hides nothing."""
    seen: dict[str, int] = {}
    ranks = {}
    for first, *_ in own:
        seen[first.id] = seen.get(first.id, 0) + 1
        ranks[first.seq] = seen[first.id], -PRIORITIES.index(first.priority)
    best = sorted(own, key=lambda episode: ranks[episode[0].seq])[:most]
    return sorted(best, key=lambda episode: episode[0].seq)


def _episode(changes: list[Alarm], run: Run) -> Episode:
    first = changes[0]
    brief = [
        Change(each.change, each.elapsed, each.utc, each.by, each.severity) for each in changes
    ]
    return Episode(first, brief, run.witnesses(first), run.close_ups.get(first.seq, []))
