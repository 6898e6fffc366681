"""Pairs models with takes that they were not trained on, and says when that cannot be done."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from keelwatch.config.model import ModelSpec
from keelwatch.config.pipeline import Pipeline
from keelwatch.errors import KeelwatchError
from keelwatch.inference.backends import Scorer, network_scorer, open_scorers
from keelwatch.training.folds import split
from keelwatch.training.outcomes import Outcome, Summary, run_take, summarize
from keelwatch.training.stress import Row, Stress
from keelwatch.training.takes import Take

if TYPE_CHECKING:
    from keelwatch.training.train import Recipe


class Trial(NamedTuple):
    scorer: Scorer
    takes: Sequence[Take]


class Report(NamedTuple):
    summary: Summary
    stress: list[Row]


def judge(
    pipeline: Pipeline,
    monitor: str,
    trials: Iterable[Trial],
    *,
    stress: bool = False,
    seed: int = 0,
    progress: Callable[[float], None] = lambda _: None,
) -> Report:
    outcomes: list[Outcome] = []
    stressed = Stress(pipeline, monitor, seed)
    for scorer, takes in trials:
        outcomes += [run_take(pipeline, monitor, scorer, take) for take in takes]
        if stress:
            stressed.run(scorer, takes, list(stressed.cases(scorer.spec)), progress)
    return Report(summarize(outcomes), stressed.rows())


def own_model(pipeline: Pipeline, monitor: str, takes: Sequence[Take]) -> Trial:
    scorers = open_scorers(replace(pipeline, monitors={monitor: pipeline.monitors[monitor]}))
    if not scorers:
        raise KeelwatchError(f"monitor `{monitor}` has no model; give --model, or --folds")
    return Trial(scorers[monitor], takes)


def cross_validate(
    recipe: Recipe,
    takes: Sequence[Take],
    folds: int,
    progress: Callable[[float], None] = lambda _: None,
) -> Iterator[Trial]:
    """Everything, from normalization to thresholds, is learned afresh inside each fold."""
    from keelwatch.training.train import train

    plan = recipe.plan()
    splits = list(split(takes, folds, recipe.seed, gap=plan.nanoseconds(plan.window)))

    def report(done: int, part: float) -> None:
        progress((done + part) / len(splits))

    for done, (training, test) in enumerate(splits):
        trained = train(recipe, training, partial(report, done))
        yield Trial(network_scorer(trained.spec, trained.network), test)


def leaks_into(spec: ModelSpec, takes: Sequence[Take]) -> list[str]:
    seen = [take for take in takes if {take.origin, take.fingerprint} & set(spec.trained_on)]
    if not seen:
        return []
    return [
        f"leakage: the model was trained on {len(seen)} of these {len(takes)} recordings, such as "
        f"{seen[0].name}, so the figures flatter it. Use other logs, or --folds"
    ]


def leaks_across(takes: Sequence[Take]) -> list[str]:
    """What still ties the two sides of a cross-validation together."""
    warnings = []
    copies = Counter(take.fingerprint for take in takes)
    if copied := [take.name for take in takes if copies[take.fingerprint] > 1]:
        warnings.append(
            f"leakage avoided: {len(copied)} recordings, such as {copied[0]} and {copied[1]}, are "
            "duplicates, and were kept on one side of each split"
        )
    groups, of_file = defaultdict(set), defaultdict(set)
    for take in takes:
        groups[take.label].add(take.group)
        of_file[take.name].add(take.group)
    if lone := [label for label, own in groups.items() if len(own) == 1]:
        warnings.append(
            f"leakage: {', '.join(lone)} had one recording or group each, which was split in time "
            "with a gap. A model can know a recording by more than its condition"
        )
    if divided := [name for name, own in of_file.items() if len(own) > 1]:
        warnings.append(f"leakage: {divided[0]} is in several groups, so it can fall on both sides")
    return warnings
