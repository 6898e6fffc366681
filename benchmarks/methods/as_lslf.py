"""AS-LSLF on CWRU, with the part as the component and the fault's size as its severity."""

from dataclasses import replace

import numpy as np
import torch
from torch import nn

from benchmarks.methods.data import DRIVE_END, FAN_END, UNSEEN_LOADS, cwru
from benchmarks.methods.harness import SEEDS, Headline, Problem, Report, spreads, table, trial
from benchmarks.methods.latent_plot import plot
from benchmarks.methods.windows import Task, Windows, cut
from keelwatch.networks.as_lslf import AsLslf
from keelwatch.training.as_lslf import RECIPE, StructuredLatent
from keelwatch.training.gradient import descend, seeded
from keelwatch.training.run import Run

ARCH, BASELINE, ROWS, WORST = "as-lslf", "2D-CAE", 1024, 0.021
PUBLISHED = {
    (ARCH, 100): "99.98, 99.88",
    (ARCH, 30): "99.88, 99.87",
    (BASELINE, 100): "99.89, 99.14",
}

TEXT = """
The paper's six channels from a ship's oil purifier are private, so nothing here reproduces its
figure. CWRU's drive and fan ends stand in, in windows of {rows:,} rows. The component is the ball,
the inner race or the outer race, and the severity is the fault's diameter, rounded to the nearest of
three. The paper's protocol tests on 30% of the overlapping windows, drawn at random.
Without leakage, a model learns from three loads and is tested on the fourth. 2D-CAE is the paper's
baseline: the same network without either triplet loss.

{results}

The triplet losses order the latent space, but on this easy set they add no accuracy.

![The latent space of windows at an unseen load](images/latent-space.svg)

These are the first two principal components of the latent vectors, at the unseen 0 hp load.

| | The paper | Here |
|---|---|---|
| Layer sizes | Not stated | See [networks](networks.md) |
| Severity margin and the severity head's weight | Not stated | 3 times the component's margin, and 5. At the component's own values, the severities of a fault merge |
| Budget | Up to 50 epochs in batches of 16, at 0.0005 | {epochs} epochs of 1,024 windows in batches of 32, at 0.002 |
"""  # noqa: E501


def windows() -> Windows:
    """They overlap by a tenth, as the paper's do."""
    return cut(cwru(), [DRIVE_END, FAN_END], ROWS, hop=ROWS * 9 // 10, count=130)


def parts(windows: Windows) -> Windows:
    return replace(windows, labels=np.strings.partition(windows.labels, " ")[0])


def severities(windows: Windows) -> np.ndarray:
    sizes = np.strings.partition(windows.labels, " ")[2]
    return np.float32([float(size or 0) / WORST for size in sizes])


def trained(model: str, training: Windows, seed: int) -> tuple[Task, nn.Module]:
    task = Task(parts(training), "vibration")
    task.shape = replace(task.shape, graded=True)
    task.training = replace(task.training, shape=task.shape, severities=severities(training))
    if model != BASELINE:
        return task, task.fit(model, seed)
    with seeded(seed):
        objective = StructuredLatent(AsLslf(task.shape), Run())
        objective.component_weight = objective.severity_weight = 0
        descend(objective, task.training, RECIPE, Run())
    return task, objective.network


def accuracies(task: Task, network: nn.Module, test: Windows) -> list[float]:
    """Of the component, and of the severity rounded to the nearest of the four levels."""
    scores, classes = task.scores(network, parts(test)), len(task.classes)
    said = scores[:, :classes].argmax(1)
    severity = np.take_along_axis(scores[:, -classes:], said[:, None], 1)[:, 0]
    level = np.where(said == 0, 0, np.clip(np.round(3 * severity), 1, 3))
    return [
        float(np.mean(np.array(task.classes)[said] == parts(test).labels)),
        float(np.mean(level == np.round(3 * severities(test)))),
    ]


@trial
def at_random(model: str, percent: int, seed: int):
    training, test = windows().shuffled_split(0.3, seed)
    _, kept = training.shuffled_split(percent / 100, seed)
    return accuracies(*trained(model, kept, seed), test)


@trial
def at_unseen_load(model: str, seed: int):
    training, test = windows().apart(UNSEEN_LOADS[seed])
    task, network = trained(model, training, seed)
    points = [] if seed or model == "default" else latent_points(task, network, test[::4])
    return {"right": accuracies(task, network, test), "points": points}


@torch.inference_mode()
def latent_points(task: Task, network: AsLslf, test: Windows) -> list[tuple[str, float, float]]:
    examples = task.examples(parts(test))
    latent = network.embed(torch.as_tensor(examples.values), torch.as_tensor(examples.trusted))
    unit = nn.functional.normalize(latent).double().numpy()
    left, sizes, _ = np.linalg.svd(unit - unit.mean(0), full_matrices=False)
    x, y = (left * sizes)[:, :2].round(3).T.tolist()
    return list(zip(test.labels.tolist(), x, y, strict=True))


def report() -> Report:
    names = {ARCH: "AS-LSLF", BASELINE: BASELINE, "default": "Default model"}
    paper = {
        (model, percent): spreads(at_random(model, percent, seed) for seed in SEEDS)
        for percent in (100, 30)
        for model in (ARCH, BASELINE)
    }
    apart = {m: spreads(at_unseen_load(m, seed)["right"] for seed in SEEDS) for m in names}
    rows = [
        (f"Paper's, {key[1]}% of the data", names[key[0]], PUBLISHED.get(key, ""), *cells)
        for key, cells in paper.items()
    ] + [("Unseen load", names[model], "", *cells) for model, cells in apart.items()]
    plot({names[m]: at_unseen_load(m, 0)["points"] for m in (BASELINE, ARCH)})
    text = TEXT.format(
        results=table(("Protocol", "Network", "Published", "Component", "Severity"), rows),
        rows=ROWS,
        epochs=RECIPE.epochs,
    )
    measures = "CWRU, component", "CWRU, severity"
    published = "99.98, on other data", "99.88, on other data"
    columns = measures, published, paper[ARCH, 100], apart[ARCH], apart["default"]
    return Report([Headline(*row) for row in zip(*columns, strict=True)], Problem(2, ROWS, 4), text)
