"""The state of an unfinished fit, in files named after all that the fit depends on."""

import hashlib
import os
from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Final

import safetensors.torch
from safetensors import SafetensorError
from torch import Tensor

if TYPE_CHECKING:
    from keelwatch.training.examples import Examples

FORMAT: Final = 1
FIT, TRIALS, _DRAFT = ".safetensors", ".json", ".partial"

type State = dict[str, dict[str, Tensor]]
"""Named parts, each with its named tensors."""


def path_for(folder: Path, examples: Examples, *terms: object) -> Path:
    """Other data or other terms give another file, so no fit can go on from a stranger's state."""
    digest = hashlib.sha256(repr((version("keelwatch"), examples.shape, terms)).encode())
    for part in filter(None, (examples, examples.unlabelled)):
        for array in (part.values, part.trusted, part.labels, part.groups, part.severities):
            digest.update(b"" if array is None else array.ravel().data)
    return folder / f"checkpoint-{FORMAT}-{digest.hexdigest()[:16]}{FIT}"


def discard(folder: Path) -> None:
    """Once the bundle is written. Anything else in the folder stays."""
    for path in folder.glob("checkpoint-*-" + "[0-9a-f]" * 16 + ".*"):
        path.unlink(missing_ok=True)
    with suppress(OSError):
        folder.rmdir()


def save(path: Path, state: Mapping[str, Mapping[str, Tensor]]) -> None:
    flat = {
        f"{part}/{name}": tensor.contiguous().clone()
        for part, tensors in state.items()
        for name, tensor in tensors.items()
    }
    write_whole(path, safetensors.torch.save(flat))


def load(path: Path) -> State:
    """Empty if there is nothing to go on from. Damage costs only the time to start again."""
    try:
        flat = safetensors.torch.load(path.read_bytes())
    except FileNotFoundError, SafetensorError:
        return {}
    state: State = {}
    for key, tensor in flat.items():
        part, _, name = key.partition("/")
        state.setdefault(part, {})[name] = tensor
    return state


def write_whole(path: Path, content: bytes) -> None:
    """After a power cut, the file holds either this or what it held before."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with (partial := path.with_suffix(_DRAFT)).open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)
