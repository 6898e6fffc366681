"""Writing a trained network as a bundle."""

import logging
import os
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch
from torch import nn

from keelwatch.config.model import ModelSpec
from keelwatch.errors import KeelwatchError
from keelwatch.inference import bundle
from keelwatch.inference.backends import load_network, network_scorer, open_scorer, shape_of
from keelwatch.inference.scorer import Array
from keelwatch.inference.torch_backend import TorchRunner, for_inference

OPSET = 20
_FILES = {bundle.MANIFEST, bundle.CARD, *bundle.HASHED}


def write_bundle(path: str | Path, spec: ModelSpec, network: nn.Module, card: str) -> None:
    """The bundle appears whole, and only after both back ends have reproduced the network."""
    path = Path(path).resolve()
    check_destination(path)
    weights = {name: each.numpy(force=True).copy() for name, each in network.state_dict().items()}
    files = {
        bundle.REFERENCE: safetensors.numpy.save(_reference(spec, network)),
        bundle.WEIGHTS: safetensors.numpy.save(weights),
        bundle.GRAPH: to_onnx(spec, network),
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
    with _quiet():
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
    graph: bytes = program.model_proto.SerializeToString()
    return graph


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
def _quiet() -> Iterator[None]:
    """The exporter warns about its own internals. Its result is checked instead."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
