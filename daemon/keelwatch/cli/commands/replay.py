"""`keelwatch replay`."""

from typing import Annotated

import typer

from keelwatch.cli.options import Jobs, Json, Model, MonitorName, PipelineName, Scheduler
from keelwatch.cli.report import ReportFile, open_report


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
    report: ReportFile = None,
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
    json: Json = False,
) -> None:
    """Run recorded logs through a pipeline, and print the alarms that they raise."""
    from keelwatch.cli.replaying import Replayer
    from keelwatch.config.load import load_pipeline
    from keelwatch.jobs import open_workers

    settings = load_pipeline(pipeline, model=model, monitor=monitor)
    output = open_report(report)
    replayer = Replayer(
        settings,
        speed=speed,
        verdicts=verdicts,
        json=json,
        rescore=bool(model),
        reported=len(logs) if output else 0,
    )
    with open_workers(jobs, scheduler) as workers:
        replayed = list(replayer.run(logs, workers))
    if output:
        from keelwatch.reports.logs import write_report

        write_report(output, pipeline, (part for each in replayed for part in each.parts))
    if any(each.trouble for each in replayed):
        raise typer.Exit(1)
