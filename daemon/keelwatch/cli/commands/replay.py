"""`keelwatch replay`."""

from typing import Annotated

import typer

from keelwatch.cli.options import Json, Model, MonitorName, PipelineName


def replay(
    pipeline: PipelineName,
    logs: Annotated[list[str], typer.Argument(metavar="LOG...", help="Each is a run of its own.")],
    model: Model = None,
    monitor: MonitorName = None,
    verdicts: Annotated[bool, typer.Option("--verdicts", help="Print every verdict too.")] = False,
    speed: Annotated[
        float | None,
        typer.Option(min=0.001, metavar="X", help="Times real time. Default: full speed."),
    ] = None,
    json: Json = False,
) -> None:
    """Run recorded logs through a pipeline, and print the alarms that they raise."""
    from keelwatch.cli.replaying import Replayer
    from keelwatch.config.load import load_pipeline

    settings = load_pipeline(pipeline, model=model, monitor=monitor)
    replayer = Replayer(settings, speed=speed, verdicts=verdicts, json=json, rescore=bool(model))
    unread = [log for log in logs if not replayer.run(log)]
    if unread:
        raise typer.Exit(1)
