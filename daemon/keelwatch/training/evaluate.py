"""Pairs models with takes that they were not trained on, and says when that cannot be done."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Final, NamedTuple

from keelwatch.config.model import ModelSpec
from keelwatch.config.pipeline import Pipeline
from keelwatch.errors import KeelwatchError
from keelwatch.inference.backends import Portable, Scorer, network_scorer, open_scorer
from keelwatch.inference.bundle import Bundle
from keelwatch.jobs import SERIAL, Workers
from keelwatch.messages import SECOND, is_healthy
from keelwatch.stages.fault_alarms import delays
from keelwatch.stages.plan import Plan
from keelwatch.training.folds import groups_of, split
from keelwatch.training.outcomes import Outcome, Summary, run_take, summarize
from keelwatch.training.stress import Row, Stress
from keelwatch.training.stretches import choose_stretches
from keelwatch.training.takes import Take, labels_of
from keelwatch.training.wording import duration, recordings, some

if TYPE_CHECKING:
    from keelwatch.training.train import Recipe

_STRESS_SECONDS: Final = 100
"""About how long the stress test may take on one core."""


class Trial(NamedTuple):
    scorer: Scorer
    takes: Sequence[Take]


class Report(NamedTuple):
    summary: Summary
    warnings: list[str]
    stress: list[Row]
    stressed: list[Take]
    """The stretches into which failures were injected."""
    outcomes: list[Outcome]


def judge(
    pipeline: Pipeline,
    monitor: str,
    trials: Iterable[Trial],
    *,
    stress: bool = False,
    seed: int = 0,
    progress: Callable[[float], None] = lambda _: None,
    workers: Workers = SERIAL,
) -> Report:
    runs = [
        (each, list(workers.map(partial(run_take, pipeline, monitor, each.scorer), each.takes)))
        for each in trials
    ]
    tests, stressed = Stress(pipeline, monitor, seed, workers), []
    for done, ((scorer, takes), own) in enumerate(runs if stress else ()):
        plan, cases = Plan(pipeline, monitor, scorer.spec), list(tests.cases(scorer.spec))
        if chosen := choose_stretches(plan, takes, own, _STRESS_SECONDS / len(runs) / len(cases)):
            tests.run(scorer, chosen, cases, partial(_part, progress, done, len(runs)))
            stressed += chosen
    outcomes = [outcome for _, own in runs for outcome in own]
    warnings = _caveats(Plan(pipeline, monitor, runs[0][0].scorer.spec), outcomes)
    return Report(summarize(outcomes), list(warnings), tests.rows(), stressed, outcomes)


def _part(progress: Callable[[float], None], done: int, parts: int, share: float) -> None:
    progress((done + share) / parts)


def _caveats(plan: Plan, outcomes: Sequence[Outcome]) -> Iterator[str]:
    """Figures that are the fault of the logs or the pipeline, and not of the model."""
    window = plan.window / plan.rate
    cause = f"last under one window of {duration(window)}"
    if plan.settings.when:
        cause += f", or are never in the `when` of monitor `{plan.name}`"
    silent = [each for each in outcomes if not each.verdicts]
    if len(silent) == len(outcomes):
        raise KeelwatchError(f"no verdict to judge: the recordings {cause}")
    if silent:
        yield f"no verdict, which counts as wrong, for recordings that {cause}: {some(silent)}"
    needed = window + delays(plan)[0] / SECOND
    faulty = [each for each in outcomes if each.verdicts and not is_healthy(each.label)]
    if brief := [each for each in faulty if each.times[-1] + 1 / plan.rate < needed]:
        yield f"an alarm takes {duration(needed)}, so shorter faults count as missed: {some(brief)}"


def own_model(pipeline: Pipeline, monitor: str, takes: Sequence[Take]) -> Trial:
    if (model := pipeline.monitors[monitor].model) is None:
        raise KeelwatchError(f"monitor `{monitor}` has no model; give --model, or --folds")
    return Trial(Portable(open_scorer, Bundle.load(Path(model)), pipeline.inference.device), takes)


def cross_validate(
    recipe: Recipe,
    takes: Sequence[Take],
    folds: int,
    progress: Callable[[float], None] = lambda _: None,
    workers: Workers = SERIAL,
) -> Iterator[Trial]:
    """Everything, from normalization to thresholds, is learned afresh inside each fold."""
    plan = recipe.plan()
    splits = list(split(takes, folds, recipe.seed, plan.nanoseconds(plan.window)))
    if not splits:
        raise KeelwatchError(
            "too little data to cross-validate: give two recordings of a class, or a longer one"
        )
    fit = partial(_fit_fold, recipe, len(splits), None if workers.parallel else progress)
    for done, scorer in enumerate(workers.map(fit, enumerate(each[0] for each in splits))):
        progress((done + 1) / len(splits))
        yield Trial(scorer, splits[done][1])


def _fit_fold(
    recipe: Recipe,
    folds: int,
    progress: Callable[[float], None] | None,
    fold: tuple[int, Sequence[Take]],
) -> Scorer:
    from keelwatch.training.train import train

    done, takes = fold
    try:
        trained = train(recipe, takes, partial(_part, progress or (lambda _: None), done, folds))
    except KeelwatchError as error:
        raise KeelwatchError(f"fold {done + 1} of {folds}: {error}") from None
    return Portable(network_scorer, trained.spec, trained.network)


def untested(takes: Sequence[Take], summary: Summary) -> list[str]:
    tested = {label.casefold() for label in summary.confusion}
    return [
        f"`{label}` has too little data to split, so it was trained on and not tested"
        for label in labels_of(takes)
        if label.casefold() not in tested
    ]


def leaks_into(spec: ModelSpec, takes: Sequence[Take]) -> list[str]:
    seen = [take for take in takes if {take.origin, take.fingerprint} & set(spec.trained_on)]
    if not seen:
        return []
    return [
        f"leakage: the model was trained on {len(seen)} of {recordings(len(takes))} here, such as "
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
    for take, group in zip(takes, groups_of(takes), strict=True):
        groups[take.label].add(group)
        of_file[take.name].add(group)
    if lone := [label for label, own in groups.items() if len(own) == 1]:
        warnings.append(
            f"leakage: {', '.join(lone)} had one recording or group each, which was split in time "
            "with a gap. A model can know a recording by more than its condition"
        )
    if divided := [name for name, own in of_file.items() if len(own) > 1]:
        warnings.append(f"leakage: {divided[0]} is in several groups, so it can fall on both sides")
    return warnings
