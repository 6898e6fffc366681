"""A live monitor of two adapters: `imu` at 100 Hz and `ctd` at 5 Hz."""

import numpy as np
import pytest
from msgspec.structs import replace

from keelwatch.messages import SECOND
from tests.stages.rig import FAULTY, Log, Run, episode, live, pipeline

CHANNELS = {"a": {"rate": 100}, "b": {"rate": 100}, "c": {"rate": 5}, "d": {"rate": 5}}
LEAK = {"rules": {"leak": {"when": [{"channel": "b", "above": 5}]}}}


def imu(seconds=40, **options):
    return Log(seconds, "ab", rate=100, source="imu", **options)


def ctd(seconds=40, channels="cd", source="ctd", **options):
    return Log(seconds, channels, rate=5, source=source, **options)


def watch(*sources, monitor=None, until=None, **top):
    return Run(pipeline(CHANNELS, {"m": monitor or {}}, **top)).feed(*live(*sources, until=until))


def held_up(log, start, until):
    """The link is down from `start`, and then the adapter resends all that it has kept."""
    start, until = round(start * SECOND), round(until * SECOND)
    return [replace(b, arrival=until) if start < b.arrival < until else b for b in log.sent()]


def in_order(run):
    times = [verdict.elapsed for verdict in run.verdicts]
    return times == sorted(times)


@pytest.mark.parametrize("delay", [0, 0.6])
def test_sources_at_different_rates_meet_on_one_grid(delay):
    fast, slow = imu(10), ctd(10, start=0.05)
    fast["b"], slow["c"] = fast.seconds, slow.seconds
    run = watch(fast.sent(), slow.sent(delay=delay))
    window = run.windows()[-1]
    assert np.allclose(window[1, :-4], window[2, :-4], atol=0.002)
    assert (run.flags, run.alarms, run.monitor.late) == ({}, [], 0)


def test_a_source_later_than_wait_is_dropped_counted_and_reported():
    run = watch(imu().sent(), ctd().sent(delay=3), startup_grace=10, until=40)
    assert [(alarm.change, alarm.kind) for alarm in run.alarms] == [("raised", "sensor")]
    assert "c, d" in run.alarms[0].message
    assert run.monitor.late > 150
    assert run.at(30).without == ("c", "d")


def test_a_longer_wait_lets_that_source_in():
    run = watch(imu().sent(), ctd().sent(delay=3), monitor={"wait": 4}, until=40)
    assert (run.flags, run.alarms, run.monitor.late) == ({}, [], 0)


def test_a_silent_source_is_one_alarm_and_the_rest_go_on():
    run = watch(imu().sent(), ctd().without(10, 25).sent())
    assert run.story == episode("source/ctd")
    assert (run.at(20).label, run.at(20).without) == ("normal", ("c", "d"))
    assert run.verdicts[-1].sensor_flags == {}


def test_a_silent_source_of_one_channel_is_one_alarm_too():
    alone = ctd(channels="d", source="probe").without(10, 25)
    run = watch(imu().sent(), ctd(channels="c").sent(), alone.sent())
    assert run.story == episode("source/probe")
    assert run.alarms[0].channel == "d"


def test_a_silent_source_holds_a_rule_up_by_no_more_than_wait():
    fast = imu()
    fast["b", 20:] = 9
    run = Run(pipeline(CHANNELS, {"m": LEAK}))
    run.feed(*live([b for b in fast.sent() if b.arrival < 22.5 * SECOND], ctd(10).sent()))
    assert ("raised", "m/leak") in run.story


@pytest.mark.parametrize("back", [14, 16, 30, 3000])
@pytest.mark.parametrize("run_id", ["", "second"])
def test_an_outage_of_the_only_source_is_one_alarm(back, run_id):
    before, after = Log(10, source="auv"), Log(10, start=back, source="auv")
    ticks_until = live(before.sent(), until=14)
    run = Run().feed(*ticks_until)
    assert (run.monitor.state, run.verdicts[-1].reason) == ("blind", "no data")
    run.feed(*after.sent(run=run_id))
    assert run.story == episode("source/auv")
    assert (run.monitor.state, run.verdicts[-1].label) == ("watching", "normal")
    assert in_order(run)


def test_an_outage_of_all_sources_is_one_alarm_for_each():
    run = watch(imu(60).without(10, 25).sent(), ctd(60).without(10, 35).sent())
    assert sorted(run.story) == sorted(episode("source/imu") + episode("source/ctd"))
    assert run.verdicts[-1].sensor_flags == {}


