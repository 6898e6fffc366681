"""Replay of a 1 GB CSV beside pyarrow, and growth with ten times the channels, monitors or rows."""

import multiprocessing
import tempfile
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow.csv
from msgspec.structs import replace

from benchmarks.diagnosis.common import header, row
from benchmarks.readers import arrow_csv, peak_megabytes
from benchmarks.speed.common import CHANNELS, HAIZHE, RATE, cpu_seconds, dives, fleet, repeated
from keelwatch import Block
from keelwatch.config.pipeline import Pipeline
from keelwatch.engine.replay import replay
from keelwatch.inference.backends import open_scorers
from keelwatch.sources.logs import read_log
from keelwatch.stages.conditioner import Conditioner
from keelwatch.stages.plan import Plan

PIECE, HOUR = 100_000, 3600 * RATE


class Timed:
    """A scorer that counts its own CPU time."""

    def __init__(self, scorer) -> None:
        self.spec, self._scorer, self.seconds = scorer.spec, scorer, 0.0

    def __call__(self, values, trusted):
        start, scores = time.process_time(), self._scorer(values, trusted)
        self.seconds += time.process_time() - start
        return scores


def write(path: Path, size: float) -> int:
    rows, dive = 0, dives()[50]
    with path.open("wb") as file:
        while file.tell() < size:
            block = repeated(dive, PIECE, rows)
            columns = np.arange(rows, rows + PIECE) / RATE, *block.values.T
            options = pyarrow.csv.WriteOptions(include_header=not rows)
            pyarrow.csv.write_csv(pyarrow.table(columns, ["time", *CHANNELS]), file, options)
            rows += PIECE
    return rows


def reading(path: Path) -> int:
    return sum(len(block.times) for block in read_log(path, HAIZHE))


def windowing(path: Path) -> int:
    conditioner = Conditioner(Plan(HAIZHE, "vehicle", open_scorers(HAIZHE)["vehicle"].spec))
    windows = 0
    for block in read_log(path, HAIZHE):
        conditioner.add(block)
        windows += sum(len(conditioner.model_input(*each)[0]) for each in conditioner.advance())
    return windows


def replaying(path: Path) -> float:
    """The seconds that went on inference."""
    scorer = Timed(open_scorers(HAIZHE)["vehicle"])
    assert sum(1 for _ in replay(HAIZHE, {"vehicle": scorer}, read_log(path, HAIZHE)))
    return scorer.seconds


def grown(channels: int, monitors: int, hours: int, model: bool) -> int:
    """Each is a multiple of one HaiZhe vehicle for an hour."""
    pipeline, dive = fleet([f"auv{number}" for number in range(monitors)]), dives()[50]
    names = CHANNELS + tuple(f"{name}_{n}" for n in range(1, channels) for name in CHANNELS)
    if not model:
        declared = dict(zip(names, [*HAIZHE.channels.values()] * channels, strict=True))
        bare = {name: replace(each, model=None) for name, each in pipeline.monitors.items()}
        pipeline = replace(pipeline, channels=declared, monitors=bare)
    starts = range(0, hours * HOUR, HOUR // 20)
    blocks = (repeated(dive, HOUR // 20, at, name) for at in starts for name in pipeline.monitors)
    wide = (replace(each, channels=names, values=np.tile(each.values, channels)) for each in blocks)
    return _count(pipeline, wide)


def _count(pipeline: Pipeline, blocks: Iterable[Block]) -> int:
    return sum(1 for _ in replay(pipeline, open_scorers(pipeline), blocks))


def _measured[T](work: Callable[..., T], *arguments: object) -> tuple[float, float, T]:
    before = peak_megabytes()
    seconds, result = cpu_seconds(lambda: work(*arguments))
    return seconds, peak_megabytes() - before, result


def apart[T](work: Callable[..., T], *arguments: object) -> tuple[float, float, T]:
    """In a new process: the CPU seconds, the megabytes that it added, and the result."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measured, work, *arguments).result()


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        rows = write(path := Path(folder, "archive.csv"), 1e9)
        print(f"\n{rows:,} rows, which is {rows / HOUR:.0f} hours")
        header("Work", "Seconds", "Times pyarrow's", "Memory added, MB")
        baseline = None
        for work in (arrow_csv, reading, windowing, replaying):
            seconds, memory, result = apart(work, path)
            baseline = baseline or seconds
            assert work not in (arrow_csv, reading) or result == rows
            row(work.__name__, f"{seconds:.1f}", f"{seconds / baseline:.1f}", f"{memory:.0f}")
        row("of which inference", f"{result:.1f}", f"{result / baseline:.1f}", "")
    header("Channels", "Monitors", "Hours", "Model", "Seconds", "Memory added, MB")
    for case in (
        (1, 1, 1, True),
        (1, 10, 1, True),
        (1, 1, 10, True),
        (1, 1, 1, False),
        (10, 1, 1, False),
    ):
        seconds, memory, _ = apart(grown, *case)
        model = "Default" if case[3] else "None"
        row(16 * case[0], *case[1:3], model, f"{seconds:.2f}", f"{memory:.0f}")


if __name__ == "__main__":
    main()
