"""SE-SDCTNet on the paper's six CWRU classes, from the drive end alone."""

from dataclasses import replace

from torch import nn

from benchmarks.diagnosis.cwru import SIX
from benchmarks.methods.data import DRIVE_END, UNSEEN_LOADS, cwru
from benchmarks.methods.harness import SEEDS, Headline, Problem, Report, spreads, table, trial
from benchmarks.methods.windows import Task, Windows, cut
from keelwatch.networks.se_sdctnet import SeSdctNet
from keelwatch.training.gradient import descend, seeded
from keelwatch.training.run import Run
from keelwatch.training.se_sdctnet import RECIPE, SPARSITY, Sparse

ARCH, ROWS, CLEAN_EPOCHS = "se-sdctnet", 1024, 10
DECIBELS = (None, 10, 6, 2, -4)
AT_2_DB = DECIBELS.index(2)
"""One for each seed. Load 2 served to choose the training's variations, so it is never a test."""
ABLATION = {"DenseNet": 77.6, "SE-DenseNet": 84.6, "SDCTNet": 85.7, "SE-SDCTNet": 92.9}

TEXT = """
The paper's protocol takes six classes at one speed, with 300 training and 100 test windows of each.
A recording holds at most 119 windows end to end, so they overlap, and the test shares most of its
samples with training. Without leakage, a model learns from three loads and is tested on the fourth:
0, 1 and 3 hp, one for each seed. One bearing serves each class at every load, so even that is easy.

{sweep}

Trained clean, its published figure at 2 dB is within reach only on the load that it has seen.
The paper trains on clean signals, as the rows marked clean do, for {clean_epochs} epochs. `train`
also varies the speed by up to 5% and adds noise from -2 to 22 dB, so its noise tests hold no
surprise for it, and the same goes for the default model. Those variations were chosen on the 2 hp
load.

The ablation is at 1797 rpm under the paper's protocol, trained clean:

{ablation}

| | The paper | Here |
|---|---|---|
| Healthy data | Not stated; CWRU publishes it at 48 kHz | Resampled to 12 kHz. Every file is low-passed at 5 kHz, lest the resampling give the class away |
| Widths | Not stated | A stem of 16; blocks that grow by 8 and 16, and transitions to 16 and 32 |
| Rate | 0.0001, times 0.96 every 5 epochs | 0.005, times 0.96 a hundred times over {epochs} epochs of 1,024 windows |
| Image | One channel of 32 x 32 | A plane for each channel, padded to a near square. Only `vibration` in windows of 256 rows or more is stretched to grey levels, since that erases a channel's level |
"""  # noqa: E501


def six_classes() -> Windows:
    return cut([take for take in cwru() if take.label in SIX], [DRIVE_END], ROWS, count=400)


def trained_clean(task: Task, variant: str, seed: int) -> nn.Module:
    with seeded(seed):
        network = SeSdctNet(task.shape)
        for stage in network.stages:
            if "SDCT" not in variant:
                stage[0].shrink = nn.ReLU()
            if not variant.startswith("SE-"):
                stage[1] = nn.Identity()
        objective = Sparse(network, SPARSITY if "SDCT" in variant else 0, varied=False)
        descend(objective, task.training, replace(RECIPE, epochs=CLEAN_EPOCHS), Run())
    return network


def in_noise(training: Windows, test: Windows, model: str, seed: int) -> list[float]:
    """`model` is an architecture, or a variant of the ablation."""
    task = Task(training, "vibration")
    network = trained_clean(task, model, seed) if model in ABLATION else task.fit(model, seed)
    return [task.accuracy(network, test.noisy(decibels, seed)) for decibels in DECIBELS]


@trial
def at_one_speed(model: str, load: str, seed: int):
    windows = six_classes()
    return in_noise(*windows[windows.groups == load].shuffled_split(0.25, seed), model, seed)


@trial
def at_unseen_load(model: str, seed: int):
    return in_noise(*six_classes().apart(UNSEEN_LOADS[seed]), model, seed)


def cells(run, *arguments) -> list[str]:
    """One for each level of noise."""
    return spreads(run(*arguments, seed) for seed in SEEDS)


def report() -> Report:
    rows = {
        "Paper's protocol, 1797 rpm, clean": (paper := cells(at_one_speed, "SE-SDCTNet", "0")),
        "Paper's protocol, 1730 rpm, clean": cells(at_one_speed, "SE-SDCTNet", "3"),
        "Paper's protocol, 1797 rpm, as `train`": (varied := cells(at_one_speed, ARCH, "0")),
        "Unseen load, clean": cells(at_unseen_load, "SE-SDCTNet"),
        "Unseen load, as `train`": (ours := cells(at_unseen_load, ARCH)),
        "Unseen load, default model": (default := cells(at_unseen_load, "default")),
    }
    levels = ["No noise" if each is None else f"{each} dB" for each in DECIBELS]
    ablation = [
        (variant, published, found[0], found[AT_2_DB])
        for variant, published in ABLATION.items()
        for found in [cells(at_one_speed, variant, "0")]
    ]
    text = TEXT.format(
        sweep=table(["Test and training", *levels], ([name, *rest] for name, rest in rows.items())),
        ablation=table(("Network", "Published, 2 dB", "No noise", "2 dB"), ablation),
        clean_epochs=CLEAN_EPOCHS,
        epochs=RECIPE.epochs,
    )
    headlines = [
        Headline("CWRU, six classes", "100", varied[0], ours[0], default[0]),
        Headline("At 2 dB", "92.9", *(each[AT_2_DB] for each in (varied, ours, default))),
        Headline(
            "At 2 dB, trained clean as published",
            "92.9",
            paper[AT_2_DB],
            rows["Unseen load, clean"][AT_2_DB],
            "",
        ),
    ]
    return Report(headlines, Problem(1, ROWS, len(SIX)), text)
