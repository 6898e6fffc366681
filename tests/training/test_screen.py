import numpy as np
import pytest

from keelwatch.training.screen import screen
from tests.training.pump import pump, recipe, take_of, takes


def screened(log, label="normal"):
    data = [take_of(log, label, "odd.csv"), *takes("normal", 3, 60)]
    (first, *_), notes = screen(recipe().plan(), data)
    return first.series("flow")[1], notes


def test_a_lively_sensor_that_froze_is_blanked_for_that_time_only():
    log = pump(60, 1)
    log["flow", 20:40] = 17.0
    flow, notes = screened(log)
    assert np.flatnonzero(np.isnan(flow)).tolist() == list(range(200, 400))
    assert notes == ["`flow` froze, and was left out there: odd.csv"]
    assert not np.isnan(log["flow"]).any()


@pytest.mark.parametrize(
    ("value", "label"), [(0, "normal"), (25, "normal"), (17, "jam")], ids=["off", "stop", "fault"]
)
def test_a_hold_that_the_machine_could_have_caused_is_kept(value, label):
    log = pump(60, 1)
    log["flow"] = value
    flow, notes = screened(log, label)
    assert (set(flow), notes) == ({value}, [])


def test_a_coarse_sensor_may_hold_for_long():
    logs = [pump(60, seed) for seed in range(4)]
    logs[0]["flow"] = 17.0
    for log in logs:
        log["flow"] = log["flow"].round()
    assert screen(recipe().plan(), list(map(take_of, logs)))[1] == []


def test_a_dead_channel_is_named():
    log = pump(60, 1)
    log["flow"] = np.nan
    assert screened(log)[1] == ["`flow` has no values: odd.csv"]
