"""What the CPU and GPU inference benchmarks share. It runs on Python 3.12, like gpu.py."""

import statistics
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import nn

from keelwatch.inference.scorer import Array
from keelwatch.networks.base import Shape
from keelwatch.networks.registry import NETWORKS, build

type Score = Callable[[Array, Array], Array]

HAIZHE_KINDS = ("command",) * 4 + ("measured",) * 3 + ("angle",) * 3 + ("measured",) * 6
ROWS = (60, 296)
"""The `haizhe` pipeline's window, and the AE-DRSN paper's."""


def cases() -> Iterator[tuple[str, Shape, nn.Module]]:
    torch.manual_seed(0)
    for arch in NETWORKS:
        for rows in ROWS:
            shape = Shape(HAIZHE_KINDS, rows, classes=5)
            try:
                network = build(arch, shape, {})
            except ImportError as error:
                print(f"{arch} is left out: {error}")
                break
            yield arch, shape, network.eval()


def windows(shape: Shape, batch: int) -> tuple[Array, Array]:
    values = np.random.default_rng(0).standard_normal((batch, shape.channels, shape.rows), "f4")
    return values, np.ones(values.shape[:2], np.float32)


def eager(network: nn.Module, device: str) -> Score:
    """The baseline: eval mode, inference mode, and otherwise torch's defaults."""
    network = network.to(device)

    @torch.inference_mode()
    def score(values: Array, trusted: Array) -> Array:
        inputs = torch.from_numpy(values).to(device), torch.from_numpy(trusted).to(device)
        scores: Array = network(*inputs).cpu().numpy()
        return scores

    return score


def median_seconds(
    contenders: list[Score], inputs: tuple[Array, Array], clock: Callable[[], float]
) -> list[float]:
    """For one call of each. They take turns, so that a noisy moment costs all alike."""
    times: list[list[float]] = [[] for _ in contenders]
    for _ in range(10):
        for score, taken in zip(contenders, times, strict=True):
            score(*inputs)
            for _ in range(10):
                start = clock()
                score(*inputs)
                taken.append(clock() - start)
    return [statistics.median(taken) for taken in times]
