"""What the protocols that come as lines of text share: cutting, and a time for each line."""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import ClassVar, Final

from keelwatch.messages import SECOND, Block
from keelwatch.sources.buses.clocks import Latency, Steady
from keelwatch.sources.buses.line_stamps import stamp_in
from keelwatch.sources.buses.sink import Sink
from keelwatch.sources.packed import open_unpacked
from keelwatch.sources.series import MessageLog, Wanted

MAX_LINE: Final = 8192
_HEAD: Final = 4000  # Lines from which a log's clock is chosen.
_MOST_BETWEEN_TICKS: Final = 1 << 16


class Cutter:
    """Whole lines, out of bytes that come in any pieces."""

    def __init__(self, skipped: Counter[str]) -> None:
        self._skipped, self._rest = skipped, ""

    def lines(self, data: bytes) -> list[str]:
        *lines, self._rest = (self._rest + data.decode("latin-1")).replace("\r", "\n").split("\n")
        if len(self._rest) > MAX_LINE:
            self._skipped["overlong line"] += 1
            self._rest = ""
        return [line for line in lines if 0 < len(line) <= MAX_LINE]


class LineDecoder[Frame](ABC):
    def __init__(self, sink: Sink) -> None:
        self.sink = sink
        self._cutter, self._latency = Cutter(sink.skipped), Latency()

    @abstractmethod
    def parse(self, line: str) -> tuple[str, Frame] | None:
        """The text in which a stamp may be, and the frame. It counts a line that has none."""

    @abstractmethod
    def decode(self, frame: Frame) -> None:
        """Put whatever the frame holds or completes into the sink."""

    def feed(self, data: bytes, now: int) -> None:
        for text, frame in filter(None, map(self.parse, self._cutter.lines(data))):
            self.receive(frame, now, stamp_in(text))

    def receive(self, frame: Frame, now: int, stamp: int | None = None) -> None:
        """A live frame. A gateway's stamp undoes the bunching of its network, if it is fine."""
        if stamp is not None and stamp % SECOND:
            self._latency.update(now, stamp)
        self.sink.time = now - (self._latency.delay if stamp is not None else 0)
        self.decode(frame)

    # For logs with no stamps.

    def told_time(self, frame: Frame) -> tuple[str, int] | None:
        """The name of the message, and the time that it tells, if it tells one."""
        return None

    @abstractmethod
    def beat(self, frame: Frame) -> tuple[str, float | None] | None:
        """The name of a message that comes regularly, and its rate if the protocol sets one."""


type Line[Frame] = tuple[str, Frame]
type Ticks[Frame] = Callable[[Line[Frame]], int | None]


class LineLog[Frame](MessageLog):
    """Timed by its stamps; or else by a clock that it carries; or else by counting messages."""

    decoder: ClassVar[type[LineDecoder[Frame]]]

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path

    def read(self, wanted: Wanted) -> Iterator[list[Block]]:
        sink, steady = Sink(self.skipped, wanted), Steady(self.skipped)
        decoder = self.decoder(sink)
        lines = filter(None, map(decoder.parse, self._lines()))
        head = list(islice(lines, _HEAD))
        ticks, fine = self._choose_clock(decoder, head)
        timed = (_stamped if fine else _spread)(chain(head, lines), ticks, steady)
        for sink.time, frame in timed:
            decoder.decode(frame)
            if sink.full:
                sink.utc = steady.utc
                yield sink.take()
        sink.utc = steady.utc
        yield sink.take()

    def _lines(self) -> Iterator[str]:
        cutter = Cutter(self.skipped)
        with open_unpacked(self._path, self.skipped) as file:
            while data := file.read(1 << 16):
                yield from cutter.lines(data.removeprefix(b"\xef\xbb\xbf"))
        yield from cutter.lines(b"\n")

    def _choose_clock(
        self, decoder: LineDecoder[Frame], head: Sequence[Line[Frame]]
    ) -> tuple[Ticks[Frame], bool]:
        """What gives some lines a time, and whether that is finer than whole seconds."""
        stamps = [stamp for text, _ in head if (stamp := stamp_in(text)) is not None]
        if len(stamps) > len(head) / 2 and (len(set(stamps)) > 1 or len(head) == 1):
            return lambda line: stamp_in(line[0]), any(stamp % SECOND for stamp in stamps)
        if clock := _best_clock(filter(None, (decoder.told_time(frame) for _, frame in head))):
            self.time = f"the clock in {clock}"

            def told(line: Line[Frame]) -> int | None:
                found = decoder.told_time(line[1])
                return found[1] if found and found[0] == clock else None

            return told, False
        return self._counting(decoder, head), False

    def _counting(self, decoder: LineDecoder[Frame], head: Sequence[Line[Frame]]) -> Ticks[Frame]:
        beats = Counter(filter(None, (decoder.beat(frame) for _, frame in head)))
        beat = max(beats, key=lambda each: (bool(each[1]), beats[each]), default=("each line", 0))
        rate, count = beat[1] or self.rate or 1.0, -1
        self.time = f"none, so {beat[0]} is taken to come at {rate:g} Hz"

        def counted(line: Line[Frame]) -> int | None:
            nonlocal count
            if beats and decoder.beat(line[1]) != beat:
                return None
            return round((count := count + 1) * SECOND / rate)

        return counted


def _best_clock(told: Iterable[tuple[str, int]]) -> str | None:
    """The message whose time advances most often. One with a date wins a near tie."""
    times = defaultdict[str, list[int]](list)
    for name, time in told:
        times[name].append(time)
    scores = {
        name: sum(a < b for a, b in pairwise(each)) * (1.1 if each[0] > 1 << 56 else 1)
        for name, each in times.items()
    }
    return max(scores, key=scores.__getitem__) if any(scores.values()) else None


def _stamped[Frame](
    lines: Iterable[Line[Frame]], ticks: Ticks[Frame], steady: Steady
) -> Iterator[tuple[int, Frame]]:
    time = 0
    for line in lines:
        if (stamp := ticks(line)) is not None:
            time = steady(stamp)
        yield time, line[1]


def _spread[Frame](
    lines: Iterable[Line[Frame]], ticks: Ticks[Frame], steady: Steady
) -> Iterator[tuple[int, Frame]]:
    """Space the lines between two ticks evenly, unless so few of them mean a gap in the log."""
    held: list[Frame] = []
    start: int | None = None
    early, pace = 0, 0.0  # Lines before the first tick, and the usual time for a line.

    def spaced(step: float) -> Iterator[tuple[int, Frame]]:
        base = start or 0
        yield from ((base + round(step * i), frame) for i, frame in enumerate(held, -early))

    for line in lines:
        stamp = ticks(line)
        time = None if stamp is None else steady(stamp)
        if time is not None and start is None:
            start, early = time, len(held)
        elif time is not None and start is not None and time > start:
            step = (time - start) / (len(held) - early)
            gap = pace and step > 4 * pace and time - start > 3 * SECOND
            pace = 1.5 * pace if gap else step
            yield from spaced(pace)
            held, start, early = [], time, 0
        elif len(held) >= _MOST_BETWEEN_TICKS:  # The clock has stopped, but the rest goes on.
            yield from spaced(pace := pace or SECOND / 20)
            span = round(pace * (len(held) - early))
            held, start, early = [], (start or 0) + span, 0
        held.append(line[1])
    yield from spaced(pace or SECOND / max(len(held), 1))
