"""From a manifest's severities to an alarm that escalates, on a simulated pump."""

import dataclasses
from functools import cache

import numpy as np
import pytest
from msgspec.structs import replace

from keelwatch.inference.backends import open_scorer
from keelwatch.inference.bundle import Bundle
from keelwatch.training.architectures import GRADING
from keelwatch.training.export import write_bundle
from keelwatch.training.severity import grade
from keelwatch.training.takes import Take
from keelwatch.training.train import train
from tests.training.pump import Watch, pump, recipe, scorer_of, take_of, takes


def scale_of(*severities):
    _, scales, notes = grade([Take("log", "wear", "log", (), "", each) for each in severities])
    return (scales["wear"].least, scales["wear"].worst) if scales else notes


@pytest.mark.parametrize(
    ("severities", "scale"),
    [
        ((0.021, 0.007, None), (0.007, 0.021)),
        (("25 %", "100%"), (25, 100)),
        (("0,5 mm", "2 MM"), (0.5, 2)),
        (("Slight", "SEVERE", "medium"), (1, 3)),
    ],
)
def test_severities_are_read_as_people_write_them(severities, scale):
    assert scale_of(*severities) == scale


@pytest.mark.parametrize(
    ("severities", "cause"),
    [
        ((1.0, 1.0), "two severities or more"),
        (("1 mm", "2 in"), "one unit"),
        (("low", 2.0), "one unit"),
        (("1,000", "2"), "cannot rank '1,000'"),
        ((-1.0, 2.0), "cannot rank -1"),
        (("awful", "low"), "cannot rank 'awful'"),
    ],
)
def test_severities_that_cannot_be_ranked_are_left_out_with_the_cause(severities, cause):
    assert cause in scale_of(*severities)[0]


def clogged(seed, *percents):
    """40 s at each loss of flow."""
    log = pump(40 * len(percents), seed)
    loss = np.repeat(percents, len(log.times) // len(percents)) / 100
    log["flow"] *= 1 - loss
    log["pressure"] *= 1 + loss
    return log


def graded_takes():
    levels = enumerate([20.0, 35.0, 50.0] * 3)
    faulty = [replace(take_of(clogged(n, each), "clog"), severity=each) for n, each in levels]
    return takes("normal", 3, 80) + faulty


@cache
def trained(arch):
    return train(dataclasses.replace(recipe(epochs=20), arch=arch), graded_takes())


@pytest.mark.parametrize("arch", sorted(GRADING))
def test_a_growing_fault_is_measured_and_its_alarm_escalates(arch, tmp_path):
    write_bundle(tmp_path, trained(arch).spec, trained(arch).network, card="")
    watch = Watch(open_scorer(Bundle.load(tmp_path)), clogged(50, 20, 20, 48))
    for start, percent in [(20, 20), (100, 48)]:
        told = [each.severity for each in watch.between(start, start + 20) if each.severity]
        assert np.median(told) == pytest.approx(percent, abs=5)
    own = [alarm for alarm in watch.alarms if alarm.id == "m/clog"]
    assert [alarm.change for alarm in own[:2]] == ["raised", "escalated"]
    assert (own[1].priority, own[1].elapsed > 80) == ("critical", True)


def test_the_default_model_tells_severity_without_one_sensor_and_abstains_without_two():
    log = clogged(51, 35, 35)
    log["flow", 20:] = log["current", 60:] = np.nan
    watch = Watch(scorer_of(trained("default")), log)
    assert watch.between(50, 55)[0].severity == pytest.approx(35, abs=5)
    assert {(each.label, each.severity) for each in watch.between(70)} == {("clog", None)}


@pytest.mark.parametrize(
    ("arch", "data", "note"),
    [
        (
            "ae-drsn",
            graded_takes,
            "does not learn severity; for that, use --arch as-lslf or default",
        ),
        ("as-lslf", lambda: takes("normal", 2, 20) + takes("clog", 2, 20), "dropped its severity"),
    ],
)
def test_training_says_when_severity_goes_unlearned(arch, data, note):
    result = train(dataclasses.replace(recipe(epochs=1), arch=arch), data())
    assert note in result.warnings[0]
    assert not result.spec.severities
