"""AE-DRSN on the 120 HaiZhe dives."""

from dataclasses import replace
from functools import cache

import numpy as np

from benchmarks.diagnosis.common import fitted, outcomes, shipped
from benchmarks.methods.harness import SEEDS, Headline, Problem, Report, spread, table, trial
from benchmarks.methods.windows import Task, Windows
from benchmarks.recordings import data
from keelwatch.networks.ae_drsn import AeDrsn
from keelwatch.training.abhfa import RECIPE, WARM_UP_SHARE, Abhfa, fit
from keelwatch.training.folds import assign_folds, split
from keelwatch.training.gradient import Objective, descend, seeded
from keelwatch.training.outcomes import summarize
from keelwatch.training.run import Run
from keelwatch.training.search import ROUNDS, best, search
from keelwatch.training.takes import Take, load_takes

ARCH, FULL = "ae-drsn", "AE-DRSN-ABHFA"
ROWS, FOLDS = 192, 5
WHOLE_DIVES = replace(RECIPE, epochs=60, learning_rate=3e-3, channel_dropout=0)
ABLATION = {"DRSN": 94.73, "AE-DRSN": 94.73, FULL: 95.27}
NOISE = {20: 89.43, 10: 70.69}
BUDGET, SEARCH_EPOCHS = 7, 20

TEXT = """
The paper has 980 dives, and 120 of them are used here, so one dive is 0.8 points. Its protocol does
not leak: a dive is one window, and dives are split at random. Here that is {folds}-fold
cross-validation on the first {rows} rows, with a new seed in each fold. "Without leakage" is the
same network as the service runs it: on 3 s windows, with sensor checks, and scored by each dive's
last verdict.

{ablation}

The paper trains again under each noise, which has one power for all channels once each is scaled
from 0 to 1:

{sweep}

**ABHFA is not a search.** The paper's Adaptive Boundary-aware Hard Feature Augmentation invents
features near the class boundaries while it trains, and every `--arch ae-drsn` run uses it.
`train --search` is our own search, in rounds that close in on the best trials. Here it is beside
random search, each with {budget} trials of {search_epochs} epochs on whole dives. The winner is
trained again and tested on a fold that the search never saw.

{searches}

On so few dives the differences in both tables are well within their spread. Nothing here shows that
the attentions or ABHFA help, nor that either search beats the other or the usual settings.

| | The paper | Here |
|---|---|---|
| Window | 296 rows, padded | {rows} rows, which nearly every dive fills |
| Budget | 4,400 steps at a rate of 0.0003 | {epochs} epochs of 3 steps at 0.003, with cosine annealing |
"""  # noqa: E501


@cache
def dives() -> list[Take]:
    return load_takes(data("haizhe"), shipped("haizhe").pipeline)


def whole(takes: list[Take]) -> Windows:
    """One window for each dive. A short one repeats its last row."""
    channels = shipped("haizhe").pipeline.channels
    series = (np.stack([take.series(name)[1][:ROWS] for name in channels]) for take in takes)
    values = np.float32([np.pad(s, ((0, 0), (0, ROWS - s.shape[1])), "edge") for s in series])
    labels, groups = [take.label for take in takes], [take.group for take in takes]
    return Windows(values, np.array(labels), np.array(groups), overlap=1)


def in_fold(windows: Windows, fold: int) -> np.ndarray:
    return assign_folds(windows.labels.tolist(), windows.groups.tolist(), FOLDS, 0) == fold


@trial
def on_whole_dives(variant: str, decibels: int | None, seed: int):
    """The paper's noise is one power for all channels, once each is scaled from 0 to 1."""
    windows = whole(dives())
    test = in_fold(windows, seed)
    known = windows.values[~test]
    low, span = known.min((0, 2), keepdims=True), np.ptp(known, (0, 2), keepdims=True)
    values = (windows.values - low) / span
    if decibels is not None:
        size = np.sqrt(np.square(values[~test]).mean()) * 10 ** (-decibels / 20)
        values += np.random.default_rng(seed).normal(0, size, values.shape)
    windows = replace(windows, values=values)
    task = Task(windows[~test])
    with seeded(seed):
        network = AeDrsn(task.shape, attention=variant != "DRSN")
        warm_up = round(WARM_UP_SHARE * WHOLE_DIVES.epochs)
        objective = Abhfa(network, warm_up, Run()) if variant == FULL else Objective(network)
        descend(objective, task.training, WHOLE_DIVES, Run())
    return task.accuracy(network, windows[test])


@trial
def searched(rounds: int, seed: int):
    """With no rounds, the usual settings. One round is a random search."""
    windows = whole(dives())
    test = in_fold(windows, seed)
    task, run = Task(windows[~test]), Run(seed=seed, epochs=SEARCH_EPOCHS)
    if rounds:
        chosen = best(search(ARCH, task.training, run, BUDGET, rounds=rounds))
        run = replace(run, position=chosen.position)
    return task.accuracy(fit(task.training, run), windows[test])


@trial
def as_served(arch: str, fold: int):
    """One fold of `keelwatch evaluate haizhe DATA --arch ARCH --folds 5`."""
    recipe = shipped("haizhe", arch=arch)
    plan = recipe.plan()
    training, test = list(split(dives(), FOLDS, 0, plan.nanoseconds(plan.window)))[fold]
    return summarize(outcomes(recipe, fitted(recipe, training), test)).accuracy


def cell(run, *arguments) -> str:
    return spread(run(*arguments, fold) for fold in range(FOLDS))


def report() -> Report:
    clean = {name: cell(on_whole_dives, name, None) for name in ABLATION}
    served = [cell(as_served, arch) for arch in (ARCH, "default")]
    searches = {"The usual settings": 0, "Random search": 1, "`--search`": ROUNDS}
    text = TEXT.format(
        ablation=table(
            ("Network", "Published", "Here"),
            ((name, published, clean[name]) for name, published in ABLATION.items()),
        ),
        sweep=table(
            ("Gaussian noise", "Published", "Here"),
            ((f"{each} dB", NOISE[each], cell(on_whole_dives, FULL, each)) for each in NOISE),
        ),
        searches=table(
            ("Settings", "Right"),
            ((name, spread(searched(n, seed) for seed in SEEDS)) for name, n in searches.items()),
        ),
        folds=FOLDS,
        rows=ROWS,
        epochs=WHOLE_DIVES.epochs,
        budget=BUDGET,
        search_epochs=SEARCH_EPOCHS,
    )
    headline = Headline("HaiZhe", "95.27, on 980 dives", clean[FULL], *served, leaks=False)
    return Report([headline], Problem(16, 296, 5), text)
