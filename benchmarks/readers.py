"""The CSV reader beside Arrow's streaming reader alone: CPU time and peak memory.

    python benchmarks/readers.py [MEGABYTES]

The logs are made up, with a time and 16 channels. Each measurement has a process of its own.
"""

import multiprocessing
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from keelwatch.sources.logs import read_log

BYTES_A_ROW = 120
REPEATS = 3


def write_log(path: Path, rows: int, *, dated: bool) -> None:
    values = np.random.default_rng(0).normal(0, 20, (16, min(rows, 100_000))).round(3)
    with path.open("wb") as file:
        for start in range(0, rows, values.shape[1]):
            millis = 1_700_000_000_000 + 50 * np.arange(start, start + values.shape[1])
            stamps = pa.array(millis, pa.timestamp("ms")) if dated else millis / 1000
            table = pa.table({"time": stamps} | {f"c{n}": each for n, each in enumerate(values)})
            csv.write_csv(table, file, csv.WriteOptions(include_header=start == 0))


def arrow_alone(path: Path) -> int:
    return sum(map(len, csv.open_csv(path, csv.ReadOptions(use_threads=False))))


def keelwatch(path: Path) -> int:
    return sum(len(block.times) for block in read_log(path))


def measure(reader, path: Path, times: int) -> tuple[float, float, int]:
    """The CPU seconds of one reading, the process's peak megabytes, and the rows read."""
    started = time.process_time()
    rows = [reader(path) for _ in range(times)]
    seconds = (time.process_time() - started) / times
    peak = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    return seconds, int(peak) / 1024, rows[0]


def main(megabytes: int = 100) -> None:
    rows = megabytes * 10**6 // BYTES_A_ROW
    cases = [(200, False), (rows, False), (rows, True), (10 * rows, False)]
    print("| Log | Arrow | Keelwatch | Ratio | Arrow's memory | Keelwatch's |\n" + "|---" * 6 + "|")
    spawn = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool,
    ):
        path = Path(folder, "log.csv")
        for count, dated in cases:
            write_log(path, count, dated=dated)
            times = 200 if count == 200 else 1
            alone, ours = (
                min(pool.submit(measure, reader, path, times).result() for _ in range(REPEATS))
                for reader in (arrow_alone, keelwatch)
            )
            assert alone[2] == ours[2]
            name = f"{path.stat().st_size / 1e6:.4g} MB, {'ISO dates' if dated else 'seconds'}"
            print(
                f"| {name} | {alone[0]:.3g} s | {ours[0]:.3g} s | {ours[0] / alone[0]:.2f} "
                f"| {alone[1]:.0f} MB | {ours[1]:.0f} MB |",
                flush=True,
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
