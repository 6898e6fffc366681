"""The output of `evaluate`."""

from collections.abc import Sequence

import msgspec
import rich.table
import typer
from rich import box
from rich.console import Console
from rich.text import Text

from keelwatch.cli.events import printable
from keelwatch.cli.warnings import warn
from keelwatch.reports.tables import Table, figures, stress_tables, verdicts_given
from keelwatch.training.evaluate import Report
from keelwatch.training.outcomes import Summary
from keelwatch.training.wording import recordings

_WIDTH = 100


def print_report(report: Report, warnings: Sequence[str], *, json: bool) -> None:
    warn(warnings)
    summary = report.summary
    if json:
        fields = msgspec.to_builtins(summary) | {"warnings": warnings}
        if report.stress:
            seconds = sum(take.seconds for take in report.stressed)
            amount = {"stress_stretches": len(report.stressed), "stress_seconds": round(seconds, 3)}
            fields |= amount | {"stress": report.stress}
        typer.echo(msgspec.json.encode(fields))
        return
    _show(
        Table(f"Judged on {recordings(summary.recordings)}", ("", ""), [*figures(summary).items()])
    )
    for table in (_confusion(summary), *stress_tables(report)):
        _show(table)


def _show(table: Table) -> None:
    drawn = rich.table.Table(
        box=box.SIMPLE_HEAD, show_edge=False, show_header=any(table.heads), collapse_padding=True
    )
    for index, head in enumerate(table.heads):
        lines = "\n".join(map(printable, head.split("\n")))
        drawn.add_column(Text(lines), justify="right" if index else "left", overflow="fold")
    for row in table.rows:
        drawn.add_row(*(Text(printable(cell)) for cell in row))
    console = Console(highlight=False)
    if not console.is_terminal:
        # Only a confusion matrix of very many classes needs more.
        console.width = max(_WIDTH, 40 + 6 * len(table.heads))
    console.print(Text(table.title, style="bold"), drawn, "", sep="\n")


def _confusion(summary: Summary) -> Table:
    verdicts = verdicts_given(summary)
    numbers = {name: index + 1 for index, name in enumerate(summary.confusion)}
    heads = ["", *(str(numbers.get(verdict, verdict)) for verdict in verdicts)]
    rows = [
        [f"{numbers[label]} {label}", *(str(row.get(verdict, ".")) for verdict in verdicts)]
        for label, row in summary.confusion.items()
    ]
    return Table("Confusion matrix: labels down, last verdicts across", heads, rows)
