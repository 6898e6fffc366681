"""Inputs and tools that the parts share."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import replace

from benchmarks.recordings import data
from keelwatch import Block
from keelwatch.config.load import load_pipeline
from keelwatch.config.pipeline import Pipeline
from keelwatch.messages import SECOND
from keelwatch.sources.logs import read_log

BUILD = Path(__file__).resolve().parents[2] / "build"
HAIZHE = load_pipeline("haizhe")
CHANNELS = tuple(HAIZHE.channels)
RATE = 20


def dives() -> list[Path]:
    return sorted(data("haizhe").glob("*/*.csv"))


@cache
def _lap(path: Path) -> np.ndarray:
    """From when the motors run, there and back, so that laps join without a jump."""
    blocks = list(read_log(path, HAIZHE))
    values = np.concatenate([block.values for block in blocks])[40:]
    values = values[:, [blocks[0].channels.index(name) for name in CHANNELS]]
    return np.concatenate((values, values[-2:0:-1]))


def repeated(path: Path, rows: int, first: int = 0, source: str = "log") -> Block:
    """A HaiZhe dive, over and over."""
    numbers = np.arange(first, first + rows)
    values = _lap(path).take(numbers, axis=0, mode="wrap")
    return Block(source=source, channels=CHANNELS, times=numbers * (SECOND // RATE), values=values)


def fleet(sources: list[str], model: Path | None = None) -> Pipeline:
    """A HaiZhe monitor for each source."""
    monitor = HAIZHE.monitors["vehicle"]
    monitor = replace(monitor, model=str(model or monitor.model))
    monitors = {source: replace(monitor, sources=(source,)) for source in sources}
    return replace(HAIZHE, monitors=monitors, alarms={})


def written(pipeline: Pipeline, folder: Path) -> Path:
    (path := folder / "pipeline.yaml").write_bytes(msgspec.json.encode(pipeline))
    return path


def keelwatch(*arguments: object) -> None:
    command = [sys.executable, "-m", "keelwatch", *map(str, arguments)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def cpu_seconds[T](work: Callable[[], T], repeats: int = 1) -> tuple[float, T]:
    """The least of so many runs, and the result."""
    times = []
    for _ in range(repeats):
        start, result = time.process_time(), work()
        times.append(time.process_time() - start)
    return min(times), result


def ask_peer(name: str, **arrays: np.ndarray) -> dict:
    """Calls a function of peers.py, in the peers' own environment."""
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        np.savez(file.name, **arrays)
        command = [BUILD / "peers/bin/python", "-P", Path(__file__).with_name("peers.py")]
        return json.loads(subprocess.check_output([*command, name, file.name]))
