import numpy as np
import pytest
from msgspec.structs import replace

from keelwatch.messages import SECOND
from tests.stages.rig import HOP, RATE, WINDOW, Log, Run, episode, pipeline, split

YEAR = 365 * 86_400


def cells(run, channel=0):
    """One channel along the whole grid."""
    windows = run.windows()[:, channel]
    return np.concatenate((windows[0], windows[1:, -run.models["m"].hop :].ravel()))


def test_windows_are_the_samples_themselves_and_none_waits_for_a_later_row():
    log = Log(5)
    run = Run().feed(log.block())
    expected = np.lib.stride_tricks.sliding_window_view(log.values, WINDOW, axis=0)[::HOP]
    assert np.array_equal(run.windows(), expected.astype(np.float32))
    assert [v.elapsed for v in run.verdicts] == log.seconds[WINDOW - 1 :: HOP].tolist()


def test_channels_are_found_by_name_and_strangers_are_ignored():
    log = Log(2, "xdcba")
    assert np.allclose(Run().feed(log.block()).windows()[0], log.values[:, :0:-1].T)


def test_jitter_leaves_no_hole_and_softens_nothing():
    log = Log(10)
    log.times[1:] += np.random.default_rng(0).integers(-20_000_000, 20_000_000, len(log.times) - 1)
    run = Run().feed(log.block())
    assert run.flags == {}
    assert np.allclose(cells(run), log["a"][: len(cells(run))])


def test_repeated_rows_are_counted_and_change_nothing():
    block = Log(5).block()
    twice = replace(block, times=block.times.repeat(2), values=block.values.repeat(2, axis=0))
    run = Run().feed(twice)
    assert run.verdicts == Run().feed(block).verdicts
    assert run.monitor.late == len(block.times)


def test_once_a_stream_has_run_backwards_its_rows_are_put_in_order():
    log = Log(20)
    order = np.arange(len(log.times)).reshape(-1, 4)[:, ::-1].ravel()
    order[:4] = 0, 2, 1, 3
    run = Run().feed(replace(log.block(), times=log.times[order], values=log.values[order]))
    assert run.monitor.late == 1
    assert np.allclose(cells(run)[2:], log["a"][2 : len(cells(run))])
    assert run.verdicts[-1].elapsed >= 18


def test_a_row_later_than_wait_is_counted_and_dropped():
    straggler = Log(0.05, start=1.01)
    straggler["a"] = 100
    run = Run().feed(Log(5).block(), straggler.block(), Log(5, start=5).block())
    assert run.monitor.late == 1
    assert run.windows().max() < 2


def test_a_slow_channel_is_interpolated_without_a_flag():
    log = Log(20)
    log["b"] = np.where(np.arange(len(log.times)) % 4, np.nan, log.seconds)
    run = Run(pipeline({"a": {}, "b": {"rate": 5}})).feed(log.block())
    assert run.flags == {}
    assert np.allclose(run.windows()[0, 1, :-3], log.seconds[: WINDOW - 3])


def test_a_slow_channel_is_masked_until_its_first_sample_and_raises_no_alarm():
    log = Log(60)
    log["b"] = np.nan
    log["b", 9::200] = 24
    run = Run(pipeline({"a": {}, "b": {"rate": 0.1}, "c": {}})).feed(log.block())
    assert run.at(8).without == ("b",)
    assert run.at(10).sensor_flags == {}
    assert run.alarms == []


def lowered(rate, signal, log=None, **channel):
    """A signal at `rate`, through a monitor at 20 Hz, and the time of each of its cells."""
    log = log or Log(10, "a", rate=rate)
    log["a"] = np.where(np.isnan(log["a"]), np.nan, signal(log.seconds))
    run = Run(pipeline({"a": {"rate": rate} | channel})).feed(
        *split(log.block(), round(0.37 * rate))
    )
    last = run.windows()[-1, 0]
    return last, run.verdicts[-1].elapsed - np.arange(WINDOW)[::-1] / RATE


def tone(hertz):
    return lambda seconds: np.sin(2 * np.pi * hertz * seconds)


@pytest.mark.parametrize("rate", [40, 50, 73.3, 200, 25_600])
def test_lowering_the_rate_removes_a_tone_that_would_alias(rate):
    values, _ = lowered(rate, tone(17))
    assert np.abs(values).max() < 0.01


