from types import SimpleNamespace

import pytest

from keelwatch.messages import Alarm
from keelwatch.training.outcomes import Outcome, run_take, summarize
from tests.stages.rig import FAULTY, Log, pipeline, score, spec_for
from tests.training.pump import take_of


def alarm(label, elapsed=1.0, kind="fault"):
    fields = {"id": label, "active": True, "seq": 1, "change": "raised", "utc": None}
    return Alarm(kind=kind, label=label, elapsed=elapsed, **fields)


def outcome(label, *said, alarms=(), seconds=900, confidence=0.75):
    verdicts = [(each, confidence) for each in said]
    return Outcome(f"{label}.csv", label, label, seconds, verdicts, list(alarms))


class Level(SimpleNamespace):
    __call__ = staticmethod(score)


def run(log, label, settings=None, **changes):
    settings = settings or pipeline()
    return run_take(settings, "m", Level(spec=spec_for(settings, **changes)), take_of(log, label))


def test_the_figures_are_right_on_outcomes_made_by_hand():
    summary = summarize(
        [
            outcome("normal", "normal", "normal"),
            outcome(
                "normal", "normal", "leak", alarms=[alarm("leak"), alarm("stuck", 2, "sensor")]
            ),
            outcome("leak", "normal", "leak", alarms=[alarm("leak", 4)]),
            outcome(
                "leak", "leak", "leak", alarms=[alarm("unknown", 10, "unknown"), alarm("leak", 20)]
            ),
            outcome("leak", alarms=[alarm("stuck", 1, "sensor")]),
        ]
    )
    assert summary.confusion == {
        "normal": {"normal": 1, "leak": 1},
        "leak": {"leak": 2, "cannot_assess": 1},
    }
    assert (summary.accuracy, summary.verdict_accuracy) == (3 / 5, 6 / 8)
    assert summary.macro_f1 == pytest.approx((2 / 3 + 4 / 6) / 2, abs=1e-4)
    assert (summary.calibration_error, summary.alarm_accuracy) == (0, 2 / 5)
    assert (summary.false_alarms, summary.healthy_hours, summary.false_alarms_per_hour) == (
        2,
        0.5,
        4,
    )
    assert (summary.events, summary.missed_events, summary.time_to_detect) == (3, 1, 7)
    assert (summary.with_sensor_alarm, len(summary.mistakes)) == (2, 2)


def test_too_much_and_too_little_confidence_do_not_cancel():
    rash = outcome("leak", "leak", "normal", confidence=0.9)
    timid = outcome("leak", "leak", "leak", confidence=0.6)
    assert summarize([rash, timid]).calibration_error == 0.4


def test_a_figure_that_the_data_cannot_give_is_left_out():
    summary = summarize([outcome("leak", "unknown")])
    assert (
        summary.false_alarms_per_hour is summary.time_to_detect is summary.calibration_error is None
    )


def test_a_label_in_another_case_is_the_models_class():
    log = Log(10)
    log["a"] += FAULTY
    summary = summarize([run(log, "FAULT"), run(Log(10), "Normal")])
    assert summary.confusion == {"normal": {"normal": 1}, "fault": {"fault": 1}}
    assert summary.accuracy == summary.alarm_accuracy == 1


def test_unknown_is_right_for_an_untaught_fault_and_never_for_health():
    assert run(Log(5), "leak").expected == "unknown"
    assert run(Log(5), "normal", labels=("leak", "fault")).expected == "normal"


def test_time_on_standby_does_not_dilute_the_false_alarm_rate():
    log = Log(100)
    log["b", 25:] -= 5
    settings = pipeline(monitors={"m": {"when": [{"channel": "b", "above": 0}]}})
    assert summarize([run(log, "normal", settings)]).healthy_hours * 3600 == pytest.approx(
        25, abs=1
    )
