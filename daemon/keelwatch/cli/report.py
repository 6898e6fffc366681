"""The `--report` option. Without it, nothing of the reports is imported."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

if TYPE_CHECKING:
    from keelwatch.reports.output import Output

ReportFile = Annotated[
    Path | None, Option(metavar="OUT.html", help="Also write a report, as one HTML file.")
]


def open_report(path: Path | None) -> Output | None:
    if path is None:
        return None
    from keelwatch.reports.output import Output

    return Output(path)
