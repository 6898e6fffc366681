"""A search for an architecture's settings, in rounds that close in on the best trials so far.

A trial fits on three quarters of the recordings and is judged on the rest. The trials of a round
are independent, so they can run side by side, and none depends on where it ran.
"""

import dataclasses
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Final

import msgspec
import numpy as np
import torch
from torch.nn import functional

from keelwatch.errors import KeelwatchError
from keelwatch.jobs import SERIAL, Workers
from keelwatch.training import checkpoint
from keelwatch.training.architectures import fitter
from keelwatch.training.examples import Examples
from keelwatch.training.folds import window_folds
from keelwatch.training.gradient import Batch, scores_of
from keelwatch.training.run import Run

ROUNDS: Final = 3
WORST: Final = 3.0
"""No trial that finishes has a higher loss."""
_SPREAD: Final = 0.7  # Divided by the round's number, in a range that is 2 wide.

type Position = dict[str, float]


class Trial(msgspec.Struct, frozen=True):
    position: Position
    settings: dict[str, float]
    loss: float


def search(
    arch: str,
    examples: Examples,
    run: Run,
    budget: int,
    workers: Workers = SERIAL,
    rounds: int = ROUNDS,
) -> list[Trial]:
    """`budget` trials, the first with the usual settings. One round is a plain random search.

    Finished trials are kept beside the run's checkpoint, and are not run again.
    """
    attempt = partial(_attempt, arch, *_parts(examples, run.seed), run.seed, run.epochs)
    path = run.checkpoint and run.checkpoint.with_suffix(checkpoint.TRIALS)
    kept, trials = _load(path), list[Trial]()
    if kept:
        run.notes.append(f"went on from {len(kept)} finished trials")

    def play(positions: Sequence[Position]) -> Sequence[Trial]:
        fresh = workers.map(attempt, [p for p in positions if not _find(kept, p)])
        for position in positions:
            if not (trial := _find(kept, position)):
                kept.append(trial := next(fresh))
                if path:
                    checkpoint.write_whole(path, msgspec.json.encode(kept))
            trials.append(trial)
            run.progress(len(trials) / budget)
        return trials

    explore(play, budget, rounds, np.random.default_rng(run.seed))
    return trials


def explore(
    play: Callable[[Sequence[Position]], Sequence[Trial]],
    budget: int,
    rounds: int,
    rng: np.random.Generator,
) -> None:
    """`play` runs a round, and gives every trial so far."""
    trials = play([{}])
    names = sorted(trials[0].settings)
    for number, places in enumerate(np.array_split(range(budget - 1), rounds)):
        size = (len(places), len(names))
        if number == 0:
            points = rng.uniform(-1, 1, size)
        else:
            points = rng.normal(_center(trials, names), _SPREAD / (number + 1), size).clip(-1, 1)
        trials = play([dict(zip(names, point, strict=True)) for point in points.round(3).tolist()])


def best(trials: Sequence[Trial]) -> Trial:
    """A tie goes to the usual settings."""
    return min(trials, key=lambda trial: trial.loss)


def _center(trials: Sequence[Trial], names: Sequence[str]) -> list[float]:
    """Of the best three, each counting half as much as the one before, as one may be lucky."""
    leaders = sorted(trials, key=lambda trial: trial.loss)[:3]
    points = [[trial.position.get(name, 0.0) for name in names] for trial in leaders]
    return list(np.average(points, axis=0, weights=0.5 ** np.arange(len(points))))


def _parts(examples: Examples, seed: int) -> tuple[Examples, Examples]:
    if examples.shape.classes == 1:
        raise KeelwatchError("--search needs faults to judge its trials by; leave it out")
    for fitted, held in window_folds(examples.labels, examples.groups, examples.overlap, 4, seed):
        return examples[fitted], dataclasses.replace(examples[held], unlabelled=None)
    raise KeelwatchError("too little data to hold any out for --search; give longer logs")


def _attempt(
    arch: str, fitted: Examples, held: Examples, seed: int, epochs: int | None, position: Position
) -> Trial:
    run = Run(seed=seed, epochs=epochs, position=position)
    try:
        scores = scores_of(fitter(arch)(fitted, run), windows := Batch.of(held))
    except KeelwatchError:
        if not position:
            raise
        return Trial(position, run.settings, WORST)  # These settings made training diverge.
    return Trial(position, run.settings, _loss(scores, windows, held.shape.classes))


def _loss(scores: torch.Tensor, windows: Batch, classes: int) -> float:
    """The Brier score with every class counting alike, and the squared error of any severity.

    Accuracy moves in steps, and one sure mistake would swamp a log loss.
    """
    labels, own = windows.labels, functional.one_hot(windows.labels, classes)
    errors = (scores[:, :classes].softmax(1) - own).square().sum(1)
    if windows.severities is not None:
        grades = (scores[:, -classes:] * own).sum(1).clamp(0, 1)
        errors += (grades - windows.severities).square().nan_to_num(0)
    weights = 1 / labels.bincount()[labels]
    return round(float((errors @ weights / weights.sum()).nan_to_num(WORST)), 6)


def _find(trials: Sequence[Trial], position: Position) -> Trial | None:
    return next((trial for trial in trials if trial.position == position), None)


def _load(path: Path | None) -> list[Trial]:
    try:
        return msgspec.json.decode(path.read_bytes(), type=list[Trial]) if path else []
    except FileNotFoundError, msgspec.DecodeError:
        return []
