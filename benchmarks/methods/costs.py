"""A network's size and latency. Weights are untrained, which changes neither."""

import time

from torch import nn

from benchmarks.methods.harness import Problem, trial
from benchmarks.networks import eager, median_seconds, windows
from keelwatch.config.model import ModelInput, ModelSpec
from keelwatch.inference.onnx_backend import OnnxRunner
from keelwatch.networks.base import Shape
from keelwatch.networks.registry import build
from keelwatch.training.export import to_onnx

HEADING = ("Parameters", "ONNX file, kB", "ms a window", "Times eager PyTorch")


def cost_cells(arch: str, problem: Problem) -> list[str]:
    found = cost(arch, *problem[:3], **(problem.options or {}))
    return [
        f"{found['parameters']:,}",
        f"{found['bytes'] / 1000:,.0f}",
        f"{found['seconds'] * 1000:.2f}",
        f"{found['eager_seconds'] / found['seconds']:.1f}",
    ]


def spec_of(arch: str, network: nn.Module) -> ModelSpec:
    """The least that export needs to know of a network."""
    shape = network.shape
    inputs = tuple(ModelInput(f"c{number}", kind) for number, kind in enumerate(shape.kinds))
    labels = tuple(f"class{number}" for number in range(shape.classes))
    return ModelSpec(
        arch=arch,
        options=network.options,
        rate=1.0,
        window=shape.rows,
        hop=1,
        inputs=inputs,
        labels=labels,
    )


@trial
def cost(arch: str, channels: int, rows: int, classes: int, **options):
    shape = Shape(("measured",) * channels, rows, classes)
    network = build(arch, shape, options).eval()
    graph = to_onnx(spec_of(arch, network), network)
    contenders = [OnnxRunner(graph), eager(network, "cpu")]
    ours, plain = median_seconds(contenders, windows(shape, 1), time.process_time)
    parameters = sum(each.numel() for each in network.parameters())
    return {"parameters": parameters, "bytes": len(graph), "seconds": ours, "eager_seconds": plain}
