"""Plays the black box back."""

import logging
from collections.abc import Callable, Iterable, Iterator
from itertools import zip_longest
from pathlib import Path

import msgspec
from msgspec.structs import replace

from keelwatch.config.model import ModelSpec
from keelwatch.config.pipeline import Pipeline
from keelwatch.engine.engine import Engine
from keelwatch.engine.tap import Tap
from keelwatch.errors import KeelwatchError
from keelwatch.messages import Alarm, Block, Event, Verdict, nanoseconds
from keelwatch.stages.lifecycle import Moment
from keelwatch.storage.recording import Gap, Header, Health, Placement, Record, Segment, segments

type Item = Header | Record | Moment | Event

log = logging.getLogger(__name__)


def replay_recording(
    path: Path, tap: Tap | None = None, segment: Callable[[Header], object] = lambda _: None
) -> Iterator[Event]:
    """The events that the service gave, from its own pipeline, state and scores at the time."""
    for item in play(path, tap):
        if isinstance(item, Verdict | Alarm):
            yield item
        elif isinstance(item, Header):
            segment(item)


def recorded_blocks(path: Path) -> Iterator[Block]:
    """The samples alone, as a log's: for another model or pipeline to judge afresh."""
    items = (item for segment, header in _open(path) for item in (header, *_records(segment)))
    return (item for item in as_log(items) if isinstance(item, Block))


def play(path: Path, tap: Tap | None = None) -> Iterator[Item]:
    """Each segment's header and records, with the events that each record brought about.

    Before each alarm comes its moment, which places it among the samples.
    """
    opened = _open(path)
    for (segment, header), following in zip_longest(opened, (each for _, each in opened[1:])):
        yield header
        engine = _restore(segment, header)
        if tap:
            engine.listen(tap)
        # A service killed between the recording and the journal never published what came after.
        last = following.seq if following and following.epoch == header.epoch else None
        for record in _records(segment):
            yield record
            for output in (
                () if isinstance(record, Health | Placement | Gap) else engine.feed(record)
            ):
                if isinstance(output, Verdict):
                    yield output
                elif isinstance(output, Alarm) and (last is None or output.seq <= last):
                    time = (engine.state.clock.first or 0) + nanoseconds(output.elapsed)
                    yield Moment(time, output.elapsed, output.utc)
                    yield replace(output, epoch=header.epoch)


def as_log(items: Iterable[Item]) -> Iterator[Item]:
    """With blocks timed from 0, and each start of the service, on its new clock, after the last."""
    run, shift, latest = "", None, -1
    for item in items:
        if isinstance(item, Header) and item.run != run:
            run, shift = item.run, None
        if isinstance(item, Moment):
            item = replace(item, time=latest if shift is None else min(item.time + shift, latest))
        if not isinstance(item, Block):
            yield item
            continue
        shift = latest + 1 - int(item.times.min()) if shift is None else shift
        latest = max(latest, int(item.times.max()) + shift)
        utc = None if item.utc is None else item.utc - shift
        yield replace(
            item, times=item.times + shift, utc=utc, run=f"{run}/{item.run}", arrival=None
        )


def around(path: Path, epoch: str, seq: int) -> list[Path]:
    """The segment in which an alarm went out, and the one on each side if they adjoin it."""
    opened = _open(path)
    before = [i for i, (_, each) in enumerate(opened) if each.epoch == epoch and each.seq < seq]
    if not before:
        raise KeelwatchError(f"alarm {seq} is not in the black box")
    own, header = opened[before[-1]]
    return [
        segment.path
        for segment, each in opened
        if abs(int(segment.path.stem) - int(own.path.stem)) <= 1 and each.run == header.run
    ]


def _open(path: Path) -> list[tuple[Segment, Header]]:
    found = [(segment, segment.header()) for segment in map(Segment, segments(path))]
    readable = [(segment, header) for segment, header in found if header]
    if not readable:
        raise KeelwatchError(f"{path}: not a Keelwatch recording, or cut off at its very start")
    for segment, header in found:
        if header is None:
            log.warning("%s: skipped, since its header is torn or damaged", segment.path)
    return readable


def _records(segment: Segment) -> Iterator[Record]:
    yield from segment.records()
    if segment.unread:
        log.warning("%s: its last %d bytes are torn or damaged", segment.path, segment.unread)


def _restore(segment: Segment, header: Header) -> Engine:
    try:
        pipeline = msgspec.convert(header.pipeline, Pipeline)
        models = msgspec.convert(header.models, dict[str, ModelSpec])
        return Engine.restore(pipeline, models, header.snapshot)
    except (msgspec.MsgspecError, KeelwatchError) as error:
        raise KeelwatchError(f"{segment.path}: this Keelwatch cannot replay it: {error}") from None
