"""Convolutions in int8 for the CPU, where that leaves a network's answers as they were."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Final

import numpy as np
import onnx
import torch

from keelwatch.config.model import ModelSpec
from keelwatch.inference.onnx_backend import OnnxRunner
from keelwatch.inference.scorer import Array, ModelScorer
from keelwatch.training.gradient import Batch, draw, mask_channels, seeded

if TYPE_CHECKING:
    from keelwatch.training.examples import Examples

MOST_CHANGE: Final = 0.005
"""Of the classes named, of their probability on average, and of severity on average."""
FEWEST_WINDOWS: Final = 400
"""Half of them set the ranges, and the other half must be able to show so small a change."""
_MOST_WINDOWS: Final = 2048
_MASKING: Final = 0.05
_NARROWEST: Final = 8  # Fewer features than this run no faster in int8.
_BETWEEN: Final = {"Concat", "MaxPool", "Pad"}


def in_int8(spec: ModelSpec, graph: bytes, examples: Examples) -> bytes | None:
    """The graph with its wide convolutions in int8, or None if that would change its answers."""
    model = onnx.load_from_string(graph)
    nodes = _worth_quantizing(model.graph)
    if not nodes or len(examples.labels) < FEWEST_WINDOWS:
        return None
    ranging, judging = _samples(examples)
    quantized = _quantize(model, nodes, ranging)
    ours, theirs = (
        ModelScorer(spec, OnnxRunner(each))(judging.values.numpy(), judging.trusted.numpy())
        for each in (quantized, graph)
    )
    return quantized if change(spec, ours, theirs) <= MOST_CHANGE else None


def change(spec: ModelSpec, scores: Array, expected: Array) -> float:
    """It needs no labels, and bounds the change in accuracy whatever they are."""
    ours, theirs = (torch.tensor(spec.split(each)[0]).softmax(1) for each in (scores, expected))
    renamed = (ours.argmax(1) != theirs.argmax(1)).float().mean()
    moved = (ours - theirs).abs().sum(1).mean() / 2
    rest = np.abs(scores - expected)[:, len(spec.labels) :].mean(0)
    return float(np.max([renamed, moved, *rest]))


def _samples(examples: Examples) -> tuple[Batch, Batch]:
    """Two sets of windows, even in their classes, and with channels masked as in service."""
    windows = Batch.of(examples)
    with seeded(0):
        every = torch.ones(len(windows), dtype=torch.bool)
        drawn = windows[draw(windows.labels, every, min(len(windows), _MOST_WINDOWS))]
        masked = mask_channels(drawn, _MASKING)
    return masked[::2], masked[1::2]


def _worth_quantizing(graph: onnx.GraphProto) -> list[str]:
    """The wide convolutions, and the steps after them that would otherwise need floats."""
    sizes = {each.name: each.dims for each in graph.initializer}
    names, makers = [], dict[str, str]()
    for node in graph.node:
        before = {makers[each] for each in node.input if each in makers}
        if (
            (node.op_type == "Conv" and min(sizes[node.input[1]][:2]) >= _NARROWEST)
            or (node.op_type in _BETWEEN and before)
            # A ReLU becomes the range of the step before it, and only these two have their own.
            or (node.op_type == "Relu" and before & {"Conv", "Concat"})
        ):
            names.append(node.name)
            makers[node.output[0]] = node.op_type
    return names


def _quantize(model: onnx.ModelProto, nodes: list[str], windows: Batch) -> bytes:
    from onnxruntime import quantization

    with tempfile.TemporaryDirectory() as folder:
        quantization.quantize_static(
            model,
            path := Path(folder, "int8.onnx"),
            _Reader(windows),
            quant_format=quantization.QuantFormat.QOperator,
            op_types_to_quantize=["Conv", "Relu", *_BETWEEN],
            nodes_to_quantize=nodes,
            activation_type=quantization.QuantType.QUInt8,
            per_channel=True,
            reduce_range=True,  # With all 8 bits, sums overflow on x86 processors without VNNI.
        )
        return path.read_bytes()


class _Reader:
    """Windows as ONNX Runtime's calibration asks for them."""

    def __init__(self, windows: Batch) -> None:
        self._batches: Iterator[Batch] = windows.split(8)

    def get_next(self) -> dict[str, Array] | None:
        if (batch := next(self._batches, None)) is None:
            return None
        return {"windows": batch.values.numpy(), "trusted": batch.trusted.numpy()}
