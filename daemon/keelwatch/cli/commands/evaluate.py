"""`keelwatch evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from keelwatch.cli.options import (
    Arch,
    Data,
    Epochs,
    Jobs,
    Json,
    Model,
    MonitorName,
    PipelineName,
    Scheduler,
    Seed,
)
from keelwatch.cli.report import ReportFile, open_report
from keelwatch.errors import KeelwatchError


def evaluate(
    pipeline: PipelineName,
    data: Data,
    model: Model = None,
    arch: Arch = None,
    folds: Annotated[
        int | None,
        typer.Option(min=2, max=100, metavar="K", help="Cross-validate, split by recording."),
    ] = None,
    epochs: Epochs = None,
    seed: Seed = 0,
    stress: Annotated[
        bool, typer.Option("--stress", help="Also inject sensor failures, noise and gaps.")
    ] = False,
    monitor: MonitorName = None,
    report: ReportFile = None,
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
    json: Json = False,
) -> None:
    """Judge a bundle on labelled logs, or an architecture by cross-validation."""
    from keelwatch.cli.evaluation import print_report
    from keelwatch.cli.progress import progress_bar
    from keelwatch.config.load import choose_monitor, load_pipeline
    from keelwatch.jobs import open_workers
    from keelwatch.reports.model import write_report
    from keelwatch.training import evaluate as evaluation
    from keelwatch.training.takes import load_takes

    retrain = arch or folds or epochs
    if model and retrain:
        raise KeelwatchError("give either --model, or --arch and --folds to cross-validate")
    settings = load_pipeline(pipeline, model=model, monitor=monitor)
    name = choose_monitor(settings, monitor)
    output = open_report(report)
    with progress_bar("Evaluating") as progress, open_workers(jobs, scheduler) as workers:
        takes = load_takes(data, settings)
        if retrain:
            from keelwatch.training.train import Recipe

            recipe = Recipe(settings, name, arch or "default", seed, epochs)
            trials = evaluation.cross_validate(recipe, takes, folds or 5, progress, workers)
            warnings = evaluation.leaks_across(takes)
        else:
            trial = evaluation.own_model(settings, name, takes)
            trials, warnings = iter([trial]), evaluation.leaks_into(trial.scorer.spec, takes)
        judged = evaluation.judge(
            settings, name, trials, stress=stress, seed=seed, progress=progress, workers=workers
        )
    warnings += [*judged.warnings, *evaluation.untested(takes, judged.summary)]
    print_report(judged, warnings, json=json)
    if output:
        what = f"{arch or 'default'}, cross-validated" if retrain else settings.monitors[name].model
        write_report(output, f"{Path(what or name).name} on {data}", judged, warnings)
