"""`keelwatch check`."""

import typer

from keelwatch.cli.connection import StateDir
from keelwatch.cli.options import Json, Model, MonitorName, PipelineName
from keelwatch.errors import KeelwatchError


def check(
    pipeline: PipelineName,
    model: Model = None,
    monitor: MonitorName = None,
    json: Json = False,
    state_dir: StateDir = None,
) -> None:
    """Before a voyage: check a pipeline, its models, devices and permissions. Changes nothing."""
    from keelwatch.cli.events import print_json, printable
    from keelwatch.service.preflight import preflight
    from keelwatch.service.setup import Setup
    from keelwatch.transport.addresses import state_directory

    results = list(
        preflight(lambda: Setup.load(pipeline, model, monitor), state_directory(state_dir))
    )
    failed = [result for result in results if result.outcome == "fail"]
    if json:
        print_json({"ok": not failed, "checks": results})
    else:
        for result in results:
            colour = {"ok": "green", "warn": "yellow", "fail": "red"}[result.outcome]
            outcome = typer.style(f"{result.outcome:5}", fg=colour)
            typer.echo(f"{outcome} {result.subject:9} {printable(result.detail)}")
    if failed:
        raise KeelwatchError(f"not ready: {printable(failed[0].detail)}")
