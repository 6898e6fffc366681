import numpy as np
import pytest
import torch

from keelwatch.errors import KeelwatchError
from keelwatch.training.card import vouch, write_card
from keelwatch.training.train import train
from tests.training.pump import (
    Watch,
    classifier,
    novelty_monitor,
    pump,
    recipe,
    scorer_of,
    take_of,
    takes,
)

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def test_a_seed_repeats_and_another_differs():
    data = takes("normal", 2, 30) + takes("clog", 2, 30)
    first, again, other = (train(recipe(seed, epochs=5), data) for seed in (1, 1, 2))
    assert first.spec == again.spec
    torch.testing.assert_close(
        first.network.state_dict(), again.network.state_dict(), rtol=0, atol=0
    )
    assert not torch.equal(first.network.hidden.weight, other.network.hidden.weight)


@pytest.mark.parametrize("model", [classifier, novelty_monitor])
def test_ten_healthy_minutes_raise_nothing(model):
    watch = Watch(model(), pump(600, 50))
    assert watch.story == []
    assert watch.share("normal") > 0.9


@pytest.mark.parametrize("fault", ["clog", "cavitation"])
def test_a_known_fault_raises_and_clears_its_own_alarm(fault):
    watch = Watch(classifier(), pump(90, 51, fault, 30, 60))
    assert watch.story == [("raised", f"m/{fault}"), ("cleared", f"m/{fault}")]


def test_an_alarm_names_the_channels_that_drove_it_with_what_is_usual():
    alarm = Watch(classifier(), pump(30, 52, "cavitation")).alarms[0]
    evidence = alarm.evidence[0]
    assert (evidence.channel, evidence.quantity) == ("pressure", "noise")
    assert evidence.observed > evidence.usual[1] > evidence.usual[0]
    assert "pressure" in alarm.message


def test_a_late_fault_is_raised_and_cleared_as_fast_as_an_early_one():
    def delays(start):
        alarms = Watch(classifier(), pump(start + 60, 53, "clog", start, start + 30)).alarms
        return [alarm.elapsed - start for alarm in alarms]

    assert len(delays(10)) == 2
    assert delays(1800) == pytest.approx(delays(10), abs=2)


@pytest.mark.parametrize("model", [classifier, novelty_monitor])
def test_an_untaught_fault_is_unknown_and_stays_alarmed(model):
    watch = Watch(model(), pump(900, 54, "rub", 30))
    assert [each for each in watch.story if each[1].startswith("m/")] == [("raised", "m/unknown")]
    assert watch.share("unknown", 40) > 0.9


def test_slow_warming_does_not_alarm():
    def warming(seconds, seed):
        log = pump(seconds, seed)
        log["temperature"] += 15 * (1 - np.exp(-log.seconds / 1500))
        return log

    scorer = scorer_of(train(recipe(), [take_of(warming(600, 1))]))
    assert Watch(scorer, warming(2400, 2)).story == []


def test_a_tighter_budget_raises_the_threshold():
    data = takes("normal", 3, 120)
    tight, loose = (train(recipe(false_alarms_per_hour=rate), data) for rate in (0.01, 200))
    assert tight.spec.novelty_limit > loose.spec.novelty_limit
    assert "within the budget of 200 an hour" in vouch(recipe(false_alarms_per_hour=200), loose)


def test_one_short_log_gives_a_working_model_that_says_what_it_can_vouch_for():
    data = takes("normal", 1, 60)
    trained = train(recipe(), data)
    assert trained.assurance.rate == pytest.approx(3 * 60, rel=0.1)
    card = write_card("pump", recipe(), data, trained, "keelwatch train", "")
    assert f"can vouch for only {trained.assurance.rate:.1f} false alarms an hour" in card
    assert "`normal`: 1 recording, 59.9 s" in card
    assert "m/unknown" in Watch(scorer_of(trained), pump(60, 55, "rub")).raised


def test_gaps_and_failed_sensors_in_training_are_not_learned_as_normal():
    dead, frozen, holed, sparse = logs = [pump(120, seed) for seed in range(4)]
    dead["flow"], frozen["current"] = np.nan, 8.5
    holed.without(30, 70)
    sparse["speed", 20:50] = sparse["flow", ::3] = np.nan
    trained = train(recipe(), list(map(take_of, logs)))
    assert [each.split()[0] for each in trained.warnings] == ["`flow`", "`current`"]
    log = pump(90, 56)
    log["current", 60:] = 8.5
    watch = Watch(scorer_of(trained), log)
    assert watch.story == [("raised", "sensor/current")]
    assert 60 < watch.alarms[0].elapsed < 66


@pytest.mark.parametrize("channels", [["pressure"], ["speed", "flow", "pressure"]])
def test_a_machine_with_few_channels_is_learned(channels):
    data = takes("normal", 3, 60) + takes("cavitation", 3, 60)
    scorer = scorer_of(train(recipe(epochs=20, channels=channels), data))
    for label in ("normal", "cavitation"):
        assert Watch(scorer, pump(60, 57, label)).share(label) > 0.8


def test_commands_alone_can_be_learned():
    scorer = scorer_of(train(recipe(channels=["demand"]), takes("normal", 2, 120)))
    assert Watch(scorer, pump(60, 58)).share("normal") > 0.9


def test_a_rare_class_is_learned_and_the_user_is_told_that_it_is_thin():
    trained = train(recipe(), takes("normal", 4, 120) + takes("cavitation", 1, 6))
    assert [each.split()[:3] for each in trained.warnings] == [["`cavitation`", "fills", "only"]]
    for label in ("normal", "cavitation"):
        assert Watch(scorer_of(trained), pump(60, 59, label)).share(label) > 0.5


def test_faults_without_health_are_told_apart_with_a_warning():
    trained = train(recipe(epochs=20), takes("clog", 3, 40) + takes("cavitation", 3, 40))
    assert "no class is called `normal`" in trained.warnings[0]
    assert "healthy" not in vouch(recipe(), trained)
    assert Watch(scorer_of(trained), pump(30, 60, "clog")).share("clog") > 0.8


@pytest.mark.parametrize(
    ("monitor", "label", "seconds", "cause"),
    [
        ({"when": [{"channel": "speed", "above": 9000}]}, "normal", 30, "`when` .* never holds"),
        ({}, "normal", 2, "a window takes 3 s, and 1.9 s is too short"),
        ({}, "normal", 4, "give longer logs"),
        ({}, "clog", 30, "add healthy ones"),
    ],
)
def test_data_that_cannot_teach_is_refused_with_the_cause(monitor, label, seconds, cause):
    with pytest.raises(KeelwatchError, match=cause):
        train(recipe(**monitor), takes(label, 1, seconds))


def test_a_channel_that_never_has_data_is_named():
    log = pump(30, 0)
    log["flow"] = np.nan
    with pytest.raises(KeelwatchError, match="`flow` has no usable data"):
        train(recipe(), [take_of(log)])
