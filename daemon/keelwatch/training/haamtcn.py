"""HAAMTCN's training: kernel sizes from the data's dominant periods, then plain descent."""

from typing import TYPE_CHECKING

import numpy as np
from torch import nn

from keelwatch.messages import Floats
from keelwatch.networks.haamtcn import ENTRY_KERNEL, Haamtcn
from keelwatch.training.gradient import Objective, Recipe, descend, seeded
from keelwatch.training.run import Run

if TYPE_CHECKING:
    from keelwatch.training.examples import Examples

# The paper takes up to 4,000 steps an epoch at 1e-4, which would be hours on one core.
RECIPE = Recipe(epochs=20, learning_rate=3e-3, plateau=2, patience=7)

SCALES = 3
_MOST_WINDOWS = 256  # Of each class. More would not move a spectrum's peak.
_APART = 1.3  # Fields closer than this ratio are one scale.


def fit(examples: Examples, run: Run) -> nn.Module:
    kernels = choose_kernels(*dominant_periods(examples), examples.shape.rows)
    with seeded(run.seed):
        network = Haamtcn(examples.shape, kernels=kernels, dropout=run.tune("dropout", 0.1, 3))
        descend(Objective(network), examples, RECIPE.tuned(run), run)
    return network


def dominant_periods(examples: Examples) -> tuple[Floats, Floats]:
    """For each class and channel: the period in rows of its strongest tone, and that tone's share
    of the power. The share is slight for mere noise, and nothing for a flat or masked channel."""
    spectra = []
    for label in np.unique(examples.labels):
        own = np.flatnonzero(examples.labels == label)
        windows = examples.values[own[:: len(own) // _MOST_WINDOWS + 1]].astype(float)
        spectra.append((np.abs(np.fft.rfft(windows)[..., 1:]) ** 2).mean(0))
    power = np.concatenate(spectra)
    return examples.shape.rows / (power.argmax(1) + 1), power.max(1) / (power.sum(1) + 1e-9)


def choose_kernels(periods: Floats, shares: Floats, rows: int) -> tuple[int, ...]:
    """The kernels whose receptive fields span one to two periods of the most tones (section 3.2).

    A field counts the convolution before it too. A very short window has room for fewer scales.
    """
    fields = np.unique(np.geomspace(ENTRY_KERNEL + 1, max(rows, ENTRY_KERNEL + 1), 200).round())
    cycles = fields[:, None] / periods
    spans = (cycles >= 1) & (cycles <= 2)
    # The second term breaks ties towards the middle of the span, and is nowhere quite zero.
    fitness = spans + 0.1 / (1 + np.log(cycles / 1.5) ** 2)
    free, chosen = np.ones(len(fields), bool), list[int]()
    while len(chosen) < SCALES and free.any():
        best = np.where(free, fitness @ shares, -1).argmax()
        chosen.append(int(fields[best]) - ENTRY_KERNEL + 1)
        free &= np.abs(np.log(fields / fields[best])) > np.log(_APART)
        shares = np.where(spans[best], shares / 100, shares)  # Tones still unserved come first.
    return tuple(sorted(chosen))
