"""Each sensor check, on channel `b` of a vessel whose other channels are well."""

import re
from typing import NamedTuple

import numpy as np
import pytest

from keelwatch.stages.flags import SUSPECT
from tests.stages.rig import Log, Run, episode, pipeline, split

pytestmark = pytest.mark.filterwarnings("error")

START, END = 10, 30
FAILING = ("b", slice(START, END))


def every(nth, value):
    return lambda good: np.where(np.arange(len(good)) % nth, good, value)


class Case(NamedTuple):
    damage: object
    declared: dict
    """The setting of the pipeline that catches it."""
    learned: dict
    """The limit of a bundle that catches it."""
    qartod: int


CASES = {
    "stale": Case(lambda good: good * np.nan, {}, {}, 9),
    "missing": Case(lambda good: np.where(np.arange(len(good)) % 30 < 15, np.nan, good), {}, {}, 9),
    "wrong_rate": Case(lambda good: every(5, good)(good * np.nan), {}, {}, 3),
    "out_of_range": Case(lambda good: good + 65535, {"range": [0, 30]}, {}, 4),
    "stuck": Case(lambda good: good[0], {"stuck_after": 1}, {"stuck": 1}, 4),
    "spike": Case(every(13, 4), {"spike": 1}, {"spike": 1}, 3),
    "rate_of_change": Case(
        lambda good: good + 3 * (np.arange(len(good)) // 15 % 2),
        {"max_change": 30},
        {"rate_of_change": 30},
        3,
    ),
    "clipping": Case(lambda good: good.clip(0.95, 1.05), {}, {"clipping": 0.4}, 3),
    "noisy": Case(lambda good: 10 * good - 9, {"noise": [0, 0.4]}, {"noisy": 0.4}, 3),
    "quiet": Case(lambda good: 1 + good / 100, {"noise": [0.02, 9]}, {"quiet": -0.02}, 3),
}
LIVELY = {name: {"quiet": -0.02} for name in "acd"}


def failing(reason, declared=None, learned=None):
    log = Log(40)
    log[FAILING] = CASES[reason].damage(log[FAILING])
    settings = pipeline({"a": {}, "b": {"unit": "V"} | (declared or {}), "c": {}, "d": {}})
    return Run(settings, limits=LIVELY | {"b": learned or {}}).feed(log.block())


def caught(reason):
    case = CASES[reason]
    return failing(reason, None if case.learned else case.declared, case.learned)


@pytest.mark.parametrize("reason", CASES)
def test_a_failure_is_flagged_raises_one_alarm_and_recovers(reason):
    run, case = caught(reason), CASES[reason]
    raised, cleared = run.alarms
    assert run.story == episode("sensor/b")
    assert (raised.kind, raised.channel, raised.label) == ("sensor", "b", reason)
    assert START < raised.elapsed < START + 8 < END < cleared.elapsed
    assert {each.channel for each in raised.evidence} == {"b"}

    during = run.at(END - 1)
    assert reason in during.sensor_flags["b"]
    assert during.qartod == {"b": case.qartod}
    assert during.without == ("b",) or case.qartod == SUSPECT
    assert run.labels == {"normal"}
    assert run.at(START).sensor_flags == run.verdicts[-1].sensor_flags == {}


@pytest.mark.parametrize("reason", [name for name, case in CASES.items() if case.declared])
def test_a_limit_in_the_pipeline_needs_no_training_and_overrides_the_bundles(reason):
    lax = dict.fromkeys(CASES[reason].learned, 1000000.0)
    assert failing(reason, CASES[reason].declared, lax).alarms[0].label == reason


def test_a_limit_in_the_pipeline_can_also_be_looser_than_the_bundles():
    assert failing("spike", {"spike": 10}, {"spike": 1}).flags == {}


@pytest.mark.parametrize("reason", [name for name in CASES if name not in ("stale", "missing")])
def test_skip_turns_a_check_off(reason):
    case = CASES[reason]
    run = failing(reason, case.declared | {"skip": [reason]}, case.learned)
    assert reason not in run.flags.get("b", ())
    assert run.alarms == []


def test_stale_after_sets_when_a_dead_channel_is_named():
    raised = failing("stale", {"stale_after": 3}).alarms[0]
    assert (raised.label, raised.elapsed) == ("stale", pytest.approx(START + 3.25, abs=0.3))


MESSAGES = {
    "stale": r"b has stopped reporting: time without a good sample [\d.]+ s \(usual up to 0.05",
    "missing": r"b has gaps too long to fill: rate [\d.]+ Hz \(usual 20\)\.",
    "wrong_rate": r"b reports too seldom: rate 4 Hz \(usual 20\)\.",
    "out_of_range": r"b reads outside its range of 0 to 30 V: last good reading [\d.]+ V\.",
    "spike": r"b keeps spiking by more than 1 V: spikes (1.5|2) a second\.",
    "rate_of_change": r"b keeps jumping by more than 30 V a second: jumps (1|1.5) a second\.",
    "stuck": r"b is stuck at one value: reading [\d.]+ V\. The diagnosis goes on without it\.",
    "noisy": r"b is far noisier than usual: noise [\d.]+ V\. Either the sensor or what it measures",
}


@pytest.mark.parametrize("reason", MESSAGES)
def test_an_alarm_names_the_channel_the_reason_and_the_evidence(reason):
    raised, cleared = caught(reason).alarms
    assert re.match(MESSAGES[reason], raised.message), raised.message
    assert cleared.message == "b is trusted again."


def test_a_check_that_the_machine_could_trip_too_only_suspects_the_sensor():
    assert caught("noisy").alarms[0].suspects == ("b",)
    assert caught("stale").alarms[0].suspects == ()


@pytest.mark.parametrize(
    ("setting", "reason"), [({"spike": 1}, "spike"), ({"range": [0, 3]}, "out_of_range")]
)
def test_one_wild_sample_is_flagged_and_repaired_without_an_alarm(setting, reason):
    log = Log(20)
    log["b"][203] = 500
    run = Run(pipeline({"a": {}, "b": setting})).feed(log.block())
    assert reason in run.flags["b"]
    assert run.windows().max() < 2
    assert run.alarms == []


def test_a_step_is_not_a_spike():
    log = Log(20)
    log["b", 10:] += 50
    assert Run(pipeline({"a": {}, "b": {"spike": 1}})).feed(log.block()).flags == {}


def test_the_change_across_a_gap_is_spread_over_the_gap():
    log = Log(10)
    log["b"] = 10 * log.seconds
    log["b", 5:5.3] = np.nan
    run = Run(pipeline({"a": {}, "b": {"max_change": 11}})).feed(log.block())
    assert run.flags == {"b": {"filled"}}


def test_equal_values_on_both_sides_of_a_gap_are_not_stuck():
    log = Log(20)
    log["b", 5:8], log["b", 5.05:7.95] = 1, np.nan
    run = Run(pipeline({"a": {}, "b": {"stuck_after": 1}})).feed(log.block())
    assert "stuck" not in run.flags["b"]


def test_a_spike_between_two_cells_of_a_slower_grid_is_still_flagged():
    log = Log(10, rate=200)
    log["b"][1003] = 50
    settings = pipeline({"a": {}, "b": {"spike": 5}}, {"m": {"rate": 20}}, rate=200)
    assert Run(settings).feed(log.block()).flags == {"b": {"spike"}}


def test_a_still_command_is_no_failure():
    log = Log(60)
    log["b"] = 1500
    run = Run(pipeline({"a": {}, "b": {"kind": "command"}, "c": {}}), limits=LIVELY)
    assert run.feed(log.block()).flags == {}


def test_an_angle_that_hovers_at_its_wrap_is_no_failure():
    log = Log(30)
    log["b"] = (log["b"] - 1) % 360 - 180
    limits = {"b": {"spike": 1, "rate_of_change": 30, "noisy": 0.4, "clipping": 0.4}}
    run = Run(pipeline({"a": {}, "b": {"kind": "angle"}}), limits=limits).feed(log.block())
    assert np.ptp(log["b"]) > 359
    assert run.flags == {}


def test_a_coarse_sensor_is_neither_clipping_nor_stuck():
    log = Log(60)
    log["b"] = np.round(np.sin(log.seconds) + log["b"] / 10)
    run = Run(limits={"b": {"stuck": 8, "clipping": 0.4}}).feed(log.block())
    assert run.flags == {}


def test_a_sensor_that_touches_its_rail_now_and_then_is_no_failure():
    log = Log(60)
    log["b"] = log["b"].clip(max=1.15)
    assert Run(limits={"b": {"stuck": 1, "clipping": 0.4}}).feed(log.block()).flags == {}


def test_an_idle_vehicle_is_no_failure():
    log = Log(40)
    log.values[200:] = 1 + log.values[200:] / 100
    log["b", 10:] = 1
    limits = {name: {"quiet": -0.02, "stuck": 1} for name in "abcd"}
    run = Run(limits=limits).feed(log.block())
    assert (run.flags, run.alarms) == ({}, [])


def test_noise_on_every_channel_is_not_blamed_on_any_sensor():
    log = Log(30)
    log.values[200:] = 9 * log.values[200:] - 8
    run = Run(limits={name: {"noisy": 0.4} for name in "abcd"}).feed(log.block())
    assert run.alarms == []
    assert not any(verdict.without for verdict in run.verdicts)


def test_channels_of_one_sensor_are_masked_together():
    log = Log(10)
    log["b", 5:] = np.nan
    channels = {"a": {}, "b": {"sensor": "gauge"}, "c": {"sensor": "gauge"}, "d": {}}
    assert Run(pipeline(channels)).feed(log.block()).verdicts[-1].without == ("b", "c")


@pytest.mark.parametrize("value", [np.inf, -np.inf, 1e308, np.finfo(np.float32).max])
def test_an_infinite_reading_is_a_bad_sensor_and_not_a_fault(value):
    log = Log(30)
    log["a", 5:20] = value
    run = Run().feed(log.block())
    assert run.story == episode("sensor/a")
    assert run.alarms[0].label == "out_of_range"
    assert run.labels == {"normal"}


@pytest.mark.parametrize("skip", [[], ["out_of_range"]])
@pytest.mark.parametrize("rate", [20, 100])
def test_wild_values_of_every_kind_give_finite_windows_and_no_warning(skip, rate):
    log = Log(20, rate=rate)
    wild = [np.inf, -np.inf, np.nan, 1e308, -1e308, 9e29, -9e29, 5e-324, 0, 1]
    log.values[:] = np.random.default_rng(0).choice(wild, log.values.shape)
    kinds = dict(zip("abcd", ("measured", "angle", "command", "vibration"), strict=True))
    channels = {name: {"kind": kind, "skip": skip} for name, kind in kinds.items()}
    rules = {"odd": {"when": [{"channel": "a", "differs_from": 0}]}}
    limits = dict.fromkeys(("stuck", "spike", "rate_of_change", "clipping", "noisy"), 1)
    run = Run(pipeline(channels, {"m": {"rules": rules}}), limits=dict.fromkeys("abcd", limits))
    assert np.isfinite(run.feed(*split(log.block(), 33)).windows()).all()
    assert all(np.isfinite(each.observed) for alarm in run.alarms for each in alarm.evidence)
