import pytest
from msgspec.structs import replace

from keelwatch.config.load import load_pipeline
from keelwatch.errors import KeelwatchError
from keelwatch.training.evaluate import (
    Trial,
    cross_validate,
    judge,
    leaks_across,
    leaks_into,
    untested,
)
from keelwatch.training.takes import load_takes
from keelwatch.training.train import Recipe
from tests.training.pump import classifier, novelty_monitor, recipe, takes


def judged(scorer, data, **monitor):
    return judge(recipe(**monitor).pipeline, "m", [Trial(scorer, data)])


def test_normalization_limits_and_thresholds_ignore_the_test_part():
    data = takes("normal", 4, 40)
    before = next(cross_validate(recipe(), data, 2))
    wild = [
        each.with_series("flow", each.series("flow")[1] * 100) if each in before.takes else each
        for each in data
    ]
    after = next(cross_validate(recipe(), wild, 2))
    assert [each.name for each in after.takes] == [each.name for each in before.takes]
    assert after.takes != before.takes
    assert after.scorer.spec == before.scorer.spec


def test_a_healthy_only_model_is_right_to_call_labelled_faults_unknown():
    summary = judged(novelty_monitor(), takes("clog", 2, 30, 9) + takes("normal", 2, 30, 9)).summary
    assert summary.confusion == {"normal": {"normal": 2}, "clog": {"unknown": 2}}
    assert (summary.accuracy, summary.missed_events, summary.false_alarms) == (1, 0, 0)


def test_training_data_is_recognized_under_another_name():
    renamed = [replace(takes("normal", 1, 120)[0], name="new.csv"), *takes("normal", 1, 10, 9)]
    assert "1 of 2 recordings here, such as new.csv" in leaks_into(classifier().spec, renamed)[0]
    assert leaks_into(classifier().spec, renamed[1:]) == []


def test_what_ties_the_sides_of_a_split_together_is_reported():
    one, two = takes("normal", 2, 10)
    assert leaks_across([one, two]) == []
    assert "split in time" in leaks_across([one])[0]
    assert "several groups" in leaks_across([one, replace(two, name=one.name)])[0]
    duplicates, lone = leaks_across([one, replace(one, name="copy", group="copy")])
    assert "duplicates" in duplicates
    assert "split in time" in lone


def test_recordings_too_short_for_a_verdict_or_an_alarm_are_pointed_out():
    silent, brief = judged(classifier(), takes("clog", 1, 2) + takes("clog", 1, 5)).warnings
    assert "no verdict" in silent
    assert "an alarm takes 6 s" in brief


def test_a_mode_that_never_holds_is_an_error_and_not_a_score():
    with pytest.raises(KeelwatchError, match="never in the `when`"):
        judged(classifier(), takes("normal", 1, 20), when=[{"channel": "speed", "above": 9000}])


def test_a_class_too_short_to_split_is_reported_as_untested():
    data = takes("normal", 2, 30) + takes("clog", 1, 8)
    report = judge(recipe().pipeline, "m", cross_validate(recipe(epochs=1), data, 2))
    assert [each.split()[0] for each in untested(data, report.summary)] == ["`clog`"]
    with pytest.raises(KeelwatchError, match="too little data to cross-validate"):
        next(cross_validate(recipe(), takes("normal", 1, 8), 2))


def test_haizhe_is_diagnosed_by_cross_validation_over_dives(data):
    pipeline = load_pipeline("haizhe")
    trials = cross_validate(Recipe(pipeline, "vehicle"), load_takes(data / "haizhe", pipeline), 3)
    summary = judge(pipeline, "vehicle", trials).summary
    assert summary.recordings >= 120
    assert summary.accuracy > 0.85
