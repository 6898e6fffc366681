"""Samples out of the black box, as a CSV file that `train` reads."""

import math
import tempfile
from collections.abc import Iterable
from itertools import combinations
from pathlib import Path
from typing import Final

import numpy as np
import pyarrow
import pyarrow.csv
from msgspec.structs import replace

from keelwatch.errors import KeelwatchError
from keelwatch.messages import SECOND, Alarm, Block
from keelwatch.service.playback import as_log, play
from keelwatch.stages.lifecycle import Moment

MAX_CELLS: Final = 100_000_000


def episode(recording: Path, seq: int) -> tuple[float, float]:
    """When an alarm's episode began and ended, in seconds of the recording's samples."""
    now, began, wanted = 0.0, dict[str, float](), None
    for item in as_log(play(recording)):
        if isinstance(item, Moment):
            now = item.time / SECOND
        elif isinstance(item, Alarm):
            start = began.setdefault(item.id, now)
            wanted = item.id if item.seq == seq else wanted
            if not item.active:
                if item.id == wanted:
                    return start, now
                del began[item.id]
    if wanted is None:
        raise KeelwatchError(f"{recording}: alarm {seq} is not in this recording")
    return began[wanted], math.inf


def select(blocks: Iterable[Block], start: float, end: float, source: str | None) -> list[Block]:
    chosen, cells = [], 0
    for block in blocks:
        rows = (block.times / SECOND >= start) & (block.times / SECOND <= end)
        if rows.any() and source in (None, block.source):
            chosen.append(replace(block, times=block.times[rows], values=block.values[rows]))
            _check_size(cells := cells + chosen[-1].values.size)
    if not chosen:
        raise KeelwatchError("the recording has no samples of that source in that time")
    return chosen


def write_csv(blocks: list[Block], output: Path) -> tuple[int, float]:
    """A row for each time at which any source has a sample. Gives the rows and their seconds."""
    _check_unambiguous(blocks)
    channels = list(dict.fromkeys(name for block in blocks for name in block.channels))
    times = np.unique(np.concatenate([block.times for block in blocks]))
    _check_size(len(times) * len(channels))
    table = np.full((len(channels), len(times)), np.nan)
    column = {name: index for index, name in enumerate(channels)}
    for block in blocks:
        cells = np.ix_([column[name] for name in block.channels], times.searchsorted(block.times))
        table[cells] = block.values.T
    seconds = (times - times[0]) / SECOND
    arrays = [pyarrow.array(values, mask=np.isnan(values)) for values in (seconds, *table)]
    names = ["time", *map(as_text, channels)]
    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=output.parent) as scratch:
        pyarrow.csv.write_csv(pyarrow.table(arrays, names=names), Path(scratch) / "export")
        (Path(scratch) / "export").rename(output)
    return len(times), float(seconds[-1])


def as_text(cell: str) -> str:
    """A spreadsheet would run a cell that begins like a formula."""
    return f"'{cell}" if cell.lstrip(" \n").startswith(tuple("=+-@\t\r")) else cell


def _check_size(cells: int) -> None:
    if cells > MAX_CELLS:
        raise KeelwatchError(
            f"that is more than {MAX_CELLS:,} values; choose --alarm, --source, --start or --end"
        )


def _check_unambiguous(blocks: list[Block]) -> None:
    spans: dict[tuple[str, tuple[str, ...]], tuple[int, int]] = {}
    for block in blocks:
        first, _ = spans.get((block.source, block.channels), (int(block.times[0]), 0))
        spans[block.source, block.channels] = first, int(block.times[-1])
    for ((one, ours), a), ((other, theirs), b) in combinations(spans.items(), 2):
        if one != other and a[0] <= b[1] and b[0] <= a[1] and (both := set(ours) & set(theirs)):
            raise KeelwatchError(f"`{one}` and `{other}` both send `{min(both)}`; choose --source")
