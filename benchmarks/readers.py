"""Every file reader beside its library alone: CPU time and peak memory.

    python -m benchmarks.readers [NAME ...]

The logs are made up. Each library does the least that yields all of the numbers, streaming if it
can. Each reading of a large file has a process of its own.
"""

import multiprocessing
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from operator import attrgetter
from pathlib import Path

import numpy as np

from benchmarks import made_up_logs, made_up_traffic
from benchmarks.made_up_logs import CHANNELS
from keelwatch.sources.logs import Log

WRITERS = made_up_logs.WRITERS | made_up_traffic.WRITERS
SMALL = 200
REPEATS = 3


def arrow_csv(path: Path) -> int:
    from pyarrow import csv

    return sum(map(len, csv.open_csv(path, csv.ReadOptions(use_threads=False))))


def arrow_parquet(path: Path) -> int:
    from pyarrow.parquet import ParquetFile

    return sum(map(len, ParquetFile(path).iter_batches(use_threads=False)))


def numpy(path: Path) -> int:
    loaded = np.load(path)
    return len(loaded if path.suffix == ".npy" else [*loaded.values()][0])  # noqa: RUF015


def scipy(path: Path) -> int:
    from scipy.io import loadmat

    return loadmat(path)[CHANNELS[0]].size


def h5py(path: Path) -> int:
    from h5py import File

    with File(path) as file:
        vectors = list(file.values())
        starts = range(0, vectors[0].size, 8192)
        return sum([each[0, at : at + 8192] for each in vectors][-1].size for at in starts)


def soundfile(path: Path) -> int:
    from soundfile import blocks

    return sum(map(len, blocks(path, 4096)))


def nptdms(path: Path) -> int:
    from nptdms import TdmsFile

    with TdmsFile.open(path) as file:
        chunks = (chunk["rig"].channels() for chunk in file.data_chunks())
        return sum([each[:] for each in channels][-1].size for channels in chunks)


def pymavlink(path: Path) -> int:
    from pymavlink.DFReader import DFReader_binary

    messages, numbers = iter(DFReader_binary(str(path)).recv_msg, None), attrgetter(*CHANNELS)
    return sum(bool(numbers(each)) for each in messages if each.get_type() == "RIG")


def pymavlink_tlog(path: Path) -> int:
    from pymavlink.mavutil import mavlogfile

    return sum(1 for _ in iter(mavlogfile(str(path)).recv_msg, None))


def pynmeagps(path: Path) -> int:
    from pynmeagps import NMEAReader

    with path.open("rb") as file:
        return sum(bool(NMEAReader.parse(line.partition(b" ")[2])) for line in file)


def nmea2000(path: Path) -> int:
    from nmea2000.decoder import NMEA2000Decoder

    with path.open() as file:
        return sum(map(bool, map(NMEA2000Decoder().decode, file)))


def pyulog(path: Path) -> int:
    from pyulog import ULog

    return len(ULog(str(path)).data_list[0].data["timestamp"])


def rosbags(path: Path) -> int:
    from rosbags.highlevel import AnyReader

    with AnyReader([path]) as reader:
        numbers = attrgetter(*CHANNELS)
        messages = (reader.deserialize(data, each.msgtype) for each, _, data in reader.messages())
        return sum(bool(numbers(each)) for each in messages)


def keelwatch(path: Path) -> int:
    return sum(len(block.times) for block in Log(path, rate=50).blocks())


# Each file's library, and the rows of its large version. The largest has ten times as many.
CASES = {
    "log.csv": (arrow_csv, 300_000),
    "dated.csv": (arrow_csv, 300_000),
    "log.csv.gz": (arrow_csv, 300_000),
    "log.parquet": (arrow_parquet, 1_000_000),
    "log.npy": (numpy, 500_000),
    "log.npz": (numpy, 500_000),
    "log.mat": (scipy, 500_000),
    "v73.mat": (h5py, 300_000),
    "log.wav": (soundfile, 1_000_000),
    "log.tdms": (nptdms, 500_000),
    "log.BIN": (pymavlink, 200_000),
    "log.tlog": (pymavlink_tlog, 50_000),
    "log.nmea": (pynmeagps, 50_000),
    "log.candump": (nmea2000, 20_000),
    "log.ulg": (pyulog, 200_000),
    "log.bag": (rosbags, 50_000),
    "log.db3": (rosbags, 50_000),
    "log.mcap": (rosbags, 50_000),
}


def measure(reader, path: Path, small: Path, rows: int, times: int) -> tuple[float, float]:
    """The CPU seconds of one reading, once all is imported, and the process's peak megabytes."""
    reader(small)
    started = time.process_time()
    assert [reader(path) for _ in range(times)] == [rows] * times
    seconds = (time.process_time() - started) / times
    return seconds, peak_megabytes()


def peak_megabytes() -> float:
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def compare(name: str, folder: Path, pool: ProcessPoolExecutor) -> list[str]:
    library, rows = CASES[name]
    paths = {count: folder / f"{count}-{name}" for count in (SMALL, rows, 10 * rows)}
    for count, path in paths.items():
        WRITERS[name](path, count)

    def best(reader, count: int, repeats: int = REPEATS) -> tuple[float, float]:
        job = partial(
            measure, reader, paths[count], paths[SMALL], count, 20 if count == SMALL else 1
        )
        return min(pool.submit(job).result() for _ in range(repeats))

    small = [best(each, SMALL, 1)[0] * 1000 for each in (library, keelwatch)]
    (alone, _), (ours, memory) = best(library, rows), best(keelwatch, rows)
    return [
        f"`{name}`",
        library.__name__.partition("_")[0],
        f"{small[0]:.1f} / {small[1]:.1f} ms",
        f"{paths[rows].stat().st_size / 1e6:.0f} MB",
        f"{alone:.2f} / {ours:.2f} s",
        f"{ours / alone:.2f}",
        f"{memory:.0f} / {best(keelwatch, 10 * rows, 1)[1]:.0f} MB",
    ]


def main(names: list[str]) -> None:
    print(f"| File | Library | {SMALL} rows | Large | Its time | Ratio | Memory, and at 10x |")
    print("|---" * 7 + "|")
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        for name in names or CASES:
            with tempfile.TemporaryDirectory() as folder:
                print(f"| {' | '.join(compare(name, Path(folder), pool))} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
