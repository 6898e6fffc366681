import numpy as np
import pytest

from keelwatch.config.model import ModelInput
from keelwatch.messages import Windows
from tests.stages.rig import WINDOW, Log, Run, pipeline


def test_gaps_are_filled_as_in_the_ae_drsn_paper():
    """Linear inside a window, and from the nearest sample at its edges."""
    log = Log(2.05)
    lost = [0, 1, 7, 15, 16, 17, 18, 37, 38, 39]
    log["a"][lost] = np.nan
    kept = np.setdiff1d(np.arange(WINDOW), lost)
    run = Run().feed(log.block())
    assert np.allclose(run.windows()[0, 0], np.interp(np.arange(WINDOW), kept, log["a"][kept]))
    assert run.verdicts[0].sensor_flags == {"a": ["filled"]}
    assert (run.verdicts[0].without, run.verdicts[0].qartod) == ((), {"a": 1})


def test_a_lost_row_is_filled_like_a_missing_value():
    log = Log(5)
    log.values[30:33] = np.nan
    lost = Run().feed(Log(5).without(1.5, 1.65).block())
    assert np.array_equal(lost.windows(), Run().feed(log.block()).windows())


def test_random_losses_mask_nothing_and_raise_no_alarm():
    log = Log(60)
    log.values[np.random.default_rng(1).random(log.values.shape) < 0.2] = np.nan
    run = Run().feed(log.block())
    assert (run.labels, run.alarms) == ({"normal"}, [])
    assert not any(verdict.without for verdict in run.verdicts)


@pytest.mark.parametrize(("rows", "masked"), [(6, False), (7, True)])
def test_a_gap_longer_than_max_gap_is_masked_and_not_filled(rows, masked):
    log = Log(8)
    log["b"][60 : 60 + rows] = np.nan
    run = Run(pipeline(monitors={"m": {"max_gap": 0.3}})).feed(log.block())
    assert run.at(4).sensor_flags == {"b": ["missing" if masked else "filled"]}
    assert run.at(4).without == (("b",) if masked else ())
    assert run.at(6).sensor_flags == {}
    assert run.alarms == []


def test_a_masked_channel_reaches_the_model_as_its_training_mean():
    log = Log(2.05, "ab")
    log["b"] = np.nan
    inputs = ModelInput("a", center=1, scale=0.1), ModelInput("b", center=12, scale=2)
    [batch] = Run(pipeline("ab"), inputs=inputs).feed(log.block()).of(Windows)
    assert batch.trusted.tolist() == [[1, 0]]
    assert np.allclose(batch.values[0], [(log["a"][:WINDOW] - 1) / 0.1, np.zeros(WINDOW)])


def test_a_command_holds_its_value_through_a_gap():
    log = Log(2)
    log["b", :1], log["b", 1:1.2], log["b", 1.2:] = 0, np.nan, 100
    run = Run(pipeline({"a": {}, "b": {"kind": "command"}})).feed(log.block())
    assert run.windows()[0, 1].tolist() == [0] * 24 + [100] * 16


@pytest.mark.parametrize(("unit", "turn"), [("deg", 360), ("rad", 2 * np.pi)])
@pytest.mark.parametrize("lowest", [0, -0.5])
def test_an_angle_is_filled_the_short_way_round_and_does_not_jump(unit, turn, lowest):
    log = Log(2)
    log["b"] = turn * ((log.seconds - 1) / 10 % 1 + lowest)
    log["b", 0.9:1.1] = np.nan
    run = Run(pipeline({"a": {}, "b": {"kind": "angle", "unit": unit}})).feed(log.block())
    assert np.allclose(np.diff(run.windows()[0, 1]), turn / 200, rtol=1e-3)


def test_a_heading_looks_the_same_in_every_direction():
    def seen(direction):
        log = Log(2, "a")
        log["a"] = (direction + 30 * np.sin(3 * log.seconds)) % 360
        inputs = (ModelInput("a", "angle", center=None),)
        return Run(pipeline({"a": {"kind": "angle"}}), inputs=inputs).feed(log.block()).windows()

    assert np.allclose(seen(5), seen(190), atol=1e-4)


def test_a_position_keeps_its_small_changes():
    log = Log(2, "a")
    log["a"] = 59.123456 + 1e-7 * np.arange(WINDOW)
    inputs = (ModelInput("a", center=59.123456, scale=1e-7),)
    run = Run(pipeline("a"), inputs=inputs).feed(log.block())
    assert np.allclose(run.windows()[0, 0], np.arange(WINDOW), atol=1e-3)
