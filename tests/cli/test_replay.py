import json
import subprocess
import sys
from itertools import groupby

import pytest

from keelwatch.config.load import load_pipeline
from keelwatch.engine.replay import replay
from keelwatch.inference.backends import open_scorers
from keelwatch.messages import Alarm, Verdict
from keelwatch.sources.logs import read_log

COMMAND = [sys.executable, "-m", "keelwatch", "replay"]
BOTH = {"type", "monitor", "elapsed", "utc", "sensor_flags", "log"}


def keelwatch_replay(*arguments, cwd=None):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, timeout=120)


def events_of(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.fixture(scope="module")
def dives(data):
    """The events of every HaiZhe dive under the shipped pipeline and bundle."""
    pipeline = load_pipeline("haizhe")
    scorers = open_scorers(pipeline)
    paths = sorted(data.glob("haizhe/*/*.csv"))
    assert len(paths) >= 120
    return {path: list(replay(pipeline, scorers, read_log(path, pipeline))) for path in paths}


@pytest.fixture
def dive(data):
    return data / "haizhe/PropellerDamage_bad/PropellerDamage_bad_0.csv"


@pytest.fixture
def bilge(tmp_path):
    """A pipeline with one rule and no model, and a log in which it trips for good after 5 s."""
    rules = {"wet": {"when": [{"channel": "leak", "above": 0.5}]}}
    pipeline = {"rate": 10, "channels": {"leak": {}}, "monitors": {"hull": {"rules": rules}}}
    (tmp_path / "hull.yaml").write_text(json.dumps(pipeline))
    rows = (f"2024-05-01T12:00:{row / 10:04.1f}Z,{int(row >= 50)}\n" for row in range(100))
    (tmp_path / "wet.csv").write_text("time,leak\n" + "".join(rows))
    return tmp_path


def test_haizhes_own_oddities_raise_no_flag(dives):
    flagged = {
        p.name: e.sensor_flags for p, events in dives.items() for e in events if e.sensor_flags
    }
    assert flagged == {}
    alarms = [each for events in dives.values() for each in events if isinstance(each, Alarm)]
    assert {alarm.kind for alarm in alarms} <= {"fault", "unknown"}


def test_the_first_verdict_of_every_dive_comes_within_four_seconds(dives):
    firsts = [next(e for e in events if isinstance(e, Verdict)) for events in dives.values()]
    assert max(verdict.elapsed for verdict in firsts) < 4
    assert "cannot_assess" not in {verdict.label for verdict in firsts}


def test_json_has_the_promised_fields_and_each_log_is_a_run_of_its_own(dive):
    given = [dive.name, f"./{dive.name}"]
    result = keelwatch_replay("haizhe", *given, "--json", "--verdicts", cwd=dive.parent)
    assert (result.returncode, result.stderr) == (0, "")
    runs = {log: list(each) for log, each in groupby(events_of(result), lambda it: it["log"])}
    assert list(runs) == given
    first, second = ([event | {"log": ""} for event in events] for events in runs.values())
    assert first == second

    verdicts, alarms = ([e for e in first if e["type"] == kind] for kind in ("verdict", "alarm"))
    assert all(verdict.keys() >= BOTH | {"label", "confidence"} for verdict in verdicts)
    assert all(alarm.keys() >= BOTH | {"seq", "id", "change", "kind", "label"} for alarm in alarms)
    assert [alarm["seq"] for alarm in alarms] == list(range(1, len(alarms) + 1))
    assert verdicts[-1]["label"] == dive.parent.name
    assert ("raised", "fault", dive.parent.name) in [
        (a["change"], a["kind"], a["label"]) for a in alarms
    ]


def test_a_dead_sensor_is_named_and_the_fault_is_still_found(dive, tmp_path):
    header, *rows = (line.split(",") for line in dive.read_text().splitlines())
    for row in rows[40:]:
        row[header.index("voltage")] = ""
    (tmp_path / "dive.csv").write_text("\n".join(map(",".join, [header, *rows])))
    alarms = events_of(keelwatch_replay("haizhe", tmp_path / "dive.csv", "--json"))
    assert {(each["type"], each["kind"], each["channel"]) for each in alarms} == {
        ("alarm", "sensor", "voltage"),
        ("alarm", "fault", None),
    }


def test_people_get_the_alarm_its_advice_and_the_last_verdict(dive):
    text = keelwatch_replay("haizhe", dive).stdout
    assert "RAISED vehicle/PropellerDamage_bad" in text
    assert "replace the propeller" in text
    assert "Last verdict of vehicle: PropellerDamage_bad" in text


def test_speed_changes_nothing_and_the_end_of_a_log_emits_nothing(bilge):
    full = keelwatch_replay("hull.yaml", "wet.csv", "--json", cwd=bilge)
    paced = keelwatch_replay("hull.yaml", "wet.csv", "--json", "--speed", 30, cwd=bilge)
    [alarm] = events_of(full)
    assert (alarm["id"], alarm["elapsed"], alarm["utc"]) == (
        "hull/wet",
        5.4,
        "2024-05-01T12:00:05.400Z",
    )
    assert (full.returncode, full.stdout) == (0, paced.stdout)


def test_each_bad_log_is_named_and_the_good_ones_are_still_replayed(bilge):
    bad = {
        "empty.csv": b"",
        "binary.csv": bytes(range(256)),
        "other.csv": b"time,depth\n0,1\n1,2\n",
    }
    for name, content in bad.items():
        (bilge / name).write_bytes(content)
    names = [*bad, "absent.csv", "."]
    result = keelwatch_replay("hull.yaml", *names, "wet.csv", "--json", cwd=bilge)
    complaints = result.stderr.splitlines()
    assert [line.split(": ")[1].split(",")[0] for line in complaints] == names
    assert "leak" in complaints[2]
    assert (result.returncode, [each["log"] for each in events_of(result)]) == (1, ["wet.csv"])


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["wet.csv", "wet.csv"], "wet.csv, line 1"),
        (["hull.yaml", "wet.csv", "--model", "nowhere"], "nowhere"),
    ],
)
def test_a_bad_pipeline_or_bundle_is_one_line_and_a_failure(bilge, arguments, complaint):
    result = keelwatch_replay(*arguments, "--json", cwd=bilge)
    [line] = result.stderr.splitlines()
    assert (result.returncode, result.stdout, complaint in line) == (1, "", True)


def test_events_come_as_they_happen_and_a_closed_pipe_ends_the_replay_quietly(bilge):
    command = [*COMMAND, "hull.yaml", *["wet.csv"] * 500, "--json", "--speed", "50"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=bilge, **pipes) as process:
        assert json.loads(process.stdout.readline())["id"] == "hull/wet"
        assert process.poll() is None
        process.stdout.close()
        assert process.stderr.read() == b""
