import numpy as np
import pytest

from tests.stages.rig import FAULTY, Log, Run, episode, pipeline

STUCK = {name: {"stuck_after": 1} for name in "abcd"}
RUNNING = {"when": [{"channel": "d", "above": 0.1}]}


def test_a_sensor_that_comes_and_goes_is_one_episode():
    log = Log(50)
    for start in range(5, 35, 5):
        log["b", start : start + 3] = np.nan
    assert Run().feed(log.block()).story == episode("sensor/b")


def test_a_second_failure_after_a_recovery_is_a_second_episode():
    log = Log(50)
    log["b", 5:10] = log["b", 30:35] = np.nan
    assert Run().feed(log.block()).story == 2 * episode("sensor/b")


def test_a_failure_that_changes_its_form_stays_one_alarm():
    log = Log(40)
    log["b", 5:15], log["b", 15:25] = np.nan, 1
    assert Run(pipeline(STUCK)).feed(log.block()).story == episode("sensor/b")


def test_a_channel_that_is_dead_from_the_start_is_named_within_three_seconds():
    log = Log(10)
    log["b"] = np.nan
    [alarm] = Run().feed(log.block()).alarms
    assert (alarm.id, alarm.label) == ("sensor/b", "stale")
    assert alarm.elapsed < 3
    assert alarm.message.startswith("b has not reported: ")


def test_a_source_that_sends_only_gaps_is_one_alarm_that_names_its_channels():
    log = Log(30, "abcdef")
    log.values[100:300] = np.nan
    run = Run(pipeline("abcdef")).feed(log.block())
    assert run.story == episode("source/log")
    assert [alarm.message for alarm in run.alarms] == [
        "Source log has stopped reporting: a, b, c, d and 2 more.",
        "Source log is back.",
    ]


def test_a_source_that_repeats_its_last_row_is_one_alarm():
    log = Log(30)
    log.values[100:300] = log.values[100]
    channels = {name: {"stuck_after": 1 + index} for index, name in enumerate("abcd")}
    run = Run(pipeline(channels)).feed(log.block())
    assert run.story == episode("source/log")
    assert run.alarms[0].message == "Source log is frozen: a, b, c, d."
    assert run.at(14).label == "cannot_assess"


def test_a_source_at_a_fraction_of_its_rate_is_one_alarm():
    run = Run().feed(Log(20, rate=5).block())
    assert [(alarm.id, alarm.label) for alarm in run.alarms] == [("source/log", "wrong_rate")]


def test_a_dead_channel_keeps_its_alarm_through_an_outage_of_its_source():
    log = Log(60)
    log["b", 5:] = np.nan
    run = Run().feed(log.without(15, 40).block())
    assert run.story == [("raised", "sensor/b"), *episode("source/log")]


def test_a_stuck_channel_keeps_its_alarm_when_the_grid_starts_afresh():
    log = Log(70)
    log["b", 5:] = 1
    run = Run(pipeline({"a": {}, "b": {"stuck_after": 8}})).feed(log.without(20, 50).block())
    assert run.story == [("raised", "sensor/b"), *episode("source/log")]


def test_a_sensor_that_two_monitors_share_has_one_alarm_until_both_trust_it():
    log = Log(30)
    log["b", 5:10] = np.nan
    monitors = {"m": {"channels": ["a", "b"]}, "slow": {"channels": ["c", "b"], "window": 6}}
    run = Run(pipeline(monitors=monitors)).feed(log.block())
    assert run.story == episode("sensor/b")
    assert run.alarms[1].elapsed > max(v.elapsed for v in run.verdicts if v.sensor_flags)


def test_a_stuck_sensor_is_not_cured_by_standby():
    log = Log(40)
    log["b", 5:30], log["d", 10:20] = 1, 0
    run = Run(pipeline(STUCK | {"d": {}}, {"m": RUNNING})).feed(log.block())
    assert run.story == episode("sensor/b")
    assert run.alarms[1].elapsed > 30


def test_a_dead_sensor_is_reported_and_recovers_in_standby():
    log = Log(30)
    log["b", 5:10], log["d"] = np.nan, 0
    assert Run(pipeline(monitors={"m": RUNNING})).feed(log.block()).story == episode("sensor/b")


def test_a_fault_alarm_says_what_it_did_without():
    log = Log(20)
    log["b"], log["a", 8:] = np.nan, FAULTY
    sensor, fault = Run().feed(log.block()).alarms
    assert (sensor.id, fault.id, fault.without) == ("sensor/b", "m/fault", ("b",))
    assert "stale" in fault.sensor_flags["b"]


@pytest.mark.parametrize(("dead", "goes_on"), [("b", True), ("abc", False)])
def test_an_alarm_says_that_the_diagnosis_goes_on_only_if_it_does(dead, goes_on):
    log = Log(10)
    for channel in dead:
        log[channel, 5:] = np.nan
    run = Run().feed(log.block())
    assert {"goes on" in alarm.message for alarm in run.alarms} == {goes_on}
    assert run.monitor.state == ("degraded" if goes_on else "blind")
