import tempfile
from pathlib import Path

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from benchmarks.service import rig
from keelwatch import Client, Publisher
from keelwatch.config.load import load_pipeline
from keelwatch.engine.replay import replay
from keelwatch.sources.pacing import paced
from tests.stages.rig import split

ROWS = 8 * rig.CYCLE


def damaged(rng):
    """A tank that fills and empties, with a dead sensor, stray gaps and a hole."""
    whole = rig.tank(0, ROWS)
    whole.values[rng.random(whole.values.shape) < 0.05] = np.nan
    dies, hole = rng.integers(200), rng.integers(300, ROWS - 100)
    whole.values[dies : dies + 70, 0] = np.nan
    before, _, after = split(whole, [hole + 1, hole + rng.integers(2, 99)])
    return [replace(part, source="log") for part in (before, after)]


def essence(events):
    return [replace(alarm, epoch="", utc=None) for alarm in rig.alarms_in(list(events))]


@settings(max_examples=6)
@given(st.integers(0, 2**32), st.integers(1, ROWS), st.sampled_from([60, 300, 1e9]))
def test_a_log_gives_the_same_alarms_live_as_replayed(seed, size, speed):
    blocks, model = damaged(np.random.default_rng(seed)), rig.Model()
    with tempfile.TemporaryDirectory() as folder:
        path, state = rig.write_pipeline(Path(folder)), Path(folder) / "state"
        expected = essence(replay(load_pipeline(path), {"tank": model}, blocks))
        assert {alarm.kind for alarm in expected} == {"fault", "sensor"}
        with rig.serving(path, state, model), Publisher("log", state_dir=state, live=False) as out:
            for block in paced((piece for each in blocks for piece in split(each, size)), speed):
                out.publish(block, wait=True)
            assert out.flush(rig.PATIENCE)
            rig.until(lambda: Client(state).snapshot().seq >= len(expected))
            assert essence(rig.journal(state)) == expected