def test_no_window_spans_a_restart_of_the_only_source():
    before, after = Log(5.2, source="auv"), Log(5, start=5.2, source="auv")
    after["b"] += 100
    run = Run().feed(*live(before.sent(run="1"), after.sent(run="2")))
    assert np.ptp(run.windows()[:, 1], axis=1).max() < 2
    assert (run.alarms, run.windows()[-1, 1, 0] > 100) == ([], True)


def test_a_quick_restart_of_one_source_does_not_disturb_the_other():
    steady = watch(imu().sent(), ctd().sent())
    run = watch(imu().sent(), ctd(20).sent(run="1"), ctd(20, start=20).sent(run="2"))
    assert np.array_equal(run.windows()[:, :2], steady.windows()[:, :2])
    assert run.alarms == []


def test_a_backlog_from_the_only_source_is_diagnosed_as_if_it_had_been_on_time():
    log = Log(40, source="auv")
    log["a", 12:20] = FAULTY
    run = Run().feed(*live(held_up(log, 10, 25)))
    assert np.array_equal(run.windows(), Run().feed(log.block()).windows())
    assert run.story == episode("source/auv") + episode("m/fault")


def test_backlogs_from_two_sources_are_merged_though_one_is_sent_first():
    run = watch(held_up(imu(), 10, 25), held_up(ctd(), 10, 25))
    assert np.array_equal(run.windows(), watch(imu().sent(), ctd().sent()).windows())
    assert run.monitor.late == 0


def test_a_backlog_that_the_other_source_has_passed_does_not_turn_time_back():
    run = watch(imu().sent(), held_up(ctd(), 10, 25))
    assert run.story == episode("source/ctd")
    assert in_order(run)
    assert run.monitor.late > 0
    assert np.array_equal(run.windows()[:, 0], watch(imu().sent(), ctd().sent()).windows()[:, 0])


def test_a_source_that_lost_what_the_other_kept_through_an_outage_is_still_one_alarm():
    run = watch(held_up(imu(), 10, 25), ctd().without(10, 25).sent())
    assert sorted(run.story) == sorted(episode("source/imu") + episode("source/ctd"))


def test_an_adapter_may_start_late_within_the_grace():
    run = watch(imu().sent(), ctd(30, "c", start=10).sent(), ctd(29, "d", start=10.7).sent())
    assert run.alarms == []
    assert (run.at(8).without, run.verdicts[-1].without) == (("c", "d"), ())


def test_an_adapter_that_starts_after_the_grace_is_one_alarm_that_clears():
    run = watch(imu().sent(), ctd(20, start=20).sent(), startup_grace=5)
    assert run.story == episode("source/unheard")
    assert run.alarms[0].message == "No source has reported c, d."


def test_a_monitor_that_never_gets_data_says_so():
    run = watch([], until=10, startup_grace=5)
    assert (run.story, run.monitor.state) == ([("raised", "source/unheard/m")], "blind")


def test_a_spare_source_takes_over_the_same_channels():
    run = watch(imu().sent(), ctd(10).sent(), ctd(source="spare").sent())
    assert run.flags == {}
    assert run.story == [("raised", "source/ctd")]


def test_one_wild_time_from_a_source_costs_only_a_moment():
    log = Log(40, source="auv")
    blocks = log.sent()
    blocks[40].times[2] += 3600 * SECOND
    run = Run().feed(*live(blocks))
    assert (run.monitor.state, run.verdicts[-1].label) == ("watching", "normal")
    assert run.verdicts[-1].elapsed == pytest.approx(40, abs=1)
    assert run.engine.lifecycle.active() == []


def test_monitors_of_two_vehicles_keep_their_sensors_apart():
    one, other = Log(10, source="one"), Log(10, source="other")
    other["b", 5:], other["a"] = np.nan, FAULTY
    settings = pipeline(monitors={"m": {"sources": ["one"]}, "n": {"sources": ["other"]}})
    run = Run(settings).feed(*live(one.sent(), other.sent()))
    assert run.story == [("raised", "n/fault"), ("raised", "sensor/other/b")]


def test_a_replayed_log_stands_for_the_source_that_a_monitor_names():
    run = Run(pipeline(monitors={"m": {"sources": ["auv"]}})).feed(Log(5).block())
    assert run.labels == {"normal"}
