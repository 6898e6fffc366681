"""`keelwatch decode`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from keelwatch.cli.options import Json


def decode(
    summary: Annotated[
        str, typer.Argument(metavar="SUMMARY", help="In hex, or a file that holds one.")
    ],
    pipeline: Annotated[
        str | None,
        typer.Option("--pipeline", metavar="PIPELINE", help="The vessel's, to name its alarms."),
    ] = None,
    json: Json = False,
) -> None:
    """Read a summary of the alarms that came over an acoustic or satellite link."""
    from keelwatch.cli.events import print_json, printable
    from keelwatch.outlets import digest

    found = digest.decode(_bytes(summary), _possible_ids(pipeline))
    if json:
        print_json(found)
        return
    flood = ", in a flood" if found.flood else ""
    typer.echo(f"{found.utc}: {found.state}; standing alarms: {found.standing}{flood}")
    for each in found.alarms:
        name = printable(" or ".join(each.ids)) or f"number {each.number}"
        typer.echo(f"  {name}: {each.priority}, {each.handling}")


def _bytes(summary: str) -> bytes:
    from contextlib import suppress

    with suppress(ValueError):
        return bytes.fromhex(summary.removeprefix("0x"))
    with Path(summary).open("rb") as file:
        data = file.read(4096)
    with suppress(ValueError):
        return bytes.fromhex(data.decode("utf-8-sig"))
    return data


def _possible_ids(name: str | None) -> Iterator[str]:
    from keelwatch.config.load import load_pipeline
    from keelwatch.engine.handover import alarm_ids
    from keelwatch.inference.bundle import Bundle
    from keelwatch.outlets.board import SILENT
    from keelwatch.service.conditions import TROUBLES
    from keelwatch.stages.plan import Plan

    yield from (SILENT, "source/unheard", *(f"system/{trouble}" for trouble in TROUBLES))
    if name is None:
        return
    pipeline = load_pipeline(name)
    sources = {"log", *getattr(pipeline, "adapters", ())}
    for key, monitor in pipeline.monitors.items():
        spec = Bundle.load(monitor.model).spec if monitor.model else None
        yield from (*alarm_ids(Plan(pipeline, key, spec)), f"source/unheard/{key}")
        sources.update(monitor.sources or ())
    for group in ("source", "system/gap", "system/restart", "system/flood", "system/clock"):
        yield from (f"{group}/{source}" for source in sources)
