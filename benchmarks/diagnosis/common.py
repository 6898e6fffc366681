"""What the diagnosis benchmarks share."""

import statistics
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import torch

from keelwatch.config.load import choose_monitor, load_pipeline
from keelwatch.inference.backends import Scorer, network_scorer
from keelwatch.training.dataset import Recording
from keelwatch.training.draft import write_pipeline
from keelwatch.training.outcomes import Outcome, run_take
from keelwatch.training.survey import survey
from keelwatch.training.takes import Take
from keelwatch.training.train import Recipe, train

torch.set_num_threads(1)


def shipped(name: str, **options) -> Recipe:
    pipeline = load_pipeline(name)
    return Recipe(pipeline, choose_monitor(pipeline, None), **options)


def drafted(recordings: Sequence[Recording], rate: float | None = None) -> Recipe:
    """With the pipeline that `keelwatch init` writes, unedited."""
    with tempfile.TemporaryDirectory() as folder:
        write_pipeline(survey(recordings, rate), path := Path(folder, "drafted.yaml"), "unused")
        return shipped(str(path))


def takes_of(recordings: Iterable[Recording], recipe: Recipe) -> list[Take]:
    return [
        Take(
            str(each.path),
            each.label,
            each.group or str(each.path),
            tuple(each.blocks(recipe.pipeline)),
        )
        for each in recordings
    ]


def fitted(recipe: Recipe, takes: Sequence[Take]) -> Scorer:
    trained = train(recipe, takes)
    return network_scorer(trained.spec, trained.network)


def outcomes(recipe: Recipe, scorer: Scorer, takes: Iterable[Take]) -> list[Outcome]:
    return [run_take(recipe.pipeline, recipe.monitor, scorer, take) for take in takes]


def percent(shares: Sequence[float]) -> str:
    """The mean, and the range if there are several."""
    spread = f" ({min(shares) * 100:.1f} to {max(shares) * 100:.1f})" if len(shares) > 1 else ""
    return f"{statistics.fmean(shares):.1%}{spread}"


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    print("|" + "---|" * len(cells))
