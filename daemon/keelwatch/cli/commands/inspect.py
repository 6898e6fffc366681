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
    source: Annotated[
        str,
        typer.Argument(
            metavar="LOG",
            help="A log in any format, or a live source such as `udp://0.0.0.0:14550`.",
        ),
    ],
    rate: Rate = None,
    adapter: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Listen as this adapter does. LOG is then a pipeline."),
    ] = None,
    seconds: Annotated[
        float, typer.Option(min=0.1, max=86_400, help="How long to listen to a live source.")
    ] = 10.0,
    json: Json = False,
) -> None:
    """Show the channels of a log or a live source, with their units, rates, gaps and ranges."""
    if adapter or "://" in source:
        summary = _live(source, adapter, seconds)
    else:
        from keelwatch.sources.summary import summarize_log

        summary = summarize_log(Path(source), rate)
    lines = [*_overview(summary), "", *_table(summary)]
    typer.echo(msgspec.json.encode(summary) if json else "\n".join(map(printable, lines)))


def _live(source: str, name: str | None, seconds: float) -> Summary:
    from keelwatch.adapters.choice import at_url, choose
    from keelwatch.adapters.survey import survey
    from keelwatch.config.load import load_pipeline

    adapter = choose(load_pipeline(source), name)[1] if name else at_url(source, seconds)
    return survey(adapter, seconds)


def _overview(summary: Summary) -> list[str]:
    if summary.duration is None:
        lines = [f"{summary.rows} rows, with no time column; give their rate with --rate HZ"]
    elif summary.rate is None:
        lines = [f"{summary.rows} messages over {summary.duration:g} s"]
    else:
        lines = [f"{summary.rows} rows over {summary.duration:g} s at {_figure(summary.rate)} Hz"]
    if summary.time:
        unit = f", read as {summary.time_unit}" if summary.time_unit else ""
        lines += [f"Time: {summary.time}{unit}"]
    if summary.utc:
        lines += [f"Start: {summary.utc}"]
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
