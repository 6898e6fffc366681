import json
import subprocess
import sys

import numpy as np
import pytest
from typer.testing import CliRunner

from benchmarks.service import rig
from keelwatch import KeelwatchError, Publisher
from keelwatch.cli.app import build_app
from keelwatch.config.load import load_pipeline
from keelwatch.training.dataset import list_recordings


def run(*arguments):
    result = CliRunner().invoke(build_app(), list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def events(*arguments):
    return [json.loads(line) for line in run(*arguments, "--json").splitlines()]


def essence(events):
    return [[event[key] for key in ("seq", "id", "change", "elapsed")] for event in events]


@pytest.fixture
def pipeline(tmp_path):
    return rig.write_pipeline(tmp_path)


@pytest.fixture
def log(tmp_path):
    values = rig.tank(0, 2 * rig.CYCLE).values
    np.savetxt(tmp_path / "log.csv", values, delimiter=",", header="level,row", comments="")
    return tmp_path / "log.csv"


@pytest.fixture
def state(tmp_path, pipeline, log):
    """Of a running service that has had the log."""
    with rig.serving(pipeline, tmp_path / "state"):
        run("publish", pipeline, log, "--speed", 40, "--state-dir", tmp_path / "state")
        yield tmp_path / "state"


def test_a_log_gives_the_same_alarms_published_replayed_and_from_the_black_box(
    pipeline, log, state
):
    live = essence(events("subscribe", "--since", 0, "--no-follow", "--state-dir", state))
    assert len(live) == 3
    assert essence(events("replay", pipeline, log)) == live
    assert essence(events("replay", pipeline, state / "recordings")) == live


def test_an_operator_sees_acknowledges_and_shelves_an_alarm(state):
    at = ("--state-dir", state)
    assert "tank/high: high, unacknowledged" in run("status", *at)
    assert events("ack", "--all", "--by", "mate", *at)[0]["by"] == "mate"
    assert events("shelve", "tank/high", "--for", "30m", *at)[0]["shelved_for"] == 1800
    assert events("status", *at)[0]["worst"] is None
    assert "UNSHELVED" in run("shelve", "tank/high", "--end", *at)
    with pytest.raises(KeelwatchError, match=r"no alarm `tank/hihg`.*tank/high"):
        run("ack", "tank/hihg", *at)
    with pytest.raises(KeelwatchError, match="such as 90s"):
        run("shelve", "tank/high", "--for", "soon", *at)


def test_an_adapters_text_cannot_drive_the_operators_terminal(state):
    with Publisher("evil\x1b[2J", ["other"], state_dir=state) as publisher:
        publisher.send(1)
    assert "evil\\x1b[2J" in run("status", "--state-dir", state)


def test_subscribe_prints_each_line_as_it_comes_and_ends_cleanly(state):
    command = [sys.executable, "-m", "keelwatch", "subscribe", "--json", "--state-dir", state]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert json.loads(process.stdout.readline())["seq"] == 3
        process.terminate()
    assert process.returncode == 0


def test_todays_incident_is_tomorrows_class(tmp_path, pipeline, state):
    output = tmp_path / "data/overflow/incident.csv"
    run("export", state, "--alarm", 1, "--before", 1, "-o", output)
    (recording,) = list_recordings(tmp_path / "data")
    values = np.concatenate([block.values for block in recording.blocks(load_pipeline(pipeline))])
    np.testing.assert_array_equal(values, rig.tank(int(values[0, 1]), len(values)).values)
    assert 20 <= values[0, 1] <= 40 < 80 <= values[-1, 1] < 120
    with pytest.raises(KeelwatchError, match="exists already"):
        run("export", state, "-o", output)
    with pytest.raises(KeelwatchError, match="alarm 9 is not in this recording"):
        run("export", state, "--alarm", 9, "-o", tmp_path / "none.csv")


def test_asking_a_service_that_is_not_there_says_so(tmp_path):
    with pytest.raises(KeelwatchError, match="no service is running at"):
        run("status", "--state-dir", tmp_path)


def test_check_passes_a_good_setup_warns_of_a_misspelt_id_and_changes_nothing(tmp_path):
    pipeline = rig.write_pipeline(tmp_path, alarms={"tank/hihg": {"priority": "low"}})
    assert "did you mean `tank/high`?" in run("check", pipeline, "--state-dir", tmp_path / "new")
    assert list(tmp_path.iterdir()) == [pipeline]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"monitors": {"tank": {"model": "gone"}}}, "no such bundle"),
        ({"service": {"recording": {"min_free_mb": 1e12}}}, "leaves 0 MB"),
        ({"service": {"groups": {"command": "no-such-crew"}}}, "no group `no-such-crew`"),
        ({"service": {"listen": {"key": "gone", "read": ["x"]}}}, "no such key file"),
        ({"service": {"listen": {"key": "tank.yaml", "read": ["x"]}}}, "not a key"),
    ],
)
def test_check_fails_what_would_fail_at_sea(tmp_path, changes, cause):
    with pytest.raises(KeelwatchError, match=cause):
        run("check", rig.write_pipeline(tmp_path, **changes), "--state-dir", tmp_path)