@pytest.mark.parametrize("rate", [30, 40, 50, 73.3, 200, 25_600])
def test_lowering_the_rate_keeps_a_slow_tone_in_size_and_in_time(rate):
    values, seconds = lowered(rate, tone(3))
    assert np.abs(values - tone(3)(seconds)).max() < 0.03


def test_a_source_faster_than_the_pipeline_says_is_filtered_too():
    log = Log(10, "a", rate=200)
    log["a"] = tone(17)(log.seconds)
    assert np.abs(Run(pipeline("a")).feed(log.block()).windows()[-1]).max() < 0.01


def test_a_gap_at_the_very_start_does_not_turn_the_filter_off():
    values, _ = lowered(200, tone(17), Log(10, "a", rate=200).without(0.005, 0.7))
    assert np.abs(values).max() < 0.01


def test_a_fast_channel_that_starts_late_is_filtered():
    log = Log(10, "a", rate=200)
    log["a", :1] = np.nan
    assert np.abs(lowered(200, tone(17), log)[0]).max() < 0.01


def test_a_burst_at_the_start_does_not_smooth_an_ordinary_stream():
    burst, log = Log(0.01, rate=3000), Log(10, start=0.05)
    run = Run().feed(burst.block(), log.block())
    assert run.verdicts[-1].elapsed > 8.5
    assert np.isin(run.windows()[-1, 0], log["a"].astype(np.float32)).all()


def test_a_fast_source_that_slows_to_the_monitors_rate_is_no_longer_filtered():
    slow = Log(10, start=5)
    run = Run(pipeline(rate=200, monitors={"m": {"rate": RATE}}))
    run.feed(Log(5, rate=200).block(), slow.block())
    assert run.verdicts[-1].elapsed > 13.5
    assert np.isin(run.windows()[-1, 0], slow["a"].astype(np.float32)).all()


def test_a_fast_command_keeps_its_edges():
    values, _ = lowered(200, lambda seconds: (seconds > 9) * 4.0, kind="command")
    assert set(values) == {0, 4}


def test_a_fast_angle_is_not_averaged_across_its_wrap():
    values, _ = lowered(200, lambda seconds: (20 * seconds + 180) % 360 - 180, kind="angle")
    assert np.allclose(np.diff(values), 1, atol=0.01)


@pytest.mark.parametrize("hole", [5, 60, 30 * YEAR])
def test_a_hole_of_any_length_is_one_alarm_and_the_diagnosis_resumes(hole):
    run = Run().feed(Log(10).block(), Log(10, start=10 + hole).block())
    assert run.story == episode("source/log")
    assert run.labels == {"normal", "cannot_assess"}
    assert run.verdicts[-1].label == "normal"
    assert run.verdicts[-1].elapsed == pytest.approx(20 + hole, abs=0.5, rel=0)
    assert len(run.verdicts) < 100


def test_a_patient_channel_does_not_make_the_grid_walk_through_years():
    run = Run(pipeline({"a": {"stale_after": 1e9}}, {"m": {"hop": 2}}))
    run.feed(Log(10).block(), Log(10, start=30 * YEAR).block())
    assert run.verdicts[-1].label == "normal"
    assert len(run.verdicts) < 20_000


@pytest.mark.parametrize("start", [-100 * YEAR, -3, 55 * YEAR])
def test_the_origin_of_the_clock_changes_nothing(start):
    def outcome(start):
        log = Log(12, start=start)
        log.values[60:, 1], log.values[::7, 2] = 1, np.nan
        settings = pipeline({"a": {}, "b": {"stuck_after": 1}, "c": {}})
        return Run(settings).feed(*split(log.block(), 3))

    shifted, plain = outcome(start), outcome(0)
    assert (shifted.verdicts, shifted.alarms) == (plain.verdicts, plain.alarms)
    assert plain.story == [("raised", "sensor/b")]


def test_rows_that_are_each_a_day_apart_are_never_called_healthy():
    log = Log(2)
    log.times = np.arange(len(log.times)) * 86_400 * SECOND
    run = Run().feed(log.block())
    assert run.labels == {"cannot_assess"}
    assert run.story == [("raised", "source/log")]
