"""Writing a trained network as a bundle."""

import logging
import math
import os
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import safetensors.numpy
import torch
from torch import nn

from keelwatch.config.model import ModelSpec
from keelwatch.errors import KeelwatchError
from keelwatch.inference import bundle
from keelwatch.inference.backends import load_network, network_scorer, open_scorer, shape_of
from keelwatch.inference.onnx_backend import WIDEST, OnnxRunner
from keelwatch.inference.scorer import Array
from keelwatch.inference.torch_backend import TorchRunner, for_inference

if TYPE_CHECKING:
    import onnx_ir

    from keelwatch.training.examples import Examples

OPSET = 20
_FILES = {bundle.MANIFEST, bundle.CARD, *bundle.HASHED}


def write_bundle(
    path: str | Path,
    spec: ModelSpec,
    network: nn.Module,
    card: str,
    examples: Examples | None = None,
) -> None:
    """The bundle appears whole, and only after both back ends have reproduced the network.

    Given `examples` on which to try it, the graph may get int8 convolutions.
    """
    path = Path(path).resolve()
    check_destination(path)
    weights = {name: each.numpy(force=True).copy() for name, each in network.state_dict().items()}
    reference, graph = _reference(spec, network), to_onnx(spec, network)
    if examples:
        graph, reference = _in_int8_if_safe(spec, graph, reference, examples)
    files = {
        bundle.REFERENCE: safetensors.numpy.save(reference),
        bundle.WEIGHTS: safetensors.numpy.save(weights),
        bundle.GRAPH: graph,
        bundle.CARD: card.encode(),
    }
    files[bundle.MANIFEST] = bundle.encode_manifest(spec, files)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=f".{path.name}.", dir=path.parent) as scratch:
            staged = Path(scratch, "new")
            _write_durably(staged, files)
            _verify(staged)
            check_destination(path)
            _swap(staged, path, aside=Path(scratch, "old"))
    except OSError as error:
        raise KeelwatchError(f"{path}: cannot write the bundle: {error.strerror}") from None


def check_destination(path: Path) -> None:
    """Refuse a path that holds anything but a bundle. Worth calling before a long fit, too."""
    if not path.exists():
        nearest = next(each for each in path.absolute().parents if each.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise KeelwatchError(f"{path}: {nearest} is not a folder that can be written to")
        return
    if not path.is_dir():
        raise KeelwatchError(f"{path}: is a file, and a bundle is a folder; choose another path")
    names = {each.name for each in path.iterdir()}
    version = bundle.format_of(path / bundle.MANIFEST)
    bundle.refuse_newer(path, version)
    # Training again is the cure for a damaged manifest, so the other files count as proof too.
    if names and version is None and not names >= set(bundle.HASHED):
        raise KeelwatchError(f"{path}: exists and is not a bundle; choose another path")
    if others := sorted(names - _FILES):
        raise KeelwatchError(
            f"{path}: replacing this bundle would lose {others[0]}; move it or choose another path"
        )


def to_onnx(spec: ModelSpec, network: nn.Module) -> bytes:
    """The graph with its weights, for any batch size, and with nothing of this machine in it."""
    from onnx_ir.passes.common import ClearMetadataAndDocStringPass

    batch = torch.export.Dim("batch")
    with quiet():
        program = torch.onnx.export(
            for_inference(network),
            tuple(torch.from_numpy(each) for each in _probe(spec)),
            input_names=["windows", "trusted"],
            output_names=["scores"],
            dynamic_shapes=({0: batch}, {0: batch}),
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    ClearMetadataAndDocStringPass()(program.model)  # Each node carries its stack trace.
    program.model.metadata_props[WIDEST] = str(_widest(program.model.graph))
    graph: bytes = program.model_proto.SerializeToString()
    return graph


def _widest(graph: onnx_ir.Graph) -> int:
    """Counts the tensors that grow with the batch, whose first axis it is."""
    values = (*graph.inputs, *(each for node in graph for each in node.outputs))
    shapes = (each.shape for each in values if each.shape and each.shape.is_dynamic())
    return max(math.prod(size for size in shape if isinstance(size, int)) for shape in shapes)


def _in_int8_if_safe(
    spec: ModelSpec, graph: bytes, reference: dict[str, Array], examples: Examples
) -> tuple[bytes, dict[str, Array]]:
    from keelwatch.training.quantize import in_int8

    values, trusted = reference["windows"], reference["trusted"]
    # Int8 is judged against the float graph, so a wrong one is left for `_verify` to refuse.
    if not bundle.agree(spec, OnnxRunner(graph)(values, trusted), reference["scores"]):
        return graph, reference
    with quiet():
        quantized = in_int8(spec, graph, examples)
    if quantized is None:
        return graph, reference
    runner = OnnxRunner(quantized)
    scores = runner(values, trusted)
    # Far more than another processor's rounding must leave the check at load with room to spare.
    nudged = (runner(values * factor, trusted) for factor in (0.999, 1.001))
    if not all(bundle.agree(spec, each, scores, bundle.INT8_TOLERANCE / 2) for each in nudged):
        return graph, reference
    return quantized, reference | {bundle.INT8_SCORES: scores}


def _probe(spec: ModelSpec) -> tuple[Array, Array]:
    """Three windows of noise, the last with a channel masked if one can be spared."""
    values = np.random.default_rng(0).standard_normal((3, len(spec.inputs), spec.window), "f4")
    trusted = np.ones(values.shape[:2], np.float32)
    if len(spec.inputs) > 1:
        values[-1, -1] = trusted[-1, -1] = 0
    return values, trusted


def _reference(spec: ModelSpec, network: nn.Module) -> dict[str, Array]:
    values, trusted = _probe(spec)
    scores = network_scorer(spec, network)(values, trusted)
    if not np.isfinite(scores).all():
        raise KeelwatchError("the trained model gives scores that are not finite; nothing written")
    return {"windows": values, "trusted": trusted, "scores": scores}


def _verify(folder: Path) -> None:
    try:
        staged = bundle.Bundle.load(folder)
        open_scorer(staged)
        staged.check(TorchRunner(load_network(staged), shape_of(staged.spec)))
    except KeelwatchError as error:
        cause = str(error).removeprefix(str(folder)).lstrip("/: ")
        raise KeelwatchError(
            f"the export failed its check, so nothing is written: {cause}"
        ) from None


def _write_durably(folder: Path, files: dict[str, bytes]) -> None:
    folder.mkdir()
    for name, content in files.items():
        with (folder / name).open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())


def _swap(staged: Path, path: Path, aside: Path) -> None:
    """A folder cannot be renamed over a full one, so the old one steps aside first."""
    try:
        if path.exists():
            path.rename(aside)
        staged.rename(path)
    finally:
        if aside.exists() and not path.exists():
            aside.rename(path)


@contextmanager
def quiet() -> Iterator[None]:
    """The exporter warns about its own internals. Its result is checked instead."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
