"""Reading a recorded log as blocks."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow.csv

from keelwatch.config.pipeline import Pipeline
from keelwatch.errors import KeelwatchError
from keelwatch.messages import SECOND, Block


def read_log(path: Path | str, pipeline: Pipeline | None = None) -> Iterator[Block]:
    """A log's rows in time order, from time 0, with channels spelt as in the pipeline."""
    with Path(path).open("rb") as file:
        delimiter = ";" if b";" in file.readline() else ","
    table = pyarrow.csv.read_csv(path, parse_options=pyarrow.csv.ParseOptions(delimiter=delimiter))
    names = [name for name in table.column_names if name not in ("time", "datetime")]
    if pipeline:
        names = [name for name in pipeline.channels if name in names]
    if not names:
        raise KeelwatchError(f"{path}: no column is a channel of the pipeline")
    period = SECOND / (pipeline.rate if pipeline else 1)
    yield Block(
        source="log",
        channels=tuple(names),
        times=np.rint(np.arange(len(table)) * period).astype(np.int64),
        values=np.column_stack([table[name].to_numpy() for name in names]).astype(float),
    )
