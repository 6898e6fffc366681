import numpy as np
import pytest

from tests.stages.rig import FAULTY, HOP, RATE, Log, Run, episode, pipeline

STEP = HOP / RATE


def with_rule(log, *when, **delays):
    rules = {"limit": {"when": list(when), **delays}}
    return Run(pipeline(monitors={"m": {"rules": rules}}), modelled=()).feed(log.block())


def rule_story(run):
    return [each for each in run.story if each[1] == "m/limit"]


HOT = {"channel": "a", "above": 5}


def test_a_rule_needs_no_model_and_waits_out_its_delays():
    log = Log(30)
    log["a", 5:15] = 9
    run = with_rule(log, HOT, raise_after=2, clear_after=3)
    raised, cleared = run.alarms
    assert (run.story, run.verdicts, run.monitor.state) == (episode("m/limit"), [], "watching")
    assert 7 <= raised.elapsed <= 7 + STEP
    assert 18 <= cleared.elapsed <= 18 + STEP
    assert raised.kind == "fault"
    assert [(e.channel, e.observed, e.usual) for e in raised.evidence] == [("a", 9, (None, 5))]


def test_excursions_shorter_than_the_delay_do_not_add_up():
    log = Log(30)
    log["a"] = np.where(np.arange(len(log.times)) % 20, 9, 1)
    assert with_rule(log, HOT, raise_after=1).alarms == []


def test_a_pulse_of_one_sample_between_two_steps_raises_the_alarm():
    log = Log(10)
    log["a"][63] = 9
    run = with_rule(log, HOT)
    assert run.story == episode("m/limit")
    assert run.alarms[0].evidence[0].observed == 9


def test_a_rule_does_not_wait_for_a_whole_window():
    log = Log(1)
    log["a"] = 9
    assert with_rule(log, HOT).alarms[0].elapsed <= STEP


@pytest.mark.parametrize(("hysteresis", "episodes"), [(0, 4), (1, 1)])
def test_hysteresis_makes_one_alarm_of_a_value_that_hovers(hysteresis, episodes):
    log = Log(50)
    log["a", :40] = 5 + 0.5 * np.sin(np.pi * log.seconds[:800] / 5)
    run = with_rule(log, HOT | {"hysteresis": hysteresis})
    assert run.story == episodes * episode("m/limit")


def test_a_brief_sag_into_the_band_of_hysteresis_does_not_run_out_the_delay():
    log = Log(30)
    log["a"] = 24
    log["a", 5:5.5] = 23
    low = {"channel": "a", "below": 23.5, "hysteresis": 1}
    assert with_rule(log, low, raise_after=5).alarms == []


def test_hysteresis_outlasts_a_hole():
    log = Log(60)
    log["a"], log["a", :5] = 4.5, 9
    run = with_rule(log.without(10, 40), HOT | {"hysteresis": 1})
    assert rule_story(run) == [("raised", "m/limit")]


COMMANDED, STOPPED = {"channel": "a", "above": 5}, {"channel": "b", "below": 0.1}


def test_every_comparison_must_hold():
    log = Log(30)
    log["a", 5:20], log["b", 15:25] = 9, 0
    raised, cleared = with_rule(log, COMMANDED, STOPPED, clear_after=0).alarms
    assert 15 <= raised.elapsed <= 15 + STEP
    assert 20 <= cleared.elapsed <= 20 + STEP


def test_missing_is_not_zero():
    log = Log(20)
    log["a"], log["b", 5:] = 9, np.nan
    assert with_rule(log, COMMANDED, STOPPED).story == [("raised", "sensor/b")]


def test_the_last_reading_of_a_dead_sensor_does_not_stand_in_for_it():
    log = Log(20)
    log["b", :5], log["b", 5:], log["a", 6:] = 0, np.nan, 9
    assert rule_story(with_rule(log, COMMANDED, STOPPED)) == []


def test_losing_the_sensor_does_not_clear_its_rule():
    log = Log(30)
    log["a", 5:], log["a", 10:] = 9, np.nan
    assert with_rule(log, HOT).story == [("raised", "m/limit"), ("raised", "sensor/a")]


def test_a_band_holds_between_its_bounds():
    log = Log(20)
    log["a"] = log.seconds
    raised, cleared = with_rule(log, HOT | {"below": 8}, clear_after=0).alarms
    assert (int(raised.elapsed), int(cleared.elapsed)) == (5, 8)


def test_differs_from_notices_a_change_but_not_single_precision():
    log = Log(20)
    log["a"], log["a", 10:] = np.float32(0.1), 0.2
    [raised] = with_rule(log, {"channel": "a", "differs_from": 0.1}).alarms
    assert raised.elapsed >= 10


def test_a_rule_can_read_a_channel_that_the_model_does_not():
    log = Log(10)
    log["d", 5:] = 9
    monitor = {"channels": ["a", "b"], "rules": {"leak": {"when": [{"channel": "d", "above": 5}]}}}
    run = Run(pipeline(monitors={"m": monitor})).feed(log.block())
    assert (run.story, run.windows().shape[1]) == ([("raised", "m/leak")], 2)


def test_a_value_just_past_its_limit_is_written_with_enough_digits_to_show_it():
    log = Log(2)
    log["a"] = 101_325.4
    [alarm] = with_rule(log, {"channel": "a", "above": 101_325}).alarms
    assert "101325.4 (usual up to 101325)" in alarm.message


def in_mode(log, hysteresis=0, **settings):
    when = [{"channel": "d", "above": 5, "hysteresis": hysteresis}]
    return Run(pipeline(monitors={"m": {"when": when, **settings}})).feed(log.block())


def assessed(run):
    return [verdict.elapsed for verdict in run.verdicts if verdict.label != "cannot_assess"]


def test_the_model_applies_only_in_its_mode_and_after_settling():
    log = Log(30)
    log["d", 10:20] = 9
    run = in_mode(log, settle=3)
    assert 13 <= min(assessed(run)) <= 13 + STEP
    assert 20 - STEP <= max(assessed(run)) < 20
    assert len(run.windows()) == len(assessed(run))
    assert (run.verdicts[-1].reason, run.monitor.state) == ("not in its operating mode", "standby")


def test_a_dip_between_two_steps_starts_the_settling_again():
    log = Log(20)
    log["d"] = 9
    log["d"][203] = 0
    assert not [time for time in assessed(in_mode(log, settle=3)) if 10.2 < time < 13.2]


def test_a_mode_begins_at_its_bound_and_ends_past_its_hysteresis():
    log = Log(30)
    log["d"], log["d", 10:12], log["d", 20:] = 4.5, 9, 3
    times = assessed(in_mode(log, hysteresis=1))
    assert (int(min(times)), int(max(times)), len(times)) == (10, 19, 10 / STEP)


def test_standby_neither_raises_nor_clears_a_fault():
    log = Log(40)
    log["a", :22], log["d", 10:20] = FAULTY, 9
    [raised] = in_mode(log).alarms
    assert (raised.id, raised.elapsed > 10) == ("m/fault", True)


def test_a_dead_mode_sensor_cannot_mute_the_model():
    log = Log(20)
    log["a"], log["d", 5:] = FAULTY, np.nan
    assert ("raised", "m/fault") in in_mode(log).story


def test_rules_apply_in_standby():
    log = Log(10)
    log["a", 5:] = 9
    assert in_mode(log, rules={"limit": {"when": [HOT]}}).story == [("raised", "m/limit")]
