"""The state of an unfinished fit, as tensors in one safetensors file."""

import os
from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
from safetensors import SafetensorError
from torch import Tensor

type State = dict[str, dict[str, Tensor]]
"""Named parts, each with its named tensors."""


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
    with (partial := path.with_suffix(".partial")).open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)
