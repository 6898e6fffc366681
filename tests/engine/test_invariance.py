"""How samples are cut into blocks, and when the engine is saved and restored, change nothing."""

from dataclasses import dataclass

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from keelwatch.config.model import Relations
from keelwatch.messages import SECOND, Block, Windows
from tests.stages.rig import FAULTY, Log, Run, live, pipeline, split

SECONDS = 24
LIMITS = {"stuck": 1, "spike": 1, "rate_of_change": 200, "noisy": 0.5, "quiet": -0.01}
LEAK = {"when": [{"channel": "c", "above": 5, "hysteresis": 1}], "raise_after": 0.2}


@dataclass
class Voyage:
    """A pipeline and a log with many things wrong, all from one seed."""

    seed: int
    rate: float
    troubles: frozenset[str]

    def __post_init__(self):
        self.rng = rng = np.random.default_rng(self.seed)
        self.log = log = Log(SECONDS, "abcde", rate=self.rate, seed=self.seed)
        log["c"], log["d"] = 0, (log["d"] + 40 * log.seconds) % 360
        log["a", self.stretch(8)], log["c", self.stretch(2)] = FAULTY, 9
        for trouble in sorted(self.troubles):
            getattr(self, trouble)(log, len(log.times), rng)

    def stretch(self, longest):
        start = self.rng.uniform(-1, SECONDS)
        return slice(start, start + self.rng.uniform(0, longest))

    def channel_dead(self, log, rows, rng):
        log[rng.choice(list("abcde")), self.stretch(8)] = rng.choice([np.nan, np.inf, 1])

    def channel_slow(self, log, rows, rng):
        log["e"][np.arange(rows) % round(self.rate / 2) != 3] = np.nan

    def damaged_values(self, log, rows, rng):
        log.values[rng.random(log.values.shape) < rng.uniform(0, 0.4)] = np.nan
        log.values[rng.random(log.values.shape) < 0.002] = 70

    def holes(self, log, rows, rng):
        for span in (self.stretch(0.5), self.stretch(3), self.stretch(9)):
            log.without(span.start, span.stop)

    def jitter(self, log, rows, rng):
        log.times = np.sort(log.times + (rng.normal(0, 0.4, rows) * SECOND / self.rate).astype(int))

    def jump(self, log, rows, rng):
        log.times[rng.integers(rows) :] += int(10 ** rng.uniform(0, 8) * SECOND)

    def rate_drops(self, log, rows, rng):
        kept = (np.arange(rows) < rng.integers(rows)) | (np.arange(rows) % 3 == 0)
        log.times, log.values = log.times[kept], log.values[kept]

    def repeats(self, log, rows, rng):
        again = np.sort(np.concatenate((np.arange(rows), rng.integers(rows, size=rows // 10))))
        log.times, log.values = log.times[again], log.values[again]

    def shuffled(self, log, rows, rng):
        order = np.argsort(
            np.arange(rows) + rng.exponential(self.rate, rows) * (rng.random(rows) < 0.1)
        )
        log.times, log.values = log.times[order], log.values[order]

    def run(self):
        channels = {
            "a": {"range": [-50, 50]},
            "b": {"kind": "vibration"},
            "c": {"kind": "command"},
            "d": {"kind": "angle"},
            "e": {"rate": 2} if "channel_slow" in self.troubles else {},
        }
        monitors = {
            "m": {
                "rate": 20,
                "rules": {"leak": LEAK},
                "when": [{"channel": "c", "below": 5}],
                "settle": 1,
            },
            "short": {
                "rate": 12.5,
                "channels": ["a", "b"],
                "window": 1.04,
                "hop": 0.24,
                "wait": 0.5,
            },
            "bare": {"channels": ["c", "e"], "rules": {"leak": LEAK}},
        }
        settings = pipeline(channels, monitors, rate=self.rate)
        return Run(settings, modelled=("m", "short"), limits=dict.fromkeys("abd", LIMITS))

    def cut(self, pieces):
        rows = len(self.log.times)
        one_by_one = self.rng.integers(rows) + np.arange(40)
        cuts = [*self.rng.integers(rows, size=pieces), *one_by_one, *range(self.rng.integers(9))]
        return split(self.log.block(), cuts)


TROUBLES = "channel_dead channel_slow damaged_values holes jitter jump rate_drops repeats shuffled"
voyages = st.builds(
    Voyage,
    st.integers(0, 2**32),
    st.sampled_from([20, 20, 16, 23, 50, 73.3, 200]),
    st.frozensets(st.sampled_from(TROUBLES.split())),
)


def outcome(run):
    windows = {
        name: [
            b"".join(getattr(each, part).tobytes() for each in run.of(Windows, name))
            for part in ("values", "trusted")
        ]
        for name in run.models
    }
    events = [each for each in run.outputs if not isinstance(each, Windows)]
    return (
        events,
        windows,
        {name: (each.state, each.late) for name, each in run.engine.monitors.items()},
    )


@settings(max_examples=60)
@given(voyages, st.integers(1, 100))
def test_any_split_into_blocks_gives_the_same_windows_verdicts_and_alarms(voyage, pieces):
    whole = voyage.run().feed(voyage.log.block())
    assert outcome(voyage.run().feed(*voyage.cut(pieces))) == outcome(whole)


@settings(max_examples=12)
@given(voyages)
def test_a_snapshot_at_any_point_changes_nothing(voyage):
    blocks, restored = voyage.cut(20), voyage.run()
    for block in blocks:
        outputs = restored.engine.feed(block)
        restored.outputs += outputs
        restored.restore().answer(each for each in outputs if isinstance(each, Windows))
        restored.restore()
    assert outcome(restored) == outcome(voyage.run().feed(*blocks))


@settings(max_examples=10)
@given(voyages)
def test_scores_that_come_late_and_monitor_by_monitor_change_nothing(voyage):
    blocks, late = voyage.cut(20), voyage.run()
    for block in blocks:
        late.outputs += late.engine.feed(block)
    late.answer(late.of(Windows, "short") + late.of(Windows, "m"))
    assert outcome(late) == outcome(voyage.run().feed(*blocks))


@settings(max_examples=12)
@given(st.integers(0, 2**32), st.floats(0.02, 0.5), st.floats(0.02, 0.5), st.floats(0, 0.4))
def test_two_live_sources_within_wait_of_each_other_give_the_same_windows(seed, one, other, delay):
    fast = Log(12, "ab", rate=100, source="imu", seed=seed)
    slow = Log(12, "c", rate=5, start=0.013, source="ctd", seed=seed)
    settings = pipeline({"a": {"rate": 100}, "b": {"rate": 100}, "c": {"rate": 5}})
    prompt = Run(settings).feed(*live(fast.sent(every=0.05), slow.sent(every=0.05)))
    ragged = Run(settings)
    for each in live(fast.sent(every=one, delay=delay), slow.sent(every=other)):
        ragged.feed(each)
        if isinstance(each, Block):
            ragged.restore()
    assert np.array_equal(ragged.windows(), prompt.windows())
    assert (ragged.flags, ragged.alarms, ragged.monitor.late) == ({}, [], 0)


def test_blame_for_a_broken_relation_does_not_depend_on_the_blocks():
    log = Log(40)
    log.values += 3 * np.sin(log.seconds / 3)[:, None]
    log["b", 15:25] += 2
    levels = np.tile([1, 0, 0], 4)
    covariance = 5 * np.outer(levels, levels) + np.diag(np.tile([0.01, 1, 0.5], 4))
    relations = Relations((1, 0, -2) * 4, tuple(map(tuple, covariance)), (0.01,) * 4, ((5, 5),) * 4)
    whole = Run(relations=relations).feed(log.block())
    assert [(alarm.id, alarm.label) for alarm in whole.alarms] == [("sensor/b", "offset")] * 2
    assert outcome(Run(relations=relations).feed(*split(log.block(), 7))) == outcome(whole)


def test_the_engine_neither_changes_a_block_nor_keeps_a_view_of_it():
    log, reused = Log(10), Run()
    log["b", 3:3.2] = np.nan
    for block in split(log.block(), 7):
        buffer = replace(block, times=block.times.copy(), values=block.values.copy())
        reused.feed(buffer)
        assert np.array_equal(buffer.values, block.values, equal_nan=True)
        buffer.values[:], buffer.times[:] = 99, 0
    assert outcome(reused) == outcome(Run().feed(log.block()))
