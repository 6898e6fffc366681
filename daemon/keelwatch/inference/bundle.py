"""A trained model on disk: a folder whose manifest vouches for everything in it."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final, Self

import msgspec
import numpy as np
import safetensors.numpy

from keelwatch.config.base import Section
from keelwatch.config.model import ModelSpec
from keelwatch.errors import KeelwatchError
from keelwatch.inference.scorer import Array, ModelScorer, Runner

FORMAT: Final = 1
MANIFEST: Final = "manifest.json"
GRAPH: Final = "model.onnx"
WEIGHTS: Final = "weights.safetensors"
REFERENCE: Final = "reference.safetensors"
CARD: Final = "README.md"
HASHED: Final = (GRAPH, WEIGHTS, REFERENCE)
"""The card is left out, so that people can add to it."""

MAX_BYTES: Final = 256 << 20
TOLERANCE: Final = 1e-3
INT8_SCORES: Final = "int8_scores"
"""The graph's own scores in the reference, if it has int8 convolutions."""
INT8_TOLERANCE: Final = 0.05
"""Another processor's rounding can move an activation by a whole step, and that spreads."""


class Manifest(Section, frozen=True):
    keelwatch_bundle: int
    """The format's version."""
    digest: str
    """Of everything else in the manifest, and so of the whole bundle."""
    sha256: dict[str, str]
    model: ModelSpec


@dataclass(frozen=True)
class Bundle:
    path: Path
    manifest: Manifest

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Check the manifest and every file against their hashes."""
        path = Path(path)
        if not path.is_dir():
            cause = "a bundle is a folder, not a file" if path.exists() else "no such bundle"
            raise KeelwatchError(
                f"{path}: {cause}; make one with `keelwatch train PIPELINE DATA -o BUNDLE`"
            )
        bundle = cls(path, _parse_manifest(path / MANIFEST))
        for name in HASHED:
            bundle.read(name)
        return bundle

    @property
    def spec(self) -> ModelSpec:
        return self.manifest.model

    @property
    def digest(self) -> str:
        return self.manifest.digest

    @property
    def int8(self) -> bool:
        return INT8_SCORES in safetensors.numpy.load(self.read(REFERENCE))

    def read(self, name: str) -> bytes:
        """Back ends load these very bytes, so a file cannot change between check and use."""
        content = _read(self.path / name)
        if _sha256(content) != self.manifest.sha256.get(name):
            cause = f"its SHA-256 is not the one in {MANIFEST}" if content else "it is empty"
            raise _damaged(self.path / name, cause)
        return content

    def check(self, runner: Runner, *, int8: bool = False) -> None:
        """Refuse a back end that does not give the answers that training or export gave."""
        reference = safetensors.numpy.load(self.read(REFERENCE))
        scores = ModelScorer(self.spec, runner)(reference["windows"], reference["trusted"])
        name, tolerance = (INT8_SCORES, INT8_TOLERANCE) if int8 else ("scores", TOLERANCE)
        if not agree(self.spec, scores, reference[name], tolerance):
            raise KeelwatchError(
                f"{self.path}: on {runner.device} the model does not give the output in {REFERENCE}"
            )


def agree(spec: ModelSpec, scores: Array, expected: Array, tolerance: float = TOLERANCE) -> bool:
    """Whether scores are equal but for rounding, judging each part of a row by its own size."""
    if scores.shape != expected.shape:
        return False
    parts = ((*spec.split(each), spec.grades(each)) for each in (scores, expected))
    for ours, theirs in zip(*parts, strict=True):
        error = np.abs(ours - theirs).reshape(len(ours), -1).max(1, initial=0.0)
        size = np.abs(theirs).reshape(len(ours), -1).max(1, initial=1.0)
        if not (error <= tolerance * size).all():
            return False
    return True


def encode_manifest(spec: ModelSpec, files: dict[str, bytes]) -> bytes:
    hashes = {name: _sha256(files[name]) for name in HASHED}
    document = msgspec.json.decode(msgspec.json.encode(Manifest(FORMAT, "", hashes, spec)))
    document["digest"] = _digest(document)
    return msgspec.json.format(msgspec.json.encode(document), indent=1) + b"\n"


def format_of(manifest: Path) -> int | None:
    """The version that a manifest declares, or None if it cannot be read as one of ours."""
    try:
        version = _decode(manifest).get("keelwatch_bundle")
    except KeelwatchError:
        return None
    return version if isinstance(version, int) else None


def refuse_newer(path: Path, version: object) -> None:
    if isinstance(version, int) and version > FORMAT:
        raise KeelwatchError(
            f"{path}: the bundle has format {version}, and this Keelwatch knows only up to "
            f"{FORMAT}; upgrade Keelwatch"
        )


def _parse_manifest(path: Path) -> Manifest:
    document = _decode(path)
    refuse_newer(path, document.get("keelwatch_bundle"))
    try:
        manifest = msgspec.convert(document, Manifest)
    except msgspec.ValidationError as error:
        raise _damaged(path, str(error)) from None
    if manifest.digest != _digest(document):
        raise _damaged(path, "it has changed since training, and no longer matches its `digest`")
    return manifest


def _decode(path: Path) -> dict[str, Any]:
    try:
        return msgspec.json.decode(_read(path).decode("utf-8-sig"), type=dict)
    except (ValueError, RecursionError) as error:
        raise _damaged(path, f"it is not a JSON object ({error})") from None


def _read(path: Path) -> bytes:
    try:
        if not path.is_file():
            raise _damaged(path, "the file is missing")
        if path.stat().st_size > MAX_BYTES:
            raise KeelwatchError(f"{path}: a bundle's file can be at most {MAX_BYTES >> 20} MiB")
        return path.read_bytes()
    except OSError as error:
        raise KeelwatchError(f"{path}: {error.strerror}") from None


def _digest(document: dict[str, Any]) -> str:
    """Hashes the content, so that line endings, indentation and key order do not matter."""
    return _sha256(json.dumps(document | {"digest": ""}, sort_keys=True).encode())


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _damaged(path: Path, cause: str) -> KeelwatchError:
    return KeelwatchError(f"{path}: damaged bundle: {cause}; copy or train it again")
