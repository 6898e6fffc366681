"""Interleaved binary samples on a pipe, as from `arecord` or a data acquisition program."""

import os
import time
from pathlib import Path
from typing import Final

import numpy as np

from keelwatch.adapters.feed import Feed
from keelwatch.config.adapters import RawSource
from keelwatch.links.streams import readable
from keelwatch.messages import SECOND, Block, Floats
from keelwatch.sources.buses.sink import Sink
from keelwatch.sources.series import Fields
from keelwatch.transport.stamps import Stamper

PATIENCE: Final = SECOND
"""A pipe loses nothing, so rows that are less late than this leave no gap."""


class RawFeed(Feed):
    # Closing would kill the writer, and a new start could fall in the middle of a row.
    may_be_quiet = True

    def __init__(self, source: RawSource, sink: Sink) -> None:
        super().__init__(sink)
        path = source.address.place
        self._file = os.dup(0) if path == "-" else os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        self._named = path != "-" and Path(path).is_fifo()
        self._type, self._fields = source.type, Fields(source.channels)
        self._row = int(source.type[-2:]) // 8 * len(source.channels)
        # As in a WAV file, so that a model trained on recordings suits the live samples.
        self._full_scale = 2 ** (int(source.type[-2:]) - 1) if source.type.startswith("int") else 1
        self._stamper = Stamper(source.rate, PATIENCE)
        self._held = bytearray()

    def poll(self, timeout: float) -> None:
        if not readable(timeout, self._file):
            return
        if not (data := os.read(self._file, 1 << 20)):
            raise ConnectionError("the writer closed the pipe") if self._named else EOFError
        self._held += data
        self.sink.heard += 1
        self.sink.time = time.monotonic_ns()
        self.sink.full = len(self._held) >= 1 << 20

    def close(self) -> None:
        if len(self._held) % self._row:
            self.sink.skipped["torn row"] += 1
        os.close(self._file)

    def take(self) -> list[Block]:
        self.sink.full = False
        if not (rows := len(self._held) // self._row):
            return []
        data = self._held[: rows * self._row]
        del self._held[: len(data)]
        times = self._stamper.stamp(rows, self.sink.time)
        if times[-1] > self.sink.time + 5 * PATIENCE:
            self.sink.skipped["row that came faster than `rate` (kept)"] += rows
        return [
            self._fields.series(times, self._numbers(data).reshape(rows, -1) / self._full_scale)
        ]

    def _numbers(self, data: bytearray) -> Floats:
        if self._type != "int24":
            return np.frombuffer(data, np.dtype(self._type).newbyteorder("<")).astype(np.float64)
        parts = np.frombuffer(data, [("low", "<u2"), ("high", "i1")])
        whole: Floats = parts["high"] * 65536.0 + parts["low"]
        return whole
