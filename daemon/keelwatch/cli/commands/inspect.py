"""`keelwatch inspect`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from keelwatch.cli.events import printable
from keelwatch.cli.options import Json
from keelwatch.cli.rate import Rate

if TYPE_CHECKING:
    from keelwatch.sources.summary import Summary


def inspect(
    log: Annotated[Path, typer.Argument(metavar="LOG", help="A CSV or MATLAB file.")],
    rate: Rate = None,
    json: Json = False,
) -> None:
    """Show a log's channels, with their units, rates, gaps and ranges."""
    from keelwatch.sources.summary import summarize_log

    summary = summarize_log(log, rate)
    lines = [*_overview(summary), "", *_table(summary)]
    typer.echo(msgspec.json.encode(summary) if json else "\n".join(map(printable, lines)))


def _overview(summary: Summary) -> list[str]:
    if summary.duration is None:
        lines = [f"{summary.rows} rows, with no time column; give their rate with --rate HZ"]
    elif summary.rate is None:
        lines = [f"{summary.rows} messages over {summary.duration:g} s"]
    else:
        lines = [f"{summary.rows} rows over {summary.duration:g} s at {_figure(summary.rate)} Hz"]
    if summary.time:
        unit = f", read as {summary.time_unit}" if summary.time_unit else ""
        start = f", from {summary.utc}" if summary.utc else ""
        lines += [f"Time column: {summary.time}{unit}{start}"]
    if summary.longest_gap:
        lines += [f"Gaps: {summary.gaps}, the longest {summary.longest_gap:g} s"]
    if summary.text_columns:
        lines += [f"Not numbers: {', '.join(summary.text_columns)}"]
    return lines + [f"Skipped: {reason} ({count})" for reason, count in summary.skipped.items()]


def _table(summary: Summary) -> list[str]:
    rows = [["Channel", "Unit", "Samples", "Missing", "Hz", "Gaps", "Min", "Mean", "Max"]]
    for each in summary.channels:
        figures = (each.samples, each.missing, each.rate, each.gaps, each.min, each.mean, each.max)
        rows.append([each.name, each.unit, *map(_figure, figures)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(f"{cell:{'<' if i < 2 else '>'}{widths[i]}}" for i, cell in enumerate(row))
        for row in rows
    ]


def _figure(value: float | None) -> str:
    return "-" if value is None else str(value) if isinstance(value, int) else f"{value:g}"
