"""`keelwatch init`."""

import shlex
import textwrap
from pathlib import Path
from typing import Annotated

import typer

from keelwatch.cli.events import printable
from keelwatch.cli.options import Data
from keelwatch.cli.rate import Rate
from keelwatch.errors import KeelwatchError


def init(
    data: Data,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="PIPELINE", help="The YAML file to write.")
    ],
    rate: Rate = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Write a working pipeline from your own logs."""
    from keelwatch.training.dataset import list_recordings
    from keelwatch.training.draft import write_pipeline
    from keelwatch.training.survey import survey

    if output.is_dir():
        raise KeelwatchError(f"{output}: it is a folder; name a file, as in vessel.yaml")
    if output.exists() and not force:
        raise KeelwatchError(f"{output}: it already exists; --force replaces it")
    recordings = list_recordings(data)
    if output.resolve() in {data.resolve(), *(each.path.resolve() for each in recordings)}:
        raise KeelwatchError(f"{output}: it is part of the data; name another file")
    found = survey(recordings, rate)
    bundle = output.with_name(f"{output.stem}.model")
    write_pipeline(found, output, bundle.name)

    typer.echo(printable(f"Wrote {output}."))
    for sentence in found.report():
        typer.echo(textwrap.fill(printable(sentence), 100, subsequent_indent="  "))
    typer.echo("\nNext:")
    typer.echo(f"  keelwatch train {_word(output)} {_word(data)} -o {_word(bundle)}")
    typer.echo(f"  keelwatch run {_word(output)}")


def _word(path: Path) -> str:
    """A path that a shell passes on whole, and that no command takes for an option."""
    return printable(shlex.quote(f"./{path}" if str(path).startswith("-") else str(path)))
