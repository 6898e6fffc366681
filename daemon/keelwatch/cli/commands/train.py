"""`keelwatch train`."""

import shlex
import signal
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from keelwatch.cli.options import (
    Arch,
    Data,
    Epochs,
    Jobs,
    Json,
    MonitorName,
    PipelineName,
    Scheduler,
    Seed,
)
from keelwatch.errors import KeelwatchError

_BUDGET = 16


def train(
    pipeline: PipelineName,
    data: Data,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="BUNDLE", help="The folder to write.")
    ],
    arch: Arch = None,
    epochs: Epochs = None,
    seed: Seed = 0,
    monitor: MonitorName = None,
    about: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Text for the card, such as credits.")
    ] = None,
    search: Annotated[
        bool, typer.Option("--search", help="First search for the architecture's settings.")
    ] = False,
    budget: Annotated[
        int | None,
        typer.Option(min=2, max=1000, metavar="N", help=f"Trials to search, if not {_BUDGET}."),
    ] = None,
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
    json: Json = False,
) -> None:
    """Learn a model and its sensor limits from logs. Healthy ones alone will do."""
    if not search and (budget or scheduler or jobs != 1):
        raise KeelwatchError("--budget, --jobs and --scheduler apply to the trials of --search")
    budget = (budget or _BUDGET) if search else None

    import msgspec

    from keelwatch.cli.events import printable
    from keelwatch.cli.progress import progress_bar
    from keelwatch.cli.warnings import warn
    from keelwatch.config.load import choose_monitor, load_pipeline
    from keelwatch.jobs import open_workers
    from keelwatch.training import checkpoint
    from keelwatch.training import train as training
    from keelwatch.training.card import searched, vouch, write_card
    from keelwatch.training.export import check_destination, write_bundle
    from keelwatch.training.takes import load_takes
    from keelwatch.training.wording import recordings

    settings = load_pipeline(pipeline)
    name = choose_monitor(settings, monitor)
    recipe = training.Recipe(settings, name, arch or "default", seed, epochs, budget)
    check_destination(output)
    preface = about.read_text("utf-8-sig", "replace") if about else ""
    options = {"--arch": arch, "--epochs": epochs, "--monitor": monitor, "--about": about}
    words = ["keelwatch", "train", Path(pipeline).name, "DATA", "-o", output.name, "--seed", seed]
    words += [word for pair in options.items() if pair[1] is not None for word in pair]
    words += ["--search", "--budget", budget] if search else []
    checkpoints = Path(f"{output.resolve()}.checkpoints")
    with _interruptible(), progress_bar("Training") as progress:
        takes = load_takes(data, settings, unlabelled=True)
        with open_workers(jobs, scheduler) as workers:
            trained = training.train(
                recipe, takes, progress, checkpoints=checkpoints, workers=workers
            )
        card = write_card(output.name, recipe, takes, trained, shlex.join(map(str, words)), preface)
        write_bundle(output, trained.spec, trained.network, card, trained.examples)
    checkpoint.discard(checkpoints)

    labels, assurance, own = trained.spec.labels, trained.assurance, settings.monitors[name]
    warn(trained.warnings)
    if json:
        vouched = {"vouched_false_alarms_per_hour": assurance and round(assurance.rate, 2)}
        report = {"bundle": str(output), "arch": recipe.arch, "labels": labels} | vouched
        found = {"severities": trained.spec.severities, "trials": trained.trials}
        typer.echo(msgspec.json.encode(report | found | {"warnings": trained.warnings}))
        return
    typer.echo(printable(f"Wrote {output}: {', '.join(labels)}, from {recordings(len(takes))}."))
    for paragraph in filter(None, (searched(trained), vouch(recipe, trained))):
        typer.echo(textwrap.fill(paragraph, 100))
    in_place = own.model is not None and Path(own.model).resolve() == output.resolve()
    choice = ("--model", str(output), *(("--monitor", monitor) if monitor else ()))
    command = ["keelwatch", "run", pipeline, *(() if in_place else choice)]
    typer.echo(printable(f"Next: {shlex.join(command)}"))


@contextmanager
def _interruptible() -> Iterator[None]:
    """Torch's exporter can turn Ctrl-C into an error of its own, with pages of advice."""
    interrupted = False

    def interrupt(*_: object) -> None:
        nonlocal interrupted
        interrupted = True
        raise KeyboardInterrupt

    previous = signal.getsignal(signal.SIGINT)
    if previous is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    except Exception:
        if interrupted:
            raise KeyboardInterrupt from None
        raise
    finally:
        signal.signal(signal.SIGINT, previous)
