"""The output of `evaluate`."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from operator import attrgetter
from statistics import fmean

import msgspec
import typer
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from keelwatch.cli.events import printable
from keelwatch.cli.warnings import warn
from keelwatch.training.evaluate import Report
from keelwatch.training.outcomes import Summary
from keelwatch.training.stress import Row
from keelwatch.training.wording import duration, recordings

_WIDTH = 100


def print_report(report: Report, warnings: Sequence[str], *, json: bool) -> None:
    warn(warnings)
    seconds = sum(take.seconds for take in report.stressed)
    if json:
        fields = msgspec.to_builtins(report.summary) | {"warnings": warnings}
        if report.stress:
            amount = {"stress_stretches": len(report.stressed), "stress_seconds": round(seconds, 3)}
            fields |= amount | {"stress": report.stress}
        typer.echo(msgspec.json.encode(fields))
        return
    summary = report.summary
    _show(f"Judged on {recordings(summary.recordings)}", _figures(summary))
    _show("Confusion matrix: labels down, last verdicts across", _confusion(summary))
    if not report.stress:
        return
    basis = f"{duration(seconds)} of them in {len(report.stressed)} stretch"
    basis += "es" * (len(report.stressed) > 1)
    _show(f"Stress, on {basis}: every measured channel at once", _disturbances(report.stress))
    if rows := [row for row in report.stress if row.channels]:
        _show("One sensor fails, at the start or in the middle", _failures(rows))
        worse = "in percent, at the worse of those two times"
        _show(f"Right, {worse}", _by_channel(rows, attrgetter("accuracy")))
        _show(f"Named in time, {worse}", _by_channel(rows, attrgetter("named")))


def _show(title: str, table: Table) -> None:
    console = Console(highlight=False)
    if not console.is_terminal:
        # Only a confusion matrix of very many classes needs more.
        console.width = max(_WIDTH, 40 + 6 * len(table.columns))
    console.print(Text(title, style="bold"), table, "", sep="\n")


def _table(*columns: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, collapse_padding=True)
    for index, column in enumerate(columns):
        table.add_column(Text(column), justify="right" if index else "left", overflow="fold")
    return table


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def _figures(summary: Summary) -> Table:
    rate, delay = summary.false_alarms_per_hour, summary.time_to_detect
    table = _table("", "")
    seen = f"{summary.false_alarms} in {duration(summary.healthy_hours * 3600)} of health"
    table.show_header = False
    rows = {
        "Accuracy of the last verdict": _percent(summary.accuracy),
        "Macro F1 of the last verdict": f"{summary.macro_f1:.3f}",
        "Accuracy of all verdicts": _percent(summary.verdict_accuracy),
        "Calibration error": _percent(summary.calibration_error),
        "The right alarm and no other": _percent(summary.alarm_accuracy),
        "False alarms an hour": "-" if rate is None else f"{rate:g} ({seen})",
        "Missed events": f"{summary.missed_events} of {summary.events}",
        "Median time to detect": "-" if delay is None else f"{delay:g} s",
        "Recordings with a sensor alarm": str(summary.with_sensor_alarm),
    }
    for row in rows.items():
        table.add_row(*row)
    return table


def _confusion(summary: Summary) -> Table:
    said = dict.fromkeys(verdict for row in summary.confusion.values() for verdict in row)
    verdicts = sorted(said, key=[*summary.confusion, *said].index)
    numbers = {name: index + 1 for index, name in enumerate(summary.confusion)}
    heads = (str(numbers.get(verdict, verdict)) for verdict in verdicts)
    table = _table("", *map(printable, heads))
    for label, row in summary.confusion.items():
        counts = (str(row.get(verdict, ".")) for verdict in verdicts)
        table.add_row(Text(f"{numbers[label]} {printable(label)}"), *counts)
    return table


def _disturbances(rows: Sequence[Row]) -> Table:
    table = _table("", "right", "cannot assess", "sensor alarm", "false fault")
    for row in rows:
        if not row.channels:
            shares = (row.accuracy, row.cannot_assess, row.blamed_other, row.false_fault)
            table.add_row(row.failure, *map(_percent, shares))
    return table


def _failures(rows: Sequence[Row]) -> Table:
    """Means over the channels, and the channel whose failure does the most harm."""
    heads = (
        "right",
        "cannot\nassess",
        "named\nin time",
        "named\nat all",
        "other\nblamed",
        "false\nfault",
    )
    fields = ("accuracy", "cannot_assess", "named", "ever_named", "blamed_other", "false_fault")
    table = _table("", *heads, "right,\nat worst", "worst\nchannel")
    for failure, own in _grouped(rows, attrgetter("failure")).items():
        columns = ([getattr(row, field) for row in own] for field in fields)
        means = (None if None in column else fmean(column) for column in columns)
        worst = min(own, key=attrgetter("accuracy"))
        name = Text(_sensor(worst) if worst.accuracy < 1 else "-")
        table.add_row(failure, *map(_percent, (*means, worst.accuracy)), name)
    return table


def _by_channel(rows: Sequence[Row], figure: Callable[[Row], float]) -> Table:
    table = _table("", *_grouped(rows, attrgetter("failure")))
    for sensor, own in _grouped(rows, _sensor).items():
        pairs = _grouped(own, attrgetter("failure")).values()
        table.add_row(Text(sensor), *(f"{100 * min(map(figure, pair)):.0f}" for pair in pairs))
    return table


def _sensor(row: Row) -> str:
    return printable("+".join(row.channels))


def _grouped(rows: Sequence[Row], key: Callable[[Row], str]) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups
