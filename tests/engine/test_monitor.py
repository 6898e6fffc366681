import numpy as np
import pytest

from keelwatch.config.model import ModelInput
from keelwatch.engine.engine import Engine
from keelwatch.errors import KeelwatchError
from tests.stages.rig import FAULTY, Log, Run, episode, live, pipeline, score, split


def faulty(seconds, start, end=None):
    log = Log(seconds)
    log["a", start:end] = FAULTY
    return log


def test_a_fault_is_one_alarm_that_waits_out_its_delays():
    def times(**delays):
        run = Run(pipeline(monitors={"m": delays})).feed(faulty(40, 10, 25).block())
        assert run.story == episode("m/fault")
        return np.array([alarm.elapsed for alarm in run.alarms])

    assert times(raise_after=3, clear_after=5) - times(
        raise_after=0, clear_after=0
    ) == pytest.approx([3, 5])


def test_a_fault_after_a_long_spell_of_health_is_raised_as_soon_as_an_early_one():
    early, late = (Run().feed(faulty(start + 10, start).block()) for start in (20, 1200))
    assert late.alarms[0].elapsed - 1200 == pytest.approx(early.alarms[0].elapsed - 20)


def test_a_monitor_is_waiting_until_its_first_window():
    run = Run().feed(Log(1.9).block())
    assert (run.monitor.state, run.verdicts) == ("waiting", [])


@pytest.mark.parametrize("lost", ["a", "abc", "abcd"])
def test_losing_sensors_clears_no_fault(lost):
    log = faulty(40, 5)
    for channel in lost:
        log[channel, 15:] = np.nan
    run = Run().feed(log.block())
    assert ("raised", "m/fault") in run.story
    assert ("cleared", "m/fault") not in run.story
    assert lost == "a" or run.verdicts[-1].reason == "too few good sensors"


def test_silence_clears_no_fault():
    run = Run().feed(*live(faulty(10, 0).sent(), until=60))
    assert run.story == [("raised", "m/fault"), ("raised", "source/log")]
    assert run.verdicts[-1].label == "cannot_assess"


def test_a_fault_outlasts_a_hole_and_clears_on_good_data():
    run = Run().feed(faulty(80, 0, 60).without(15, 45).block())
    assert run.story == [("raised", "m/fault"), *episode("source/log"), ("cleared", "m/fault")]


def test_health_is_not_claimed_without_the_sensor_whose_failure_is_a_class():
    log = Log(10)
    log["b", 5:] = np.nan
    run = Run(pipeline(monitors={"m": {"sensor_faults": {"fault": "b"}}})).feed(log.block())
    assert run.verdicts[-1].label == "cannot_assess"


def test_a_sensor_fault_that_the_model_does_not_know_changes_nothing():
    log = Log(10)
    log["b", 5:] = np.nan
    run = Run(pipeline(monitors={"m": {"sensor_faults": {"other": "b"}}})).feed(log.block())
    assert run.labels == {"normal"}


def broken(how):
    return {"shed": lambda *_: None, "nan": lambda *batch: score(*batch) * np.nan}[how]


@pytest.mark.parametrize("how", ["shed", "nan"])
def test_a_model_that_fails_is_an_alarm_while_sensors_are_still_checked(how):
    log = faulty(45, 0, 15)
    log["b", 17:22] = np.nan
    before, during, after = split(log.block(), [200, 600])
    run = Run().feed(before)
    run.scorer = broken(how)
    run.feed(during)
    assert (run.monitor.state, run.verdicts[-1].label) == ("blind", "cannot_assess")
    assert run.story == [
        ("raised", "m/fault"),
        ("raised", "system/inference/m"),
        *episode("sensor/b"),
    ]
    assert run.alarms[1].message == f"No diagnosis: {run.verdicts[-1].reason}."
    run.scorer = score
    run.feed(after)
    assert (run.engine.lifecycle.active(), run.verdicts[-1].label) == ([], "normal")


def test_a_model_that_sheds_every_other_window_is_one_alarm():
    run = Run()
    for index, block in enumerate(split(Log(30).block(), 10)):
        run.scorer = broken("shed") if index % 2 else score
        run.feed(block)
    assert run.story == [("raised", "system/inference/m")]


@pytest.mark.parametrize(
    ("trained", "complaint"),
    [
        (ModelInput("x"), "trained on `x`, which is not among"),
        (ModelInput("a", "angle"), "`a` as angle, not measured; retrain"),
        (ModelInput("a", unit="ft"), "`a` in ft, not m; retrain"),
    ],
)
def test_a_model_that_does_not_fit_the_pipeline_is_refused(trained, complaint):
    with pytest.raises(KeelwatchError, match=complaint):
        Run(pipeline({"a": {"unit": "m"}}), inputs=(trained,))


def test_a_rule_may_not_share_its_alarm_with_a_class():
    rules = {"fault": {"when": [{"channel": "a", "above": 5}]}}
    with pytest.raises(KeelwatchError, match="`fault` is both a rule and a class"):
        Run(pipeline(monitors={"m": {"rules": rules}}))


def test_a_window_too_long_to_hold_is_refused():
    with pytest.raises(KeelwatchError, match="too long"):
        Run(pipeline(monitors={"m": {"window": 1e12}}), modelled=())


def leaning(odds):
    """A model that gives every window the same log-odds of the fault, for the sign of `a`."""

    def scorer(values, trusted):
        scores = score(values, trusted)
        scores[:, 1] = odds * np.sign(scores[:, 1])
        return scores

    return scorer


def test_a_verdict_below_the_monitors_confidence_raises_nothing():
    run = Run(scorer=leaning(0.01)).feed(faulty(20, 0).block())
    assert 0.5 < run.verdicts[-1].confidence < 0.7
    assert (len(run.labels - {"normal"}), run.story) == (1, [])


def test_a_new_run_of_its_source_is_judged_without_the_last_ones_belief():
    run = Run(scorer=leaning(1)).feed(faulty(20, 0).block(run="first"))
    before = len(run.verdicts)
    assert run.feed(Log(5, start=21).block(run="second")).verdicts[before].label == "normal"


def test_an_alarm_from_before_a_restart_is_cleared_by_good_data():
    run = Run().feed(faulty(20, 0).block())
    [raised] = run.alarms
    run.engine = Engine(run.pipeline, run.models, run.engine.lifecycle.state)
    assert run.feed(Log(20, start=30).block()).story == episode(raised.id)


def test_scores_that_are_not_numbers_do_not_poison_later_verdicts():
    run = Run(scorer=lambda values, trusted: score(values, trusted) * np.nan).feed(Log(5).block())
    run.scorer = score
    assert run.feed(Log(10, start=5).block()).verdicts[-1].confidence > 0.9
