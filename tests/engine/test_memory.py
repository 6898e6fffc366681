"""The size of a snapshot is the size of all that the engine remembers."""

from functools import partial

import numpy as np
import pytest
from msgspec.structs import replace

from keelwatch.engine.engine import Engine
from keelwatch.engine.replay import replay
from keelwatch.messages import SECOND, Windows
from keelwatch.stages.intake import MAX_STREAMS
from tests.stages.rig import Log, Run, pipeline, score, spec_for


def healthy(start):
    return Log(10, start=start).block()


def fast(start):
    return Log(10, start=start, rate=333).block()


def dead(start):
    return replace(block := healthy(start), values=block.values * np.nan)


def backwards(start):
    return replace(block := healthy(start), times=block.times.reshape(-1, 5)[:, ::-1].ravel())


def one_row(start):
    return Log(0.05, start=start).block()


def frozen_clock(start):
    return replace(block := healthy(start), times=block.times * 0)


def restarting(start):
    return replace(one_row(start), run=str(start))


def lacking_channels(start):
    return Log(10, "ab", start=start).block(arrival=(start + 10) * SECOND)


@pytest.mark.parametrize(
    "source", [healthy, fast, dead, backwards, one_row, frozen_clock, restarting, lacking_channels]
)
def test_memory_does_not_grow_over_a_long_run(source):
    run = Run()
    sizes = [len(run.feed(source(start)).engine.snapshot()) for start in range(0, 1000, 10)]
    assert max(sizes[50:]) <= 1.05 * max(sizes[:50])


def test_a_clock_that_barely_advances_cannot_fill_the_memory():
    """An adapter that counts its rows where it should give nanoseconds never makes a window."""
    names = [f"c{index}" for index in range(64)]
    run, block = Run(pipeline(names)), Log(250, names).block()
    for index in range(60):
        run.feed(replace(block, times=np.arange(5000) + 5000 * index))
    assert len(run.engine.snapshot()) < 50e6
    assert run.monitor.late > 200_000


def test_sources_that_keep_changing_their_names_are_forgotten():
    run = Run()
    for index in range(MAX_STREAMS + 20):
        run.feed(Log(0.05, start=index / 20, source=f"boot-{index}").block())
    assert len(run.monitor.sources) == MAX_STREAMS


def test_replay_does_not_cut_all_the_windows_of_a_long_block_at_once(monkeypatch):
    settings = pipeline("a", {"m": {"window": 100, "hop": 0.05}})
    fed, feed = [], Engine.feed

    def counting(engine, message):
        outputs = feed(engine, message)
        fed.append(sum(each.values.nbytes for each in outputs if isinstance(each, Windows)))
        return outputs

    monkeypatch.setattr(Engine, "feed", counting)
    scorer = partial(score)
    scorer.spec = spec_for(settings)
    assert len(list(replay(settings, {"m": scorer}, [Log(400, "a").block()]))) == 6001
    assert max(fed) < sum(fed) / 4
