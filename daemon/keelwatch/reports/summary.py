"""A run in plain words."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Final

from msgspec import Struct

from keelwatch.messages import CANNOT_ASSESS, PRIORITIES, UNKNOWN, Alarm, Kind, Priority, is_healthy
from keelwatch.reports.health import Tally
from keelwatch.reports.run import Run
from keelwatch.training.wording import duration

_MOST_TOLD: Final = 6
_NOUNS: Final[dict[Kind, str]] = {
    "fault": "fault",
    "unknown": "unfamiliar condition",
    "sensor": "sensor problem",
    "system": "system problem",
}


class Trouble(Struct):
    """All the times that one alarm was active in a run."""

    first: Alarm
    priority: Priority
    """The highest that it reached."""
    spans: list[tuple[float, float]]
    standing: bool = False
    """Whether it was still active at the end."""


def headline(run: Run, troubles: Sequence[Trouble]) -> tuple[str, str]:
    """A tone and a title. With no alarm, it is good only if most of the run was assessed."""
    if troubles:
        kinds = [trouble.first.kind for trouble in troubles]
        counts = (_counted(kinds.count(it), noun) for it, noun in _NOUNS.items() if it in kinds)
        worst = max((trouble.priority for trouble in troubles), key=PRIORITIES.index)
        return worst, ", ".join(counts)
    if run.error:
        return "failed", "Could not be read" + " to its end" * bool(run.plots.lines)
    tallies = [run.tallies[name] for name in run.plots.hops]
    unjudged = any(sensor.judged is None for sensor in run.plots.sensors.values())
    if (
        unjudged
        or not run.plots.lines
        or any(2 * tally.assessed <= tally.labels.total() for tally in tallies)
    ):
        return "doubt", "No alarm, but little was assessed"
    if any(2 * _healthy(tally) <= tally.assessed for tally in tallies):
        return "doubt", "No alarm, but the verdicts were not normal"
    return "good", "No alarm"


def sentences(run: Run, troubles: Sequence[Trouble]) -> Iterator[str]:
    if run.error:
        yield f"Reading stopped: {run.error}"
        if not run.plots.lines:
            return
    date = f", from {run.began:%Y-%m-%d %H:%M:%S} UTC" if run.began else ""
    channels = _counted(len(run.plots.sensors), "channel")
    yield f"The log covers {duration(run.seconds)} of {channels}{date}."
    gravest = sorted(troubles, key=lambda trouble: -PRIORITIES.index(trouble.priority))
    yield from map(_story, gravest[:_MOST_TOLD])
    if rest := gravest[_MOST_TOLD:]:
        yield f"The timeline shows {_counted(len(rest), 'more alarm')}."
    for name in run.plots.hops:
        yield _verdicts(name, run.tallies[name])


def _story(trouble: Trouble) -> str:
    first, total = trouble.first, duration(sum(end - start for start, end in trouble.spans))
    if len(trouble.spans) > 1:
        course = f"was raised {len(trouble.spans):,} times, for {total} in all"
        course += ", and was still active at the end" * trouble.standing
    else:
        course = "was still active at the end" if trouble.standing else f"cleared after {total}"
    advice = f" Advised: {first.action}" * bool(first.action)
    start = f"At {_clock(first.elapsed)}, {_event(first)}."
    return f"{start} This {trouble.priority} alarm {course}.{advice}"


def _event(alarm: Alarm) -> str:
    if alarm.kind == "fault":
        grade = "" if alarm.severity is None else f", of severity {alarm.severity:.2g}"
        return f"{alarm.monitor} found {alarm.label}{grade}"
    if alarm.kind == "unknown":
        return f"{alarm.monitor} met a condition unlike any in its training"
    if alarm.channel:
        return f"the sensor {alarm.channel} failed a check ({alarm.label})"
    return f"{alarm.id} was raised: {alarm.message.rstrip('.')}"


def _verdicts(name: str, tally: Tally) -> str:
    if not (total := tally.labels.total()):
        return f"Monitor {name} gave no verdict: the log fills none of its windows."
    words: Mapping[str, str] = {UNKNOWN: "something unfamiliar"}
    parts = [
        f"{words.get(label, label)} ({_share(count / total)})"
        for label, count in tally.labels.most_common()
        if label != CANNOT_ASSESS
    ]
    text = f"By share of the time, {name} saw {', '.join(parts)}." if parts else ""
    if blind := tally.labels[CANNOT_ASSESS]:
        subject, reason = "It" if parts else f"Monitor {name}", tally.reasons.most_common(1)[0][0]
        text += f" {subject} could not assess {_share(blind / total)} of the log ({reason})."
    return text.strip()


def _healthy(tally: Tally) -> int:
    return sum(count for label, count in tally.labels.items() if is_healthy(label))


def _share(share: float) -> str:
    """Never rounded to none or to all."""
    return "under 1%" if share < 0.01 else "over 99%" if 0.99 < share < 1 else f"{share:.0%}"


def _clock(seconds: float) -> str:
    minutes, second = divmod(int(seconds + 0.5), 60)
    hours, minute = divmod(minutes, 60)
    return f"{hours}:{minute:02}:{second:02}" if hours else f"{minute}:{second:02}"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
