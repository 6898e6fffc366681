import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import zmq
from msgspec.structs import replace

from benchmarks.service import rig
from keelwatch import Client, KeelwatchError, Publisher
from keelwatch.messages import SECOND
from keelwatch.service.playback import recorded_blocks
from keelwatch.transport.addresses import runtime_directory
from keelwatch.transport.frames import Ack, decode_frame
from keelwatch.transport.stamps import Stamper
from keelwatch.transport.wire import encode


def recorded_rows(state):
    return [row for block in recorded_blocks(state) for row in block.values[:, 1].tolist()]


def test_samples_sent_before_the_service_starts_all_arrive(pipeline, state):
    with Publisher("tank", state_dir=state, live=False) as publisher:
        for start in range(700):
            publisher.publish(rig.tank(start, 1))
        assert not publisher.flush(0.05)
        with rig.serving(pipeline, state):
            assert publisher.flush(rig.PATIENCE)
    assert recorded_rows(state) == list(range(700))


def test_a_full_ring_drops_its_oldest_blocks_and_the_service_counts_the_gap(pipeline, state):
    with Publisher("tank", state_dir=state, live=False, capacity=10_000) as publisher:
        for start in range(0, 1000, 10):
            publisher.publish(rig.tank(start, 10))
        with rig.serving(pipeline, state):
            assert publisher.flush(rig.PATIENCE)
            assert Client(state).snapshot().sources["tank"].lost == publisher.dropped > 0
            assert (
                f"lost {publisher.dropped} blocks" in rig.wait_for(state, "system/gap/tank").message
            )
    assert recorded_rows(state) == list(range(10 * publisher.dropped, 1000))


def test_a_block_too_large_for_one_frame_is_split(pipeline, state):
    with rig.serving(pipeline, state), Publisher("big", state_dir=state, live=False) as publisher:
        block = rig.tank(0, 100_000)
        publisher.publish(replace(block, channels=("x", "y")))
        assert publisher.flush(rig.PATIENCE)
    assert recorded_rows(state) == list(range(100_000))


def test_a_block_that_is_not_acknowledged_is_sent_again_until_it_is(state):
    (folder := runtime_directory(state)).mkdir()
    with zmq.Context() as context, context.socket(zmq.ROUTER) as service:
        service.rcvtimeo = 60_000
        service.bind(f"ipc://{folder}/samples")
        with Publisher("tank", ["level"], state_dir=state) as publisher:
            publisher.send(1.5)
            first, (peer, second) = service.recv_multipart()[1], service.recv_multipart()
            assert decode_frame(first).seq == decode_frame(second).seq == 0
            service.send_multipart([peer, encode(Ack(next=1))])
            assert publisher.flush(rig.PATIENCE)
    (folder / "samples").unlink(missing_ok=True)
    folder.rmdir()


def test_the_older_of_two_adapters_with_one_name_is_told_so(pipeline, state):
    with rig.serving(pipeline, state), Publisher("tank", state_dir=state, live=False) as older:
        older.publish(rig.tank(0, 10))
        assert older.flush(rig.PATIENCE)
        with Publisher("tank", ["level"], state_dir=state) as newer:

            def chatter(done):
                while not done.wait(0.02):
                    newer.send(1.0)

            with rig.in_background(chatter):
                rig.wait_for(state, "system/restart/tank")
                older.publish(rig.tank(10, 10))
                with pytest.raises(KeelwatchError, match="give each source its own"):
                    older.flush(rig.PATIENCE)


@pytest.mark.parametrize(
    ("channels", "values", "cause"),
    [
        (["a", "b"], [1, 2, 3], r"shape \(1, 3\) do not fit"),
        (["a", "a"], [1, 2], "twice"),
        (["a"], [1, 2], "give `rate` or `times`"),
    ],
)
def test_a_mistake_is_raised_where_it_is_made(state, channels, values, cause):
    with Publisher("x", channels, state_dir=state) as p, pytest.raises(KeelwatchError, match=cause):
        p.send(values)


def test_a_sensor_with_jitter_and_a_fast_crystal_gets_even_stamps_that_keep_time():
    stamper, jitter = Stamper(1000), np.random.default_rng(0).uniform(0, 0.03, 20_000)
    reads = np.rint((np.arange(1, 20_001) * 0.1 * (1 - 2e-4) + jitter) * SECOND).astype(int)
    times = np.concatenate([stamper.stamp(100, now) for now in reads.tolist()])
    assert np.abs(np.diff(times) / 1e6 - 1).max() < 0.0011
    assert abs(times[-1] - reads[-1]) < 0.05 * SECOND


def test_a_sensor_that_pauses_leaves_a_gap():
    stamper = Stamper(10)
    assert [stamper.stamp(1, now)[0] for now in (SECOND, 9 * SECOND)] == [SECOND, 9 * SECOND]


def test_the_manuals_adapter_runs_and_is_ten_lines(pipeline, state):
    page = (Path(__file__).parents[2] / "docs/adapters.md").read_text()
    example = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    assert len([line for line in example.splitlines() if line]) <= 10
    with rig.serving(pipeline, state):
        code = example.replace("while True", "for _ in range(5)")
        environment = {"KEELWATCH_STATE_DIR": str(state)}
        subprocess.run([sys.executable, "-c", code], env=environment, check=True)
        assert [each.rows for each in Client(state).snapshot().sources.values()] == [5]
