import functools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keelwatch.config.load import load_pipeline
from keelwatch.errors import KeelwatchError
from keelwatch.messages import SECOND
from keelwatch.simulation.dive import simulate
from keelwatch.simulation.faults import FAULT_KINDS, Dropout, Fault
from keelwatch.simulation.sensors import CHANNELS, SENSORS, UNITS
from keelwatch.simulation.vehicle import RATE, Thruster

PIPELINE = load_pipeline("simulated-auv")
LOW_BATTERY = PIPELINE.monitors["vehicle"].rules["low_battery"].when[0].below


def rows(*args, **options):
    return np.concatenate([block.values for block in simulate(*args, **options)])


def dive(*args, **options):
    return dict(zip(CHANNELS, rows(*args, **options).T, strict=True))


@functools.cache
def five_minutes(kind=None):
    return dive(300, 1, [Fault(kind)] if kind else [])


@pytest.fixture(scope="module")
def ten_hours():
    return dive(10 * 3600, 2)


def settled(**wear):
    """A thruster after five seconds at half command, and its thrust."""
    thruster = Thruster(**wear)
    return thruster, [thruster.step(0.5, 1.0) for _ in range(5 * RATE)][-1]


def test_blocks_are_evenly_spaced_from_zero_and_match_the_pipeline():
    blocks = list(simulate(25.5, 0))
    times = np.concatenate([block.times for block in blocks])
    assert times.tolist() == list(range(0, int(25.5 * SECOND), SECOND // RATE))
    assert {(b.source, b.channels, b.units) for b in blocks} == {("simulated-auv", CHANNELS, UNITS)}
    assert [(name, each.unit) for name, each in PIPELINE.channels.items()] == [
        *zip(CHANNELS, UNITS, strict=True)
    ]


@settings(max_examples=10)
@given(st.integers(0, 2**32), st.floats(0.1, 30), st.sampled_from(FAULT_KINDS))
def test_a_dive_depends_on_neither_its_length_nor_a_fault_still_to_come(seed, seconds, kind):
    short = rows(seconds, seed)
    np.testing.assert_array_equal(rows(40, seed, [Fault(kind, start=seconds)])[: len(short)], short)
    assert not np.array_equal(rows(seconds, seed + 1), short)


def test_ten_hours_stay_within_every_sensors_range_and_under_water(ten_hours):
    for name, channel in PIPELINE.channels.items():
        low, high = channel.range or (-180, 360)
        assert low <= ten_hours[name].min() <= ten_hours[name].max() <= high, name
    assert ten_hours["depth"].min() > 2
    assert not ten_hours["leak"].any()


def test_the_mission_sprints_hovers_changes_depth_and_crosses_north(ten_hours):
    assert 0.05 < np.mean(ten_hours["speed"] < 0.3) < 0.3
    assert ten_hours["speed"].max() > 1.2
    assert np.ptp(ten_hours["depth"]) > 20
    assert np.abs(np.diff(ten_hours["heading"])).max() > 359
    assert 0 <= ten_hours["heading"].min() < ten_hours["heading"].max() < 360


def test_the_battery_runs_down_each_hour_yet_lasts_ten(ten_hours):
    assert np.all(np.diff(ten_hours["voltage"].reshape(10, -1).mean(axis=1)) < 0)
    assert ten_hours["voltage"].min() > LOW_BATTERY
    assert 20 < dive(60, 2, charge=0.0)["voltage"].mean() < LOW_BATTERY


def test_the_battery_sags_under_load():
    healthy = five_minutes()
    assert np.corrcoef(healthy["current"], healthy["voltage"])[0, 1] < -0.9


def test_the_motor_warms_slowly_and_levels_off(ten_hours):
    warmth = ten_hours["motor_temp"] - ten_hours["motor_temp"][0]
    assert warmth[60 * RATE] < 3
    assert 5 < warmth[3600 * RATE :].min() < warmth.max() < 25


def test_heading_is_the_integral_of_yaw_rate():
    healthy = five_minutes()
    turned = np.unwrap(healthy["heading"], period=360) - healthy["heading"][0]
    np.testing.assert_allclose(np.cumsum(healthy["yaw_rate"]) / RATE, turned, atol=3)


def test_readings_have_each_sensors_resolution():
    for name, values in five_minutes().items():
        np.testing.assert_allclose(values, values.round(SENSORS[name].decimals), atol=1e-9)


def test_a_thruster_lags_its_command():
    assert Thruster().step(0.5, 1.0) < 0.1 * settled()[1]


def test_each_kind_of_wear_costs_thrust_in_its_own_way():
    sound, thrust = settled()
    (damaged, weak, fouled), thrusts = zip(
        settled(damaged=0.7), settled(weak=0.7), settled(fouled=0.7), strict=True
    )
    assert max(thrusts) < 0.8 * thrust
    assert max(weak.speed, fouled.speed) < sound.speed < damaged.speed
    assert max(weak.power, damaged.power) < sound.power < fouled.power
    assert max(weak.shake(), fouled.shake()) < sound.shake() < damaged.shake() / 5


@pytest.mark.parametrize("kind", FAULT_KINDS)
def test_the_autopilot_flies_the_same_mission_through_a_fault(kind):
    for name, tolerance in (("depth", 0.2), ("speed", 0.05)):
        assert np.abs(five_minutes(kind)[name] - five_minutes()[name]).mean() < tolerance


def test_a_weak_thruster_breaks_a_relation_while_values_stay_ordinary(ten_hours):
    weak = five_minutes("weak_thruster")
    for name in ("cmd_port", "rpm_port", "current", "accel_z", "speed"):
        ordinary = (ten_hours[name].min() <= weak[name]) & (weak[name] <= ten_hours[name].max())
        assert ordinary.mean() > 0.95, name
    gains = [each["rpm_port"].sum() / each["cmd_port"].sum() for each in (weak, five_minutes())]
    assert gains[0] < 0.8 * gains[1]


def test_added_weight_turns_the_vertical_thrusters_from_pushing_down_to_lifting():
    assert five_minutes("added_weight")["cmd_bow"].mean() < 0 < five_minutes()["cmd_bow"].mean()


def test_a_damaged_propeller_shakes_the_hull_only_while_the_fault_lasts():
    shaking = dive(90, 1, [Fault("damaged_propeller", 30, 60)])["accel_z"].reshape(3, -1).std(1)
    assert shaking[1] > 3 * max(shaking[0], shaking[2])


def test_a_dropout_blanks_one_channel_and_changes_nothing_else():
    expected = rows(30, 1)
    expected[8 * RATE : 12 * RATE, CHANNELS.index("depth")] = np.nan
    np.testing.assert_array_equal(rows(30, 1, [Dropout("depth", 8, 12)]), expected)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Fault("kraken"), "no fault `kraken`"),
        (lambda: Fault("added_weight", severity=2), "from 0 to 1"),
        (lambda: Dropout("sonar"), "no channel `sonar`"),
    ],
)
def test_a_fault_that_cannot_be_simulated_is_refused(build, message):
    with pytest.raises(KeelwatchError, match=message):
        build()
