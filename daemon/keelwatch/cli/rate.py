"""The `--rate` option of the commands that read logs without a pipeline."""

from typing import Annotated

from typer import BadParameter, Option


def _checked(rate: float | None) -> float | None:
    if rate is not None and not 1e-6 <= rate <= 1e8:
        raise BadParameter("it must be a number of rows a second, such as 20 or 12000")
    return rate


Rate = Annotated[
    float | None,
    Option(metavar="HZ", callback=_checked, help="Rows a second, for logs with no time column."),
]
