"""Joins the blocks that are waiting from each source. The engine's cost is mostly by the block, so
a backlog, or a busy fleet, is worked off several times as fast."""

from collections.abc import Iterator
from typing import Final

from msgspec.structs import replace

from keelwatch.messages import Block, concatenated
from keelwatch.service.timeline import Placed
from keelwatch.storage.recording import Gap, Placement

MOST_VALUES: Final = 1 << 16


class Gathering:
    def __init__(self, horizon: int) -> None:
        """Joining puts one stream ahead of the others, by at most `horizon` nanoseconds."""
        self.full = False
        self.lost = False
        """Whether blocks went missing before any of these."""
        self._horizon, self._values = horizon, 0
        self._entries: list[Placement | Gap | list[Block]] = []
        self._open: dict[tuple[object, ...], list[Block]] = {}

    def add(self, placed: Placed) -> None:
        block = placed.block
        if placed.fresh:
            self._entries.append(Placement(block.source, block.run, placed.offset))
        if placed.lost:
            self._entries.append(Gap(block.source, placed.lost))
        self._values += block.values.size
        self.lost |= placed.lost > 0
        blocks = self._open.setdefault((block.source, block.run, block.channels, block.units), [])
        reach = abs(int(block.times[-1]) - int((blocks[0] if blocks else block).times[0]))
        self.full = self.lost or reach >= self._horizon or self._values >= MOST_VALUES
        if self.full:
            self._entries.append([block])
            return
        if not blocks:
            self._entries.append(blocks)
        blocks.append(block)

    def records(self, arrival: int) -> Iterator[Placement | Gap | Block]:
        for entry in self._entries:
            yield (
                replace(concatenated(entry), arrival=arrival) if isinstance(entry, list) else entry
            )
