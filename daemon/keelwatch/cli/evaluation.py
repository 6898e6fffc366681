"""The output of `evaluate`."""

from collections import defaultdict
from collections.abc import Sequence

import msgspec
import typer
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from keelwatch.cli.events import printable
from keelwatch.training.evaluate import Report
from keelwatch.training.outcomes import Summary
from keelwatch.training.stress import Row


def print_report(report: Report, warnings: Sequence[str], *, json: bool) -> None:
    for warning in warnings:
        typer.echo(f"keelwatch: warning: {printable(warning)}.", err=True)
    if json:
        fields = msgspec.to_builtins(report.summary) | {"warnings": warnings}
        typer.echo(
            msgspec.json.encode(fields | ({"stress": report.stress} if report.stress else {}))
        )
        return
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = 240
    for table in (_figures(report.summary), _confusion(report.summary)):
        console.print(table)
    if report.stress:
        console.print(_disturbances(report.stress))
        console.print(_sensor_failures(report.stress))


def _table(title: str, *columns: str) -> Table:
    table = Table(title=title, title_justify="left", box=box.SIMPLE_HEAD, min_width=len(title))
    for index, column in enumerate(columns):
        table.add_column(Text(printable(column)), justify="right" if index else "left")
    return table


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def _figures(summary: Summary) -> Table:
    rate, delay = summary.false_alarms_per_hour, summary.time_to_detect
    table = _table(f"{summary.recordings} recordings", "", "")
    seen = f"{summary.false_alarms} in {summary.healthy_hours * 60:.1f} healthy minutes"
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
    table = _table(
        "Confusion matrix: a row for each label, a column for each last verdict", "", *heads
    )
    for label, row in summary.confusion.items():
        counts = (str(row.get(verdict, ".")) for verdict in verdicts)
        table.add_row(Text(f"{numbers[label]} {printable(label)}"), *counts)
    return table


_FIGURES = ("right", "cannot assess", "named in time", "other blamed", "false fault")


def _cells(row: Row) -> list[float | None]:
    return [row.accuracy, row.cannot_assess, row.named, row.blamed_other, row.false_fault]


def _disturbances(rows: Sequence[Row]) -> Table:
    table = _table(
        "Stress: all measured channels at once",
        "",
        "right",
        "cannot assess",
        "sensor alarm",
        "false fault",
    )
    for row in rows:
        if not row.channels:
            table.add_row(row.failure, *(_percent(c) for i, c in enumerate(_cells(row)) if i != 2))
    return table


def _sensor_failures(rows: Sequence[Row]) -> Table:
    table = _table("Stress: one sensor fails at the start / in the middle", "", "", *_FIGURES)
    pairs: dict[tuple[str, tuple[str, ...]], list[Row]] = defaultdict(list)
    for row in rows:
        if row.channels:
            pairs[row.failure, row.channels].append(row)
    for (failure, channels), pair in pairs.items():
        columns = zip(*map(_cells, pair), strict=True)
        cells = (
            "/".join("-" if c is None else f"{c * 100:3.0f}" for c in both) for both in columns
        )
        table.add_row(failure, Text(printable("+".join(channels))), *cells)
    table.caption, table.caption_justify = "Percent of recordings.", "left"
    return table
