"""Autopilots' logs of fixed-size records, decoded a piece of the file and a kind at a time."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, Final

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from keelwatch.messages import Bools, Floats, Ints
from keelwatch.sources.series import LATENESS
from keelwatch.sources.table import Times

PIECE_BYTES: Final = 1 << 20
_NEIGHBOURS = 64


def records_at(data: bytes, offsets: Ints, layout: np.dtype[Any] | str) -> NDArray[Any]:
    """The records that begin at these offsets."""
    layout = np.dtype(layout)
    windows = sliding_window_view(np.frombuffer(data, np.uint8), layout.itemsize)
    return windows[offsets].view(layout)[:, 0]


def numbers(records: NDArray[Any], names: Sequence[str]) -> Floats:
    """These fields of the records, as rows by fields."""
    columns = np.empty((len(names), len(records)))
    with np.errstate(invalid="ignore"):  # A signalling NaN is missing like any other.
        for column, name in zip(columns, names, strict=True):
            column[:] = records[name]
    return columns.T


def groups(keys: NDArray[Any]) -> Iterator[tuple[Any, Ints]]:
    """Each distinct key, and the places at which it stands."""
    order = np.argsort(keys, kind="stable")
    edges = np.flatnonzero(keys[order][1:] != keys[order][:-1]) + 1
    for places in np.split(order, edges) if len(keys) else ():
        yield keys[places[0]].item(), places


class BootClock:
    """Times for records in file order, some of whose stamps are zero, stale or damaged.

    A stamp that is far from its neighbours' gives way to the time at which its record was written.
    """

    def __init__(self, skipped: Counter[str]) -> None:
        self._skipped = skipped
        self._latest: int | None = None
        self._shift = self._newest = 0

    def times(self, microseconds: Ints) -> Times | None:
        """None until some record has had a stamp."""
        stamps = np.where(microseconds < 1 << 52, microseconds, 0).astype(np.int64) * 1000
        good = stamps > 0
        if good.any():
            good[good] = _in_step(stamps[good])
        if self._latest is None and not good.any():
            return None
        before = int(stamps[good][0]) if self._latest is None else self._latest
        latest = np.maximum.accumulate(np.where(good, np.arange(1, len(good) + 1), 0))
        stamps = np.concatenate(([before], stamps))[latest]
        steps = np.diff(stamps, prepend=before)
        resets = np.where(steps < -LATENESS, -steps, 0)
        self._skipped += Counter({"step back of the clock": int(np.count_nonzero(resets))})
        shifts = self._shift + np.cumsum(resets)
        self._latest, self._shift = int(stamps[-1]), int(shifts[-1])
        # Sensors' stamps lag by different amounts, and only the newest keeps the others in order.
        newest = np.maximum.accumulate(np.maximum(stamps + shifts, self._newest))
        self._newest = int(newest[-1])
        times: Times = np.where(good, stamps + shifts, newest)
        return times


def _in_step(stamps: Times) -> Bools:
    """Whether each stamp lies between what is usual in the runs before and after its own."""
    runs = np.pad(stamps, (0, -len(stamps) % _NEIGHBOURS), "symmetric").reshape(-1, _NEIGHBOURS)
    low, usual, high = np.sort(runs)[:, [_NEIGHBOURS // 4, _NEIGHBOURS // 2, -_NEIGHBOURS // 4]].T
    # The first and the last run have one neighbour, so their own spread stands for the other.
    reach = 4 * np.minimum(high - usual, usual - low)
    around = np.concatenate((usual[:1] - reach[:1], usual, usual[-1:] + reach[-1:]))
    near = sliding_window_view(around, 3)
    early = runs < near.min(axis=1, keepdims=True) - LATENESS // 2
    late = runs > near.max(axis=1, keepdims=True) + LATENESS // 2
    in_step: Bools = ~(early | late).ravel()[: len(stamps)]
    return in_step
