"""From physical units to what the model was trained on."""

from typing import Final

import numpy as np
from numpy.typing import NDArray

from keelwatch.config.model import ModelSpec
from keelwatch.messages import Bools, Floats
from keelwatch.stages.arrays import total, wrap

BOUND: Final = 1000.0
"""Far beyond anything that a model has seen, and still safe in single precision."""


class Normalizer:
    def __init__(self, spec: ModelSpec, turn: Floats) -> None:
        self._inputs = len(spec.inputs)
        self._turn = turn[: self._inputs]
        self._heading = np.array([each.center is None for each in spec.inputs])
        self._center = np.array([each.center or 0.0 for each in spec.inputs])
        self.scale = np.array([each.scale for each in spec.inputs])

    def levels(self, means: Floats) -> Floats:
        """Mean values, as steps by channels, in the model's units."""
        away = wrap((means[:, : self._inputs] - self._center)[..., None], self._turn)[..., 0]
        levels: Floats = np.where(self._heading, 0, away) / self.scale
        return levels

    def windows(self, values: Floats, trusted: Bools) -> NDArray[np.float32]:
        """Windows with each masked channel at zero, its training mean."""
        values = values[:, : self._inputs]
        means = total(values) / values.shape[-1]
        zero = means - self.levels(means) * self.scale
        scaled = np.empty(values.shape, np.float32)
        np.subtract(values, zero[..., None], out=scaled)
        with np.errstate(over="ignore"):
            scaled *= (trusted / self.scale).astype(np.float32)[..., None]
        return scaled.clip(-BOUND, BOUND, out=scaled)
