"""Putting a message log's series into time order, in bounded memory."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
from msgspec.structs import replace

from keelwatch.messages import Block, Ints, concatenated
from keelwatch.sources.series import LATENESS

_MOST_HELD = 1 << 22  # Values. So fast a log is written in order.


def from_zero(batches: Iterable[list[Block]]) -> Iterator[list[Block]]:
    """Ordered batches, with times that count from their first message."""
    origin = None
    for batch in filter(None, batches):
        if origin is None:
            origin = min(int(series.times[0]) for series in batch)
        yield [
            replace(each, times=each.times - origin, utc=_shifted(each.utc, origin))
            for each in batch
        ]


def in_slices(batch: list[Block], rows: int) -> Iterator[list[Block]]:
    """An ordered batch as shorter ones of about this many messages."""
    times = np.concatenate([series.times for series in batch])
    for edge in np.sort(times)[rows::rows].tolist() if len(times) > rows else ():
        early, batch = _split(batch, edge)
        if early:
            yield early
    yield batch


def in_order(batches: Iterable[list[Block]], skipped: Counter[str]) -> Iterator[list[Block]]:
    """Batches of sorted series, with all of each batch before all of the next."""
    held: list[Block] = []
    done = -(1 << 62)
    for batch in batches:
        late, fresh = _split([_sorted(series) for series in batch], done)
        if late:
            skipped["message far out of order"] += sum(len(series.times) for series in late)
        if not fresh:
            continue
        edge = max(int(series.times[-1]) for series in fresh) - LATENESS
        if sum(series.values.size for series in held) > _MOST_HELD:
            edge = max(edge, min(int(series.times[0]) for series in fresh))
        done = max(done, edge)
        ready, held = _split(held + fresh, done)
        if ready:
            yield _joined(ready)
    if held:
        yield _joined(held)


def _split(batch: list[Block], time: int) -> tuple[list[Block], list[Block]]:
    """What is before this time, and the rest."""
    cuts = [(series, int(series.times.searchsorted(time))) for series in batch]
    return (
        [_rows(series, slice(cut)) for series, cut in cuts if cut],
        [_rows(series, slice(cut, None)) for series, cut in cuts if cut < len(series.times)],
    )


def _joined(batch: list[Block]) -> list[Block]:
    """One series for each kind of message."""
    kinds: dict[object, list[Block]] = {}
    for series in batch:
        kinds.setdefault((series.channels, series.units), []).append(series)
    return [_sorted(concatenated(parts)) for parts in kinds.values()]


def _sorted(series: Block) -> Block:
    if (series.times[1:] >= series.times[:-1]).all():
        return series
    return _rows(series, np.argsort(series.times, kind="stable"))


def _rows(series: Block, rows: slice | Ints) -> Block:
    return replace(series, times=series.times[rows], values=series.values[rows])


def _shifted(utc: int | None, origin: int) -> int | None:
    return None if utc is None else utc + origin
