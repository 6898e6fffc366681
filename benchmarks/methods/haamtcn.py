"""HAAMTCN on a real inverter, and on a simulated power supply of the paper's shape."""

from dataclasses import replace

from torch import nn

from benchmarks.methods.data import boards, inverter
from benchmarks.methods.harness import (
    SEEDS,
    Headline,
    Problem,
    Report,
    spread,
    spreads,
    table,
    trial,
)
from benchmarks.methods.windows import Task, Windows, cut
from keelwatch.messages import SECOND
from keelwatch.networks.haamtcn import Haamtcn, causal_conv
from keelwatch.simulation import power_supply
from keelwatch.training.folds import split
from keelwatch.training.gradient import Objective, descend, seeded
from keelwatch.training.haamtcn import RECIPE, choose_kernels, dominant_periods
from keelwatch.training.run import Run

ARCH = "haamtcn"
INVERTER_ROWS, SUPPLY_ROWS = 64, 256
ELECTRICAL, THERMAL = ("Ia", "Ib", "Vdc", "Idc", "Vd"), ("T1", "T2", "T3")
ONE_BOARD_EPOCHS, ABLATION_EPOCHS = 8, 6
DECIBELS = (20, 10, 2)
ABLATION = {
    "No AMTC module": 66.22,
    "One AMTC module": 99.32,
    "No attention": 99.32,
    "HAAMTCN": 99.65,
}

TEXT = """
The paper's data are private, so nothing here reproduces its figure. Its protocol cuts windows that
overlap by three quarters, and tests on a tenth of them drawn at random, as each seed does here.

- **The inverter** has one recording for each of nine conditions: eight channels at 10 Hz, in windows
  of {inverter_rows} rows. Without leakage, each seed tests on a third of every recording and trains on the
  rest, with a gap between. A model can still know a recording by its temperatures, so a second row
  leaves those out.
- **The [simulated power supply](simulator.md#a-power-supply)** has the paper's 16 channels, 14 classes
  and windows of {supply_rows} rows. The paper's protocol has one board for each class, and {one_board_epochs} epochs.
  Without leakage, a model learns from 20 boards of each class and is tested on 10 others.

The ablation is on unseen simulated boards, after only {ablation_epochs} epochs, so it shows how fast each network learns as
much as how well. The whole network learns slowest, so the paper's order does not hold at this budget.

{ablation}

The paper has no sweep over noise. Here are the models without leakage, with white noise added to each
channel of the test windows:

{sweep}

| | The paper | Here |
|---|---|---|
| Kernels | 9, 13 and 27, from each channel's strongest period | Three whose fields span one to two periods of the most channels and classes, each weighed by its tone's share of the power. Past 32 taps a kernel is dilated. Seed 0 gives {kernels} |
| Padding, widths and attention sizes | Not stated | Causal; 32 features; ICA in 4 groups; HBTA with 2 heads, blocks of 16 and strides of 4 |
| Budget | Up to 50 epochs of 126,000 windows, at a rate of 0.0001 | {epochs} epochs of up to 1,024 windows, at 0.003 with cosine annealing |
| A tenth of the rate after 2 epochs without gain, and a stop after 7 | On a validation set | The same, given 67 recordings of every class from which to spare some. These data have fewer |
"""  # noqa: E501


def unseen_boards(seed: int) -> tuple[Windows, Windows]:
    first = 1000 * (seed + 1)
    training = boards(range(first, first + 20), SUPPLY_ROWS, 8, overlap=4)
    return training, boards(range(first + 20, first + 30), SUPPLY_ROWS, 4)


def scored(arch: str, training: Windows, test: Windows, seed: int, epochs: int | None = None):
    task = Task(training)
    network = task.fit(arch, seed, epochs)
    noisy = [task.accuracy(network, test.noisy(decibels, seed)) for decibels in DECIBELS]
    return {"accuracy": task.accuracy(network, test), "noisy": noisy, "options": network.options}


@trial
def on_inverter(arch: str, protocol: str, channels: str, seed: int):
    names = ELECTRICAL + (THERMAL if channels == "all" else ())
    if protocol == "paper":
        windows = cut(inverter(), names, INVERTER_ROWS, hop=INVERTER_ROWS // 4)
        return scored(arch, *windows.shuffled_split(0.1, seed), seed)
    thirds = list(split(inverter(), len(SEEDS), 0, 5 * SECOND))[seed]
    return scored(arch, *(cut(side, names, INVERTER_ROWS, hop=4) for side in thirds), seed)


@trial
def on_supply(arch: str, protocol: str, seed: int):
    if protocol == "paper":
        windows = boards(range(seed, seed + 1), SUPPLY_ROWS, 64, overlap=4)
        return scored(arch, *windows.shuffled_split(0.1, seed), seed, ONE_BOARD_EPOCHS)
    return scored(arch, *unseen_boards(seed), seed)


@trial
def ablated(variant: str, seed: int):
    training, test = unseen_boards(seed)
    task = Task(training)
    kernels = choose_kernels(*dominant_periods(task.training), SUPPLY_ROWS)
    with seeded(seed):
        network = Haamtcn(task.shape, kernels=kernels, depth=1 if variant.startswith("One") else 3)
        if variant == "No AMTC module":
            network.convolutions = causal_conv(task.shape.channels, network.options["width"], 1)
        if variant == "No attention":
            network.across_features = network.across_time = nn.Identity()
        descend(Objective(network), task.training, replace(RECIPE, epochs=ABLATION_EPOCHS), Run())
    return {"accuracy": task.accuracy(network, test)}


def cell(run, *arguments) -> str:
    return spread(run(*arguments, seed)["accuracy"] for seed in SEEDS)


def in_noise(run, *arguments) -> list[str]:
    """A cell for each level of noise."""
    return spreads(run(*arguments, seed)["noisy"] for seed in SEEDS)


def report() -> Report:
    columns = (ARCH, "paper"), (ARCH, "apart"), ("default", "apart")
    results = {
        "Inverter, nine classes": [cell(on_inverter, *each, "all") for each in columns],
        "Inverter, without temperatures": [cell(on_inverter, *each, "no") for each in columns],
        "Simulated power supply": [cell(on_supply, *each) for each in columns],
    }
    real, simulated = on_inverter(ARCH, "apart", "all", 0), on_supply(ARCH, "apart", 0)
    both = ARCH, "default"
    text = TEXT.format(
        ablation=table(
            ("Network", "Published", "Here"),
            ((name, published, cell(ablated, name)) for name, published in ABLATION.items()),
        ),
        sweep=table(
            ("Data", "Network", *(f"{each} dB" for each in DECIBELS)),
            [("Inverter", f"`{a}`", *in_noise(on_inverter, a, "apart", "all")) for a in both]
            + [("Simulated supply", f"`{a}`", *in_noise(on_supply, a, "apart")) for a in both],
        ),
        kernels=f"{real['options']['kernels']} on the inverter and "
        f"{simulated['options']['kernels']} on the supply",
        inverter_rows=INVERTER_ROWS,
        supply_rows=SUPPLY_ROWS,
        one_board_epochs=ONE_BOARD_EPOCHS,
        ablation_epochs=ABLATION_EPOCHS,
        epochs=RECIPE.epochs,
    )
    headlines = [Headline(name, "99.64, on other data", *row) for name, row in results.items()]
    shape = len(power_supply.CHANNELS), SUPPLY_ROWS, len(power_supply.LABELS)
    return Report(headlines, Problem(*shape, {"kernels": simulated["options"]["kernels"]}), text)
