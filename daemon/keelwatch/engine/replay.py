"""Drives the engine from recorded blocks, scoring each window as it appears."""

from collections.abc import Iterable, Iterator, Mapping

from msgspec.structs import replace

from keelwatch.config.pipeline import Pipeline
from keelwatch.engine.engine import Engine, Input
from keelwatch.engine.tap import Tap
from keelwatch.inference.backends import Scorer
from keelwatch.messages import Block, Event, Scores, Windows

_BLOCK_VALUES = 1 << 17
_WINDOW_VALUES = 1 << 21  # From one block. Windows overlap, so they take many times its size.


def replay(
    pipeline: Pipeline,
    scorers: Mapping[str, Scorer],
    blocks: Iterable[Block],
    tap: Tap | None = None,
) -> Iterator[Event]:
    """The events of one run. The end of the blocks is not silence, and emits nothing."""
    engine = Engine(pipeline, {name: scorer.spec for name, scorer in scorers.items()})
    if tap:
        engine.listen(tap)
    plans = [monitor.plan for monitor in engine.monitors.values() if monitor.plan.spec]
    growth = sum(plan.window / plan.hop * float(plan.spacing.min()) for plan in plans)
    for block in in_pieces(blocks, min(round(_WINDOW_VALUES / max(growth, 1)), _BLOCK_VALUES)):
        yield from drive(engine, scorers, block)


def in_pieces(blocks: Iterable[Block], most_values: int = _BLOCK_VALUES) -> Iterator[Block]:
    for block in blocks:
        rows = max(most_values // len(block.channels), 1)
        for start in range(0, len(block.times), rows):
            part = slice(start, start + rows)
            yield replace(block, times=block.times[part], values=block.values[part])


def drive(engine: Engine, scorers: Mapping[str, Scorer], message: Input) -> Iterator[Event]:
    """Feed one input, and answer its windows at once."""
    for output in engine.feed(message):
        if isinstance(output, Windows):
            values = scorers[output.monitor](output.values, output.trusted)
            scores = Scores(monitor=output.monitor, serial=output.serial, values=values)
            yield from drive(engine, scorers, scores)
        else:
            yield output
