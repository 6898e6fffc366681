from collections import Counter

import numpy as np
import pytest
from msgspec.structs import replace

from keelwatch.training.failures import DISTURBANCES, SENSOR_FAILURES, Scene
from keelwatch.training.outcomes import run_take
from keelwatch.training.stress import Case, Stress
from keelwatch.training.stretches import WINDOWS, choose_stretches
from tests.stages.rig import split
from tests.training.pump import classifier, novelty_monitor, pump, recipe, take_of, takes


def rows(scorer, data, *cases):
    stress = Stress(recipe().pipeline, "m", 0)
    stress.run(scorer, data, cases)
    return stress.rows()


def stretches(data, seconds, **monitor):
    own = recipe(**monitor)
    outcomes = [run_take(own.pipeline, "m", classifier(), take) for take in data]
    return choose_stretches(own.plan(classifier().spec), data, outcomes, seconds)


def injected(failure):
    values = np.random.default_rng(0).normal(5, 1, 20_000)
    scene = Scene(np.linspace(0, 1, len(values)), 5, 1, 1, np.random.default_rng(1))
    return values, (SENSOR_FAILURES | DISTURBANCES)[failure](values.copy(), scene)


@pytest.mark.parametrize("failure", [*SENSOR_FAILURES, *DISTURBANCES])
def test_every_failure_changes_the_values_and_not_their_number(failure):
    before, after = injected(failure)
    assert before.shape == after.shape
    assert np.mean(before != after) > 0.02


def test_noise_and_loss_have_the_sizes_in_their_names():
    before, after = injected("Gaussian noise, 20 dB")
    assert np.std(after - before) == pytest.approx(0.1, rel=0.05)
    assert np.isnan(injected("30% missing")[1]).mean() == pytest.approx(0.3, abs=0.02)
    assert 0.099 < np.isnan(injected("two gaps of 10%")[1]).mean() < 0.201


def test_every_sensor_is_failed_in_every_way_and_no_command_is():
    cases = list(Stress(recipe().pipeline, "m", 0).cases(classifier().spec))
    struck = Counter(name for case in cases for name in case.channels)
    assert struck == dict.fromkeys(classifier().spec.channels[1:], 2 * len(SENSOR_FAILURES))


def test_a_failed_sensor_is_named_and_the_diagnosis_survives():
    data = takes("normal", 2, 30, 9) + takes("cavitation", 2, 30, 9)
    cases = [Case(failure, ("current",), 0.5) for failure in ("dead", "stuck", "half gain")]
    for row in rows(classifier(), data, *cases):
        assert (row.accuracy, row.ever_named, row.blamed_other, row.false_fault) == (1, 1, 0, 0)


def test_the_result_does_not_depend_on_how_a_log_is_cut_into_blocks():
    (whole,) = takes("normal", 1, 15, 9)
    cut = replace(whole, blocks=tuple(split(whole.blocks[0], 1)))
    cases = Case("30% missing", (), 0), Case("stuck", ("flow",), 0.5)
    assert rows(classifier(), [cut], *cases) == rows(classifier(), [whole], *cases)


def test_a_missed_fault_is_not_credited_when_noise_makes_the_model_say_unknown():
    case = Case("noisy", ("flow",), 0)
    (healthy,) = rows(novelty_monitor(), [take_of(pump(30, 9))], case)
    (invisible,) = rows(novelty_monitor(), [take_of(pump(30, 9), "invisible")], case)
    assert (healthy.false_fault, invisible.accuracy) == (1, 0)


def test_short_recordings_are_stressed_whole():
    data = takes("normal", 3, 20, 9)
    assert stretches(data, 100) == data


def test_a_long_recording_gives_a_bounded_number_of_separate_stretches():
    chosen = stretches(takes("normal", 1, 1800, 9), 100)
    assert len(chosen) == 20
    assert [each.seconds for each in chosen] == pytest.approx([WINDOWS * 3] * 20, abs=0.2)
    assert np.diff([each.start for each in chosen]).max() < -0.99 * chosen[0].seconds * 1e9


def test_however_little_time_there_is_each_class_is_stressed():
    data = takes("normal", 5, 20, 9) + takes("clog", 1, 20, 9)
    assert [each.label for each in stretches(data, 0)] == ["normal", "clog"]


def test_time_on_standby_is_passed_over():
    log = pump(300, 9)
    log["demand", 80:] = 0
    chosen = stretches([take_of(log)], 100, when=[{"channel": "demand", "above": 0.1}])
    assert [each.series("demand")[1].min() > 0 for each in chosen] == [True, True]
