"""A model on a device: any number of windows in, their scores out."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final, Protocol

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from keelwatch.config.model import ModelSpec

type Array = NDArray[np.float32]

MAX_BATCH: Final = 256


class Runner(Protocol):
    """A back end, which takes one batch of at most `max_batch` contiguous float32 windows."""

    device: str
    max_batch: int

    def __call__(self, values: Array, trusted: Array) -> Array: ...


def batch_limit(channels: int, rows: int, budget: int) -> int:
    """How many windows fit in about `budget` floats of one layer's output.

    A network's first layer widens a few channels to 64 or so, so few are no cheaper than that.
    """
    return max(1, min(MAX_BATCH, budget // (max(channels, 64) * rows)))


class ModelScorer:
    """Cuts batches to a runner's size, and moves to the reserve for good if the runner fails."""

    def __init__(
        self, spec: ModelSpec, runner: Runner, reserve: Runner | None = None, fallback: str = ""
    ) -> None:
        self.spec = spec
        self.fallback = fallback
        self._runner = runner
        self._reserve = reserve or runner

    @property
    def device(self) -> str:
        return self._runner.device

    def __call__(self, values: Array, trusted: Array) -> Array:
        values = np.ascontiguousarray(values, np.float32)
        trusted = np.ascontiguousarray(trusted, np.float32)
        runner = self._runner
        try:
            return self._score(runner, values, trusted)
        except RuntimeError as error:
            if runner is self._reserve:
                raise
            # Most CUDA errors poison the context until the process ends, so there is no retry.
            self._runner = self._reserve
            self.fallback = f"{runner.device} failed: {first_line(error)}"
            return self._score(self._reserve, values, trusted)

    def _score(self, runner: Runner, values: Array, trusted: Array) -> Array:
        scores = np.empty((len(values), self.spec.outputs), np.float32)
        for start in range(0, len(values), runner.max_batch):
            part = slice(start, start + runner.max_batch)
            scores[part] = runner(values[part], trusted[part])
        return scores


def first_line(error: BaseException) -> str:
    """Libraries append pages of advice to their errors, which an alarm has no room for."""
    return str(error).strip().partition("\n")[0][:300] or type(error).__name__
