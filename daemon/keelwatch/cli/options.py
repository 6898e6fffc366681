"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from keelwatch.training.architectures import FITTERS

PipelineName = Annotated[
    str, Argument(metavar="PIPELINE", help="A YAML file, or the name of a shipped pipeline.")
]
Data = Annotated[
    Path,
    Argument(
        metavar="DATA", help="A folder with a subfolder of logs for each label, or a manifest CSV."
    ),
]
Model = Annotated[
    str | None, Option(metavar="BUNDLE", help="Use this bundle in place of the pipeline's.")
]
MonitorName = Annotated[
    str | None,
    Option("--monitor", metavar="NAME", help="Which monitor, if several have a model."),
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Arch = Annotated[str | None, Option(metavar="NAME", help=f"One of {', '.join(FITTERS)}.")]
Epochs = Annotated[int | None, Option(min=1, metavar="N", help="Passes over the data.")]
Seed = Annotated[
    int, Option(min=0, max=2**32 - 1, metavar="N", help="The same seed repeats a run.")
]
Jobs = Annotated[
    int,
    Option("--jobs", "-j", min=0, max=1024, metavar="N", help="Processes; 0 is one for each core."),
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on a Dask cluster that you trust.")
]
