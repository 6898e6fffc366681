"""What the service and the commands cost, through the command line as a user runs them."""

import statistics
import tempfile
import time
from pathlib import Path

import msgspec
import numpy as np

from benchmarks.diagnosis.common import header, row
from benchmarks.recordings import data
from benchmarks.service import rig
from benchmarks.service.latency import cost
from benchmarks.speed.common import dives, keelwatch, written
from keelwatch import Block, Client
from keelwatch.config.pipeline import Pipeline
from keelwatch.messages import SECOND

RATE, AXES = 25_600, tuple(f"axis{number}" for number in range(6))


def seconds(*command: object, repeats: int = 5) -> str:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        keelwatch(*command)
        times.append(time.perf_counter() - start)
    return f"{statistics.median(times):.2f} s"


def resident(folder: Path) -> None:
    start = time.perf_counter()
    with rig.Process("haizhe", folder / "idle") as service:
        service.ready()
        row("The service is ready", f"{time.perf_counter() - start:.2f} s")
        before = sum(service.popen.cpu_times()[:2])
        time.sleep(25)
        row("Idle", f"{(sum(service.popen.cpu_times()[:2]) - before) / 25:.2%} of a core")
        row("Its memory", f"{service.popen.memory_info().rss / 1e6:.0f} MB")
        assert Client(folder / "idle").snapshot().devices


def shaking(rows: int, seed: int, knock: float = 0) -> np.ndarray:
    """Made-up vibration: noise, a shaft's tone, and perhaps a knock at each turn."""
    turns = np.arange(rows)[:, None] * 30 / RATE
    noise = np.random.default_rng(seed).normal(0, 1, (rows, len(AXES)))
    return np.float32(noise + np.sin(2 * np.pi * turns) + knock * (turns % 1 < 0.01))


def vibration(folder: Path) -> None:
    """With the window and the hop that `init` would choose, in blocks of 0.1 s."""
    monitor = {"model": str(folder / "model"), "window": 0.16, "hop": 0.08}
    channels = {name: {"kind": "vibration"} for name in AXES}
    pipeline = {"rate": RATE, "channels": channels, "monitors": {"purifier": monitor}}
    path = written(msgspec.convert(pipeline, Pipeline), folder)
    for seed, (label, knock) in enumerate([("normal", 0), ("knock", 3)] * 3):
        (folder / "logs" / label).mkdir(parents=True, exist_ok=True)
        columns = dict(zip(AXES, shaking(4 * RATE, seed, knock).T, strict=True))
        np.savez(folder / "logs" / label / f"{seed}.npz", **columns)
    keelwatch("train", path, folder / "logs", "-o", folder / "model")
    values, times = shaking(30 * RATE, 9), np.arange(30 * RATE) * SECOND // RATE
    parts = zip(np.split(times, 300), np.split(values, 300), strict=True)
    blocks = [Block(source="log", channels=AXES, times=t, values=v) for t, v in parts]
    share, memory = cost(path, folder / "state", blocks)
    row("Six channels at 25.6 kHz", f"{share:.1%} of a core, {memory:.0f} MB")


def main() -> None:
    header("What", "Takes")
    with tempfile.TemporaryDirectory() as scratch:
        folder, haizhe = Path(scratch), data("haizhe")
        resident(folder)
        vibration(folder)
        row("`--help`", seconds("--help"))
        row("`inspect` of a dive", seconds("inspect", dives()[0]))
        row("`replay` of a dive", seconds("replay", "haizhe", dives()[0]))
        row("`replay` of 120 dives", seconds("replay", "haizhe", *dives()))
        row("`init` on them", seconds("init", haizhe, "-o", folder / "init.yaml", "--force"))
        row("`train` on them", seconds("train", "haizhe", haizhe, "-o", folder / "m", repeats=1))
        for jobs in (1, 2):
            command = "evaluate", "haizhe", haizhe, "--folds", 5, "--jobs", jobs
            row(f"`evaluate --folds 5 --jobs {jobs}`", seconds(*command, repeats=1))


if __name__ == "__main__":
    main()
