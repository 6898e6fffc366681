"""`init` on made-up and real logs."""

import csv

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keelwatch.config.load import parse_pipeline
from keelwatch.errors import KeelwatchError
from keelwatch.sources.logs import read_log
from keelwatch.training.dataset import list_recordings
from keelwatch.training.draft import write_pipeline
from keelwatch.training.survey import choose_window, survey


def save(path, columns):
    path.parent.mkdir(exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    return path


def drafted(data, folder, rate=None):
    found = survey(list_recordings(data), rate)
    write_pipeline(found, folder / "vessel.yaml", "vessel.model")
    return found, parse_pipeline(folder / "vessel.yaml")


@pytest.fixture(scope="module")
def vessel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vessel")
    random, rows = np.random.default_rng(0), np.arange(3000)
    for dive in range(2):
        noise = random.normal(size=(8, len(rows)))
        depth = 5 + 3 * np.sin(rows / 300) + 0.02 * noise[0]
        thrust = np.repeat(random.integers(1300, 1700, 30), 100)
        columns = {
            "time": rows / 10,
            "port": thrust,
            "starboard": thrust,
            "depth [m]": depth,
            "pressure": 101 + 9.8 * depth,
            "altimeter": 20 - 3 * np.sin(rows / 300) + 0.02 * noise[1],
            "compass": (rows / 3 + noise[2]) % 360,
            "psi": (rows / 100 + 0.01 * noise[3] + np.pi) % (2 * np.pi) - np.pi,
            "hull": np.round(15 + rows / 3000, 1),
            "salinity": np.where(rows % 10, np.nan, 35 + noise[4]),
            "packet": rows % 256,
            "millis": rows * 100 + random.integers(0, 5, len(rows)),
            "leak": rows * 0,
            "anomaly": rows * 0,
            "unplugged": rows * np.nan,
            "mode": ["auto"] * len(rows),
        }
        save(folder / f"logs/{dive}.csv", columns | ({"dvl": noise[5]} if dive else {}))
    return drafted(folder / "logs", folder)


def test_kinds_come_from_behaviour(vessel):
    kinds = {name: channel.kind for name, channel in vessel[0].channels.items()}
    measured = dict.fromkeys(["depth", "pressure", "altimeter", "hull", "salinity"], "measured")
    assert kinds == measured | {
        "port": "command", "starboard": "command", "compass": "angle", "psi": "angle"
    }  # fmt: skip


def test_units_and_rates_are_found_but_no_range_is_invented(vessel):
    channels = vessel[1].channels
    assert vessel[1].rate == 10
    assert {n: c.unit for n, c in channels.items() if c.unit} == {"depth": "m", "psi": "rad"}
    assert {n: c.rate for n, c in channels.items() if c.rate} == {"salinity": 1}
    assert not any(channel.range for channel in channels.values())


def test_only_channels_that_share_their_noise_share_a_sensor(vessel):
    sensors = {name: each.sensor for name, each in vessel[1].channels.items() if each.sensor}
    assert sensors == {"depth": "depth", "pressure": "depth"}


def test_what_the_model_should_not_see_is_left_out_and_said_so(vessel):
    found, pipeline = vessel
    assert found.left_out == {
        "counter": ["packet", "millis"],
        "constant": ["leak"],
        "label": ["anomaly"],
        "empty": ["unplugged"],
        "lacking": ["dvl"],
        "text": ["mode"],
    }
    assert pipeline.inputs("machine") == tuple(found.channels)
    assert "Left out of the model, as they only count: packet, millis." in found.report()


def test_a_constant_gets_a_rule_unless_it_is_a_label(vessel):
    ((test,),) = (rule.when for rule in vessel[1].monitors["machine"].rules.values())
    assert (test.channel, test.differs_from) == ("leak", 0)
    assert vessel[1].channels["leak"].kind == "command"


def test_a_column_that_gives_the_label_away_is_left_out(tmp_path):
    for code, label in enumerate(["normal", "worn"]):
        columns = {"time": range(90), "x": np.sin(range(90)), "y": [code] * 90}
        save(tmp_path / label / "a.csv", columns)
    assert drafted(tmp_path, tmp_path)[0].left_out == {"label": ["y"]}


def test_vibration_at_50_khz(tmp_path):
    times = np.arange(30_000) / 50_000
    wave = np.sin(2 * np.pi * 30 * times) + np.random.default_rng(0).normal(0, 0.3, len(times))
    _, pipeline = drafted(save(tmp_path / "a.csv", {"t": times.round(5), "x": wave}), tmp_path)
    monitor = pipeline.monitors["machine"]
    assert (pipeline.rate, pipeline.channels["x"].kind) == (50_000, "vibration")
    assert (monitor.window * 50_000, monitor.hop * 50_000) == pytest.approx((8192, 4096))


@pytest.mark.parametrize(
    ("rate", "length", "vibration", "expected"),
    [
        (20, 195, False, (60, 5)),
        (20, 90, False, (30, 2)),
        (1, 1000, False, (20, 2)),
        (1, 12, False, (4, 1)),
        (12_000, 120_000, True, (2048, 1024)),
        (12_000, 4096, True, (1024, 512)),
    ],
)
def test_windows_suit_the_rate_and_the_logs(rate, length, vibration, expected):
    assert choose_window(rate, length, vibration=vibration) == expected


def test_a_rate_that_is_absent_or_contradicted_is_refused(tmp_path):
    wave = np.sin(range(90))
    with pytest.raises(KeelwatchError, match="give its rate with --rate"):
        drafted(save(tmp_path / "a.csv", {"x": wave}), tmp_path)
    with pytest.raises(KeelwatchError, match="the logs themselves give 1 Hz"):
        drafted(save(tmp_path / "a.csv", {"time": range(90), "x": wave}), tmp_path, rate=20)


@settings(max_examples=40)
@given(
    st.sampled_from(["no", "null", "~", "1e3", "a: b", "x #y", "{z}", "*w", "- v", "it's", "<<"])
    | st.text("#:,{}[]&*!|>'\"%@`\\ é\x1b\x85\u2028xz", min_size=1, max_size=8).map("z{}z".format)
)
def test_any_column_name_stays_text(tmp_path, name):
    columns = {"time": range(30), "wave": np.sin(range(30)), name: [0.1] * 30}
    log = save(tmp_path / "a.csv", columns)
    _, pipeline = drafted(log, tmp_path)
    assert pipeline.compared("machine") == (" ".join(name.split()),)
    assert next(read_log(log, pipeline)).values[0].tolist() == [0, 0.1]


def test_haizhe(data, tmp_path):
    found, pipeline = drafted(data / "haizhe", tmp_path)
    assert (found.rate, found.window, found.hop, found.left_out) == (20, 60, 5, {})
    kinds = {n: c.kind for n, c in pipeline.channels.items() if c.kind != "measured"}
    commands = {f"pwm{number}": "command" for number in "1234"}
    assert kinds == commands | dict.fromkeys(["roll", "pitch", "yaw"], "angle")
    assert [name for name, each in pipeline.channels.items() if each.sensor] == ["depth", "press"]


def test_skab(data, tmp_path):
    found, _ = drafted(data / "skab/valve2", tmp_path)
    assert (found.rate, found.window) == (1, 20)
    assert found.left_out == {"label": ["anomaly", "changepoint"]}
    assert {channel.kind for channel in found.channels.values()} == {"measured"}
