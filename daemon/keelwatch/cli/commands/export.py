"""`keelwatch export`."""

import math
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from keelwatch.errors import KeelwatchError


def export(
    recording: Annotated[
        Path,
        Argument(metavar="RECORDING", help="A state directory, its `recordings`, or one segment."),
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="OUT.csv")],
    alarm: Annotated[
        int | None, Option(metavar="SEQ", help="Only this alarm's episode, until it cleared.")
    ] = None,
    before: Annotated[
        float, Option(min=0, metavar="S", help="With --alarm: seconds of lead-up to include.")
    ] = 5.0,
    start: Annotated[
        float, Option(metavar="S", help="Seconds from the first sample.", show_default="the start")
    ] = -math.inf,
    end: Annotated[float, Option(metavar="S", show_default="the end")] = math.inf,
    source: Annotated[str | None, Option(metavar="NAME", help="Only this source.")] = None,
) -> None:
    """Write recorded samples as CSV. Put in a label's folder, the file is data for `train`."""
    from keelwatch.service.export import episode, select, write_csv
    from keelwatch.service.playback import recorded_blocks

    if output.exists():
        raise KeelwatchError(f"{output}: exists already; choose another name")
    if alarm is not None:
        raised, cleared = episode(recording, alarm)
        start, end = max(start, raised - before), min(end, cleared)
    rows, seconds = write_csv(select(recorded_blocks(recording), start, end, source), output)
    typer.echo(f"{output}: {rows:,} rows, {seconds:.1f} s")
