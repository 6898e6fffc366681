"""From frames to blocks: each block once, in order, with every loss and refusal accounted for."""

import logging
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Final

import msgspec

from keelwatch.messages import SECOND, Block
from keelwatch.service.conditions import Conditions
from keelwatch.service.timeline import Placed, Timeline
from keelwatch.transport.frames import MAX_FRAME, MAX_TIME, Ack, Frame, decode_frame, unpack
from keelwatch.transport.protocol import SourceStatus
from keelwatch.transport.wire import BadFrame

MAX_SOURCES: Final = 64
MAX_RUNS: Final = 256
MAX_BLOCK_RATE: Final = 2000
"""Blocks a second from one live source, beyond which it is flooding."""
BAD_FRAMES_A_MINUTE: Final = 100
LOGGED_A_MINUTE: Final = 20
RIVALRY: Final = 3 * SECOND

log = logging.getLogger(__name__)


@dataclass(slots=True)
class _Source:
    run: str
    heard: int
    blocks: int = 0
    rows: int = 0
    duplicates: int = 0
    lost: int = 0
    metered: tuple[int, int] | None = None
    """A `seq`, and when that block was acquired."""


class Intake:
    """It has no socket: frames come in as bytes, and answers wait in `replies`."""

    def __init__(
        self, conditions: Conditions, cursors: dict[tuple[str, str], int] | None = None
    ) -> None:
        self.replies: list[tuple[bytes, Ack]] = []
        self.urged: int | None = None
        """Since when an adapter has been waiting for its acknowledgement."""
        self.bad_frames = 0
        self.last_bad_frame = ""
        self._conditions = conditions
        self._timeline = Timeline()
        self._sources: dict[str, _Source] = {}
        self.cursors = dict(cursors or {})
        """The next `seq` of each source and run. With it, a later start knows duplicates."""
        self._owed: dict[tuple[str, str], bytes] = {}
        self._asked: dict[str, tuple[bytes, int]] = {}
        self._refusals: deque[int] = deque(maxlen=BAD_FRAMES_A_MINUTE)

    def accept(self, peer: bytes, parts: Sequence[bytes], now: int) -> Placed | None:
        place = f"connection {peer.hex()[:16]}"
        try:
            if len(parts) != 1 or len(parts[0]) > MAX_FRAME:
                raise BadFrame(f"a block must be one frame of at most {MAX_FRAME} bytes")
            frame = decode_frame(parts[0])
            place = f"source {frame.source!r}, block {frame.seq}"
            placed = self._admit(peer, frame, unpack(frame), now)
            if frame.urgent and self.urged is None:
                self.urged = now
            return placed
        except BadFrame as error:
            self._refuse(f"{place}: {error}", now)
            self.replies.append((peer, Ack(error=str(error))))
            return None

    def own(self, frame: Frame, now: int) -> Placed:
        """A block of the service's own channels."""
        return self._timeline.place(msgspec.structs.replace(frame, sent=now), unpack(frame), now)

    def acknowledge(self) -> None:
        """Call once everything accepted so far is on disk."""
        for key, peer in self._owed.items():
            self.replies.append((peer, Ack(run=key[1], next=self.cursors[key])))
        self._owed, self.urged = {}, None

    def sources(self, now: int) -> Iterator[tuple[str, SourceStatus]]:
        for name, each in self._sources.items():
            status = SourceStatus(
                blocks=each.blocks,
                rows=each.rows,
                duplicates=each.duplicates,
                lost=each.lost,
                quiet_for=(now - each.heard) / SECOND,
            )
            yield name, status

    def _admit(self, peer: bytes, frame: Frame, block: Block, now: int) -> Placed | None:
        key = frame.source, frame.run
        expected = self.cursors.get(key, 0)
        oldest = frame.seq if frame.oldest is None else frame.oldest
        if frame.seq < expected:
            if frame.source in self._sources:
                self._sources[frame.source].duplicates += 1
            self._owe(peer, frame, expected)
            return None
        self._check_name(frame, now)
        if frame.seq > (wanted := max(expected, oldest)):
            self._ask_again(peer, frame, wanted)
            return None
        placed = self._timeline.place(frame, block, now)
        source = self._source(frame, now)
        source.blocks, source.rows = source.blocks + 1, source.rows + len(block.times)
        # Blocks that were acknowledged under a journal since lost are skipped, but were not lost.
        skipped = frame.seq - expected
        if lost := skipped if frame.dropped is None else min(skipped, frame.dropped):
            source.lost = min(source.lost + lost, MAX_TIME)  # It must still fit in a message.
            text = f"{frame.source} lost {lost} blocks of samples before block {frame.seq}"
            self._conditions.report("gap", text, now, of=frame.source)
            log.warning("%s", text)
        if placed.stepped:
            self._conditions.report("clock", f"{frame.source} set its clock", now, of=frame.source)
        self._meter(source, frame, int(block.times[-1]), now)
        self._owe(peer, frame, frame.seq + 1)
        return replace(placed, lost=lost) if lost else placed

    def _check_name(self, frame: Frame, now: int) -> None:
        source = self._sources.get(frame.source)
        if source is None and len(self._sources) >= MAX_SOURCES:
            raise BadFrame(f"there are {MAX_SOURCES} sources already, which is the limit")
        superseded = (
            source and source.run != frame.run and (frame.source, frame.run) in self.cursors
        )
        if source and superseded and now - source.heard < RIVALRY:
            raise BadFrame("a newer adapter has taken this name; give each source its own")

    def _source(self, frame: Frame, now: int) -> _Source:
        source = self._sources.setdefault(frame.source, _Source(frame.run, now))
        if source.run != frame.run and frame.sent is not None:
            text = f"the adapter {frame.source} started again; any samples that it held are lost"
            self._conditions.report("restart", text, now, of=frame.source)
        if source.run != frame.run:
            source.run, source.metered = frame.run, None
        source.heard = now
        return source

    def _meter(self, source: _Source, frame: Frame, last: int, now: int) -> None:
        """By when blocks were acquired, since a backlog arrives fast but is no flood."""
        if frame.sent is None:
            return
        acquired = min(last, frame.sent)
        seq, since = source.metered = source.metered or (frame.seq, acquired)
        if frame.seq - seq >= MAX_BLOCK_RATE:
            source.metered = None
            if acquired - since < SECOND:
                text = f"{frame.source} sends more than {MAX_BLOCK_RATE} blocks a second"
                self._conditions.report("flood", text, now, of=frame.source)

    def _owe(self, peer: bytes, frame: Frame, following: int) -> None:
        key = frame.source, frame.run
        self.cursors.pop(key, None)  # So that the runs stay in the order last heard.
        self.cursors[key], self._owed[key] = following, peer
        if len(self.cursors) > MAX_RUNS:
            current = {(name, source.run) for name, source in self._sources.items()}
            stale = next(each for each in self.cursors if each not in current)
            del self.cursors[stale]
            self._owed.pop(stale, None)

    def _ask_again(self, peer: bytes, frame: Frame, wanted: int) -> None:
        """Once only, though every frame that is already on its way is out of turn as well."""
        if self._asked.get(frame.source) != (peer, wanted):
            if len(self._asked) >= MAX_SOURCES:
                self._asked.clear()
            self._asked[frame.source] = peer, wanted
            self.replies.append((peer, Ack(run=frame.run, resend=wanted)))

    def _refuse(self, text: str, now: int) -> None:
        self.bad_frames += 1
        self.last_bad_frame = text
        self._refusals.append(now)
        if not self._refused_in_a_minute(LOGGED_A_MINUTE + 1, now):
            log.warning("bad frame %d, from %s", self.bad_frames, text)
        elif self._refused_in_a_minute(BAD_FRAMES_A_MINUTE, now):
            self._conditions.report("bad_frames", f"frames keep being refused, from {text}", now)

    def _refused_in_a_minute(self, count: int, now: int) -> bool:
        return len(self._refusals) >= count and now - self._refusals[-count] < 60 * SECOND
