"""Sensor failures, noise and gaps to inject into recorded samples.

Each takes one channel's values from the onset on, and returns their replacement.
"""

from collections.abc import Callable
from typing import Final, NamedTuple

import numpy as np

from keelwatch.messages import Bools, Floats


class Scene(NamedTuple):
    """What a failure knows of the channel that it strikes."""

    progress: Floats
    """For each sample: from 0 when the failure began, to 1 at the end of the recording."""
    mean: float
    scale: float
    """The standard deviation in training."""
    power: float
    """The noise amplitude at 0 dB, by the AE-DRSN paper's definition."""
    rng: np.random.Generator

    def normal(self) -> Floats:
        return self.rng.standard_normal(len(self.progress))

    def chance(self, share: float) -> Bools:
        return self.rng.random(len(self.progress)) < share


type Failure = Callable[[Floats, Scene], Floats]

SENSOR_FAILURES: Final[dict[str, Failure]] = {
    "dead": lambda values, scene: values * np.nan,
    "stuck": lambda values, scene: np.full_like(values, values[0]),
    "half gain": lambda values, scene: values / 2,
    "offset": lambda values, scene: values + 5 * scene.scale,
    "drift": lambda values, scene: values + 8 * scene.scale * scene.progress,
    "noisy": lambda values, scene: values + 5 * scene.scale * scene.normal(),
    "spikes": lambda values, scene: values + 20 * scene.scale * scene.chance(0.03),
    "clipped": lambda values, scene: np.clip(
        values, scene.mean - scene.scale / 4, scene.mean + scene.scale / 4
    ),
}


def _gaussian(decibels: float) -> Failure:
    return lambda values, scene: values + scene.power * 10 ** (-decibels / 20) * scene.normal()


def _impulses(values: Floats, scene: Scene) -> Floats:
    noisy: Floats = values + 0.3 * scene.power * scene.normal() * scene.chance(0.03)
    return noisy


def _mixed(values: Floats, scene: Scene) -> Floats:
    hum = 0.05 * scene.power * np.sin(2 * np.pi * 15 * scene.progress)
    return _gaussian(20)(values + hum, scene)


def _missing(share: float) -> Failure:
    return lambda values, scene: np.where(scene.chance(share), np.nan, values)


def _bursts(share: float) -> Failure:
    """Two gaps in each channel, each for this share of the recording."""

    def cut(values: Floats, scene: Scene) -> Floats:
        into = scene.progress - scene.rng.uniform(0, 1 - share, (2, 1))
        return np.where(((into >= 0) & (into < share)).any(axis=0), np.nan, values)

    return cut


DISTURBANCES: Final[dict[str, Failure]] = {
    "Gaussian noise, 20 dB": _gaussian(20),
    "Gaussian noise, 10 dB": _gaussian(10),
    "impulse noise, 20 dB": _impulses,
    "mixed noise, 20 dB": _mixed,
    **{f"{share}% missing": _missing(share / 100) for share in (5, 10, 20, 30, 40, 50)},
    **{f"two gaps of {share}%": _bursts(share / 100) for share in (5, 10)},
}
"""These strike every measured channel at once, from the start."""
