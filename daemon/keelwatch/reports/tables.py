"""The tables of an evaluation, for the terminal and for the report alike."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter
from statistics import fmean

from msgspec import Struct

from keelwatch.training.evaluate import Report
from keelwatch.training.outcomes import Summary
from keelwatch.training.stress import Row
from keelwatch.training.wording import duration


class Table(Struct, frozen=True):
    title: str
    heads: Sequence[str]
    rows: Sequence[Sequence[str]]


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def figures(summary: Summary) -> dict[str, str]:
    rate, delay = summary.false_alarms_per_hour, summary.time_to_detect
    seen = f"{summary.false_alarms} in {duration(summary.healthy_hours * 3600)} of health"
    return {
        "Accuracy of the last verdict": percent(summary.accuracy),
        "Macro F1 of the last verdict": f"{summary.macro_f1:.3f}",
        "Accuracy of all verdicts": percent(summary.verdict_accuracy),
        "Calibration error": percent(summary.calibration_error),
        "The right alarm and no other": percent(summary.alarm_accuracy),
        "False alarms an hour": "-" if rate is None else f"{rate:g} ({seen})",
        "Missed events": f"{summary.missed_events} of {summary.events}",
        "Median time to detect": "-" if delay is None else f"{delay:g} s",
        "Recordings with a sensor alarm": str(summary.with_sensor_alarm),
    }


def verdicts_given(summary: Summary) -> list[str]:
    """The columns of the confusion matrix, in the order of its rows."""
    said = dict.fromkeys(verdict for row in summary.confusion.values() for verdict in row)
    return sorted(said, key=[*summary.confusion, *said].index)


def stress_tables(report: Report) -> Iterator[Table]:
    if not report.stress:
        return
    seconds = sum(take.seconds for take in report.stressed)
    basis = f"{duration(seconds)} of them in {len(report.stressed)} stretch"
    basis += "es" * (len(report.stressed) > 1)
    yield _disturbances(f"Stress, on {basis}: every measured channel at once", report.stress)
    if rows := [row for row in report.stress if row.channels]:
        yield _failures("One sensor fails, at the start or in the middle", rows)
        worse = "in percent, at the worse of those two times"
        yield _by_channel(f"Right, {worse}", rows, attrgetter("accuracy"))
        yield _by_channel(f"Named in time, {worse}", rows, attrgetter("named"))


def _disturbances(title: str, rows: Sequence[Row]) -> Table:
    shares = attrgetter("accuracy", "cannot_assess", "blamed_other", "false_fault")
    cells = [[row.failure, *map(percent, shares(row))] for row in rows if not row.channels]
    return Table(title, ("", "right", "cannot assess", "sensor alarm", "false fault"), cells)


def _failures(title: str, rows: Sequence[Row]) -> Table:
    """Means over the channels, and the channel whose failure does the most harm."""
    fields = {
        "right": "accuracy",
        "cannot\nassess": "cannot_assess",
        "named\nin time": "named",
        "named\nat all": "ever_named",
        "other\nblamed": "blamed_other",
        "false\nfault": "false_fault",
    }
    cells = []
    for failure, own in _grouped(rows, attrgetter("failure")).items():
        columns = ([getattr(row, field) for row in own] for field in fields.values())
        means = (None if None in column else fmean(column) for column in columns)
        worst = min(own, key=attrgetter("accuracy"))
        name = _sensor(worst) if worst.accuracy < 1 else "-"
        cells.append([failure, *map(percent, (*means, worst.accuracy)), name])
    return Table(title, ("", *fields, "right,\nat worst", "worst\nchannel"), cells)


def _by_channel(title: str, rows: Sequence[Row], figure: Callable[[Row], float]) -> Table:
    cells = []
    for sensor, own in _grouped(rows, _sensor).items():
        pairs = _grouped(own, attrgetter("failure")).values()
        cells.append([sensor, *(f"{100 * min(map(figure, pair)):.0f}" for pair in pairs)])
    return Table(title, ("", *_grouped(rows, attrgetter("failure"))), cells)


def _sensor(row: Row) -> str:
    return "+".join(row.channels)


def _grouped(rows: Sequence[Row], key: Callable[[Row], str]) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups
