"""From takes to a trained model: limits, relations, the network, then its calibration."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from torch import nn

from keelwatch.config.model import ModelInput, ModelSpec, SeverityScale
from keelwatch.config.pipeline import Pipeline
from keelwatch.errors import KeelwatchError
from keelwatch.jobs import SERIAL, Workers
from keelwatch.messages import is_healthy
from keelwatch.stages.plan import Plan
from keelwatch.training import checkpoint
from keelwatch.training.architectures import GRADING, SEMI_SUPERVISED, fitter
from keelwatch.training.calibrate import Assurance, calibrate
from keelwatch.training.examples import Examples, cut_examples
from keelwatch.training.limits import learn_inputs
from keelwatch.training.relations import MOST_CHANNELS, learn_relations
from keelwatch.training.run import Run
from keelwatch.training.screen import screen
from keelwatch.training.search import Trial, best, search
from keelwatch.training.severity import grade
from keelwatch.training.takes import Take, labels_of
from keelwatch.training.wording import some

_FEWEST_LENGTHS = 5  # Windows that share no sample, for a class to be learned well.


@dataclass(frozen=True)
class Recipe:
    pipeline: Pipeline
    monitor: str
    arch: str = "default"
    seed: int = 0
    epochs: int | None = None
    budget: int | None = None
    """How many trials a search for settings may run. None keeps the usual settings."""

    def plan(self, spec: ModelSpec | None = None) -> Plan:
        return Plan(self.pipeline, self.monitor, spec)


@dataclass(frozen=True)
class Trained:
    spec: ModelSpec
    network: nn.Module
    examples: Examples
    assurance: Assurance | None
    warnings: tuple[str, ...] = ()
    """What the user should know about the training data."""
    trials: tuple[Trial, ...] = ()
    """Those of the search, if there was one."""


def train(
    recipe: Recipe,
    takes: Sequence[Take],
    progress: Callable[[float], None] = lambda _: None,
    *,
    checkpoints: Path | None = None,
    workers: Workers = SERIAL,
) -> Trained:
    """With a folder for `checkpoints`, the same call goes on from where the last one stopped."""
    fit = fitter(recipe.arch)
    takes, severities, warnings = _usable(recipe.arch, takes)
    spec = replace(_blank_spec(recipe, takes), severities=severities)
    takes, failures = screen(recipe.plan(spec), takes)
    # Nobody has vouched for the sensors in an unlabelled log, so it sets no limits.
    labelled = [take for take in takes if take.label]
    spec = learn_inputs(recipe.plan(spec), labelled)
    # The windows are cut before there are relations, which could only mask good training data.
    plan = recipe.plan(spec)
    examples = cut_examples(plan, takes)
    spec = replace(spec, relations=learn_relations(plan, labelled, recipe.seed))

    def run(position: dict[str, float], start: float, end: float) -> Run:
        terms = recipe.arch, recipe.seed, recipe.epochs, position
        return Run(
            seed=recipe.seed,
            epochs=recipe.epochs,
            position=position,
            progress=lambda share: progress(start + share * (end - start)),
            checkpoint=checkpoints and checkpoint.path_for(checkpoints, examples, *terms),
            notes=notes,
        )

    notes, trials, searched = list[str](), list[Trial](), 0.0
    if recipe.budget:
        searched = recipe.budget / (recipe.budget + 1)
        trials = search(recipe.arch, examples, run({}, 0, searched), recipe.budget, workers)
    network = fit(examples, run(best(trials).position if trials else {}, searched, 1))
    spec = replace(spec, options=getattr(network, "options", {}))
    assurance = None
    if (held_out := getattr(network, "held_out", None)) is not None:
        spec, assurance = calibrate(recipe.plan(spec), examples, held_out)
    warnings += [*failures, *notes, *_doubts(spec, examples)]
    return Trained(spec, network, examples, assurance, tuple(warnings), tuple(trials))


def _usable(
    arch: str, takes: Sequence[Take]
) -> tuple[list[Take], dict[str, SeverityScale], list[str]]:
    """The takes and the severities that the architecture can learn from, and word of the rest."""
    takes, scales, notes = grade(takes)
    if arch not in GRADING and (scales or notes):
        scales, notes = {}, [f"`{arch}` does not learn severity; {_those(GRADING)}"]
    if arch not in SEMI_SUPERVISED and (unused := [take for take in takes if not take.label]):
        takes = [take for take in takes if take.label]
        notes.append(
            f"`{arch}` does not learn from logs without a label ({some(unused)}); "
            + _those(SEMI_SUPERVISED)
        )
    return takes, scales, notes


def _those(architectures: set[str]) -> str:
    return f"for that, use --arch {' or '.join(sorted(architectures))}"


def _doubts(spec: ModelSpec, examples: Examples) -> Iterator[str]:
    if examples.healthy is None:
        yield "no class is called `normal`, so the model will always raise some alarm"
    if len(spec.inputs) > MOST_CHANNELS:
        yield (
            f"with over {MOST_CHANNELS} channels, a sensor's gain error, offset or drift cannot be "
            "told from a fault; divide the channels among several monitors"
        )
    lengths = 1 + (np.bincount(examples.labels) - 1) / examples.overlap
    for label, count in zip(spec.labels, lengths, strict=True):
        if count < _FEWEST_LENGTHS:
            yield f"`{label}` fills only {count:.1f} windows end to end, too few to learn it well"


def _blank_spec(recipe: Recipe, takes: Sequence[Take]) -> ModelSpec:
    plan, labels = recipe.plan(), labels_of(takes)
    if len(labels) == 1 and not is_healthy(labels[0]):
        raise KeelwatchError(f"every log is labelled `{labels[0]}`; add healthy ones as `normal`")
    if len(labels) == 1 and recipe.arch != "default":
        raise KeelwatchError(f"`{recipe.arch}` needs faults to learn from; use the default --arch")
    if clash := set(labels) & set(plan.settings.rules):
        raise KeelwatchError(f"`{clash.pop()}` names both a class and a rule; rename the rule")
    named = [
        (name, each)
        for name, each in zip(plan.channels[: plan.inputs], plan.declared, strict=False)
        if not each.optional or any(np.isfinite(take.series(name)[1]).any() for take in takes)
    ]
    marks = {mark for take in takes for mark in (take.origin, take.fingerprint) if mark}
    return ModelSpec(
        arch=recipe.arch,
        rate=plan.rate,
        window=plan.window,
        hop=plan.hop,
        inputs=tuple(ModelInput(name, each.kind, each.unit) for name, each in named),
        labels=labels,
        trained_on=tuple(sorted(marks)),
    )
