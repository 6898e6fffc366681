"""HGAN-GCN on CWRU's ten classes, from the drive end alone, with few labels."""

from dataclasses import replace

import numpy as np

from benchmarks.methods.data import DRIVE_END, UNSEEN_LOADS, cwru
from benchmarks.methods.harness import SEEDS, Headline, Problem, Report, spread, table, trial
from benchmarks.methods.windows import Task, Windows, cut
from keelwatch.training.examples import UNLABELLED
from keelwatch.training.hgan_gcn import fit
from keelwatch.training.run import Run

ARCH, ROWS = "hgan-gcn", 1024
BOTH, LABELS_ALONE = "hgan gcn", "labels alone"
VARIANTS = {
    BOTH: "HGAN-GCN",
    "hgan": "HGAN alone",
    "gcn": "GCN alone",
    LABELS_ALONE: "HGAN-GCN without the unlabelled windows",
    "default": "Default model",
    "default alone": "Default model without the unlabelled windows",
}

TEXT = """
The paper's data are private, so nothing here reproduces its figure. CWRU's ten classes stand in, in
windows of {rows:,} rows that do not overlap. The paper's protocol labels a tenth of the windows at
random and tests on the others, which training sees without their labels. It leaks, as each test
window has labelled neighbours in its own recording. Without leakage, a model learns from three
loads, with labels on the first tenth of each recording, and is tested on the fourth. As in the
paper, noise is added to training and test alike.

The ablation, with a tenth of the labels:

{ablation}

Either branch alone does as well as both, so the paper's claim for their union does not hold here.

Fewer labels, at the unseen load and 2 dB:

{sweep}

Since unlabelled windows help so much when labels are few, the default model
[learns from them too](training.md#unlabelled-logs). That design was tried on these same folds.

| | The paper | Here |
|---|---|---|
| Graph | Holds the test windows; its construction is not stated | Up to 512 training windows, kept in the bundle. A new window listens to its 6 nearest, and none listens to it |
| A node's features | Not stated | The default model's statistics and spectra |
| Width | 1,024 | 64 |
| Consistency and smoothness losses | Named, not defined | A disturbed window keeps its answer; answers vary little within a hyperedge |
| Rate | Equation 13, which as printed stays near 1 | The prose's triangles, 4 of them, each half the last |
| Label smoothing | 0.1 in the text and 0.01 in the table | 0.1 |
"""  # noqa: E501


def task_of(labelled: Windows, unlabelled: Windows | None) -> Task:
    task = Task(labelled, "vibration")
    if unlabelled is not None:
        hidden = replace(task.examples(unlabelled), labels=np.full(len(unlabelled), UNLABELLED))
        task.training = replace(task.training, unlabelled=hidden)
    return task


def scored(variant: str, labelled: Windows, unlabelled: Windows, test: Windows, seed: int) -> float:
    if variant.startswith("default"):
        task = task_of(labelled, unlabelled if variant == "default" else None)
        return task.accuracy(task.fit("default", seed), test)
    alone = variant == LABELS_ALONE
    task = task_of(labelled, None if alone else unlabelled)
    return task.accuracy(fit(task.training, Run(seed=seed), BOTH if alone else variant), test)


def windows(decibels: int | None, seed: int) -> Windows:
    return cut(cwru(), [DRIVE_END], ROWS, hop=ROWS, count=100).noisy(decibels, seed)


@trial
def at_random(variant: str, decibels: int | None, seed: int):
    others, labelled = windows(decibels, seed).shuffled_split(0.1, seed)
    return scored(variant, labelled, others, others, seed)


@trial
def at_unseen_load(variant: str, decibels: int | None, percent: int, seed: int):
    training, test = windows(decibels, seed).apart(UNSEEN_LOADS[seed])
    _, first, take = np.unique(
        training.labels + training.groups, return_index=True, return_inverse=True
    )
    known = np.arange(len(training)) - first[take] < percent
    return scored(variant, training[known], training[~known], test, seed)


def cell(run, *arguments) -> str:
    return spread(run(*arguments, seed) for seed in SEEDS)


def report() -> Report:
    headlines = [
        Headline(
            measure,
            f"{published}, on other data",
            cell(at_random, BOTH, decibels),
            *(cell(at_unseen_load, variant, decibels, 10) for variant in (BOTH, "default")),
        )
        for measure, published, decibels in (
            ("CWRU, ten classes, 10% of labels", 98.66, None),
            ("At 2 dB", 95.67, 2),
        )
    ]
    percents = 2, 5, 10
    text = TEXT.format(
        ablation=table(
            ("Network", "Paper's protocol, 2 dB", "Unseen load, 2 dB"),
            (
                (name, cell(at_random, variant, 2), cell(at_unseen_load, variant, 2, 10))
                for variant, name in VARIANTS.items()
            ),
        ),
        sweep=table(
            ("Network", *(f"{each}% of labels" for each in percents)),
            (
                (VARIANTS[variant], *(cell(at_unseen_load, variant, 2, each) for each in percents))
                for variant in (BOTH, LABELS_ALONE, "default", "default alone")
            ),
        ),
        rows=ROWS,
    )
    return Report(headlines, Problem(1, ROWS, 10), text)
