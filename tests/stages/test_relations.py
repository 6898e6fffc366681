import pytest

from tests.training.pump import Watch, classifier, novelty_monitor, pump


@pytest.mark.parametrize("channel", ["speed", "flow", "pressure", "current"])
def test_a_half_gain_sensor_is_masked_and_its_neighbours_are_not_blamed(channel):
    log = pump(90, 70)
    log[channel, 30:60] /= 2
    watch = Watch(classifier(), log)
    assert watch.story == [("raised", f"sensor/{channel}"), ("cleared", f"sensor/{channel}")]
    assert watch.alarms[0].elapsed < 36
    assert all(channel in verdict.without for verdict in watch.between(35, 60))
    assert watch.share("normal", 35) > 0.9
    assert {verdict.without for verdict in watch.between(70)} == {()}


def test_a_fault_is_still_diagnosed_without_the_sensor_and_its_alarm_says_so():
    log = pump(60, 71, "cavitation", 30)
    log["current", 10:] /= 2
    watch = Watch(classifier(), log)
    assert watch.story == [("raised", "sensor/current"), ("raised", "m/cavitation")]
    assert watch.alarms[1].without == ("current",)


def test_the_alarm_gives_what_the_other_channels_predict():
    log = pump(40, 72)
    log["current", 20:] += 4
    (alarm,) = Watch(classifier(), log).alarms
    evidence = alarm.evidence[0]
    assert (alarm.channel, evidence.channel) == ("current", "current")
    assert evidence.usual[0] < evidence.usual[1] < evidence.observed
    assert "given the others" in alarm.message


def test_a_sensor_that_creeps_away_is_called_drifting():
    log = pump(400, 73)
    log["current"] += log.seconds / 150
    watch = Watch(classifier(), log)
    assert "sensor/current" in watch.raised
    assert any("drift" in each.sensor_flags.get("current", ()) for each in watch.verdicts)


def test_two_channels_off_together_are_the_machine_and_not_a_sensor():
    watch = Watch(classifier(), pump(90, 74, "rub", 30))
    assert watch.story == [("raised", "m/unknown")]
    assert {verdict.without for verdict in watch.between(40)} == {()}


def test_a_model_of_health_alone_keeps_a_doubted_channel_in_sight():
    log = pump(60, 75)
    log["flow", 30:] /= 2
    watch = Watch(novelty_monitor(), log)
    assert any("flow" in each.sensor_flags for each in watch.between(35))
    assert {each.without for each in watch.between(35)} == {()}
    assert "m/unknown" in watch.raised


def test_a_channel_stays_masked_until_its_bad_samples_have_left_the_window():
    log = pump(50, 76)
    log["current", 20:40] += 4
    watch = Watch(classifier(), log)
    assert all(each.without == ("current",) for each in watch.between(25, 42.6))
