"""Simulated dives as a labelled folder of CSV logs, ready for training."""

import tempfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from keelwatch.errors import KeelwatchError
from keelwatch.messages import SECOND, Block
from keelwatch.simulation.dive import simulate
from keelwatch.simulation.faults import FAULT_KINDS, Fault
from keelwatch.simulation.sensors import CHANNELS, SENSORS

LABELS = ("normal", *FAULT_KINDS)
FAULTY_LENGTH = 0.2
"""The length of a faulty dive beside a healthy one: real logs are mostly healthy too."""


def write_dataset(
    folder: Path, labels: Sequence[str], dives: int, seconds: float, seed: int
) -> None:
    """Write `dives` logs for each label. The folder appears whole or not at all."""
    if strangers := [label for label in labels if label not in LABELS]:
        raise KeelwatchError(f"no label `{strangers[0]}`; use {', '.join(LABELS)}")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise KeelwatchError(f"{folder}: already exists; give a new or empty folder")
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{folder.name}-", dir=folder.parent) as scratch:
        draft = Path(scratch, "draft")
        for label in labels:
            (draft / label).mkdir(parents=True)
            for number in range(1, dives + 1):
                path = draft / label / f"simulated-{number:03}.csv"
                write_log(path, _dive(label, number, seconds, seed))
        draft.rename(folder)


def write_log(path: Path, blocks: Iterable[Block]) -> None:
    formats = ["%.2f", *(f"%.{sensor.decimals}f" for sensor in SENSORS.values())]
    with path.open("w") as file:
        print("time", *CHANNELS, sep=",", file=file)
        for block in blocks:
            np.savetxt(file, np.column_stack([block.times / SECOND, block.values]), formats, ",")


def _dive(label: str, number: int, seconds: float, seed: int) -> Iterator[Block]:
    """Each dive has a mission, a battery charge and a severity of its own."""
    random = np.random.default_rng([seed, zlib.crc32(label.encode()), number])
    faults = [Fault(kind, severity=random.uniform(0.4, 1)) for kind in FAULT_KINDS if kind == label]
    length = seconds * FAULTY_LENGTH if faults else seconds
    # Leave a reserve, and about 5% more for each hour.
    charge = random.uniform(min(0.25 + 0.05 * length / 3600, 1.0), 1.0)
    return simulate(length, int(random.integers(1 << 62)), faults, charge=charge)
