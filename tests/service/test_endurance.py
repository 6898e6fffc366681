"""Short versions of the benchmarks, whose own assertions do most of the judging."""

import pytest

from benchmarks.service import fuzz, hardships, kills, latency, rig, soak


def test_kills_lose_and_repeat_no_alarm_and_every_lost_sample_is_reported(tmp_path):
    assert kills.measure(tmp_path, kills=4)["alarms"] > 0


@pytest.mark.parametrize("hardship", hardships.PORTABLE, ids=lambda each: each.__name__)
def test_alarms_keep_flowing_and_the_trouble_is_itself_an_alarm(tmp_path, hardship):
    assert hardship(tmp_path).kind == "system"


def test_bad_frames_cost_a_good_source_nothing(tmp_path):
    result = fuzz.measure(tmp_path, total=2000)
    assert result["refused"] > 1000
    assert result["MB at most"] < result["MB before"] + 50


def test_descriptors_and_disk_level_off(tmp_path, state):
    service = {"recording": {"quota_mb": 1, "min_free_mb": 0}}
    pipeline = rig.write_pipeline(tmp_path, service=service, monitors={"tank": {"hop": 3}})
    readings = list(soak.measure(pipeline, state, [[rig.tank(0, 36_000)]] * 12))
    assert readings[-1].descriptors <= readings[0].descriptors + 6  # Clients come and go.
    assert sum(path.stat().st_size for path in (state / "recordings").iterdir()) <= 1e6
    assert not (state / "recordings/00000001.kwr").exists()


def test_an_alarm_follows_the_very_block_that_closes_its_window(pipeline, state):
    blocks = [rig.tank(row, 1) for row in range(50)]
    times, look_ahead = latency.latencies(pipeline, state, blocks)
    assert (len(times), look_ahead) == (1, pytest.approx(0))
