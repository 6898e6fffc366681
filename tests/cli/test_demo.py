import json
import os
import pty
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from keelwatch.cli.demo.story import CUES, DAMAGE, DROPOUT
from keelwatch.transport.addresses import runtime_directory

DEMO = [sys.executable, "-m", "keelwatch", "demo"]


@contextmanager
def under_way(tmp_path):
    """A demo that has given its first verdict. Once it ends, nothing of it may be left."""
    with subprocess.Popen(
        [*DEMO, "--json"],
        env=os.environ | {"TMPDIR": str(tmp_path)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        process_group=0,
    ) as demo:
        try:
            assert demo.stdout.readline(), demo.stderr.read()
            children = {child.cmdline()[3]: child for child in psutil.Process(demo.pid).children()}
            assert set(children) == {"run", "publish"}
            state = Path(children["run"].cwd())
            yield demo, children
            assert demo.wait(60) != 0
            assert not any(child.is_running() for child in children.values())
            assert not state.exists()
            assert not runtime_directory(state).exists()
            assert "Traceback" not in demo.stderr.read()
        finally:
            with suppress(ProcessLookupError):
                os.killpg(demo.pid, signal.SIGKILL)


def test_each_mishap_raises_and_clears_its_own_alarm_and_no_other(tmp_path):
    # The demo must keep to its own service, whatever the user's shell points at.
    elsewhere = {"KEELWATCH_STATE_DIR": str(tmp_path / "real"), "KEELWATCH_CONNECT": ":"}
    result = subprocess.run(
        [*DEMO, "--json", "--speed", "25"],
        env=os.environ | elsewhere,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    assert not (tmp_path / "real").exists()
    events = [json.loads(line) for line in result.stdout.splitlines()]
    assert all(event["simulated"] for event in events)

    # The test machine may well be hot, slow or full, and the service would say so.
    alarms = [each for each in events if each["type"] == "alarm" and each["kind"] != "system"]
    expected = [
        ("sensor/depth", "raised", DROPOUT.start),
        ("sensor/depth", "cleared", DROPOUT.end),
        ("vehicle/damaged_propeller", "raised", DAMAGE.start),
        ("vehicle/damaged_propeller", "cleared", DAMAGE.end),
    ]
    assert [(each["id"], each["change"]) for each in alarms] == [each[:2] for each in expected]
    for alarm, (_, _, cause) in zip(alarms, expected, strict=True):
        assert cause < alarm["elapsed"] < cause + 20

    verdicts = [each for each in events if each["type"] == "verdict"]
    assert {each["label"] for each in verdicts if each["elapsed"] < DAMAGE.start} == {"normal"}
    assert any("depth" in each["sensor_flags"] for each in verdicts)


def test_a_terminal_gets_the_story_in_order_and_live_gauges():
    reader, writer = pty.openpty()
    environment = os.environ | {"COLUMNS": "80"}
    with subprocess.Popen([*DEMO, "--speed", "25"], stdout=writer, env=environment) as demo:
        os.close(writer)
        output = b""
        with os.fdopen(reader, "rb", 0) as terminal, suppress(OSError):  # How a pty ends.
            while chunk := terminal.read(4096):
                output += chunk
    assert demo.returncode == 0
    text = output.decode()
    assert "simulated" in text.splitlines()[0]
    order = [cue.text for cue in CUES]
    order.insert(-1, "vehicle/damaged_propeller")
    places = [text.index(part) for part in order]
    assert places == sorted(places)
    assert " m/s " in text


@pytest.mark.parametrize(
    "end",
    [
        pytest.param(lambda demo: os.killpg(demo.pid, signal.SIGINT), id="ctrl-c"),
        pytest.param(lambda demo: demo.terminate(), id="sigterm"),
        pytest.param(lambda demo: demo.stdout.close(), id="closed pipe"),
    ],
)
def test_an_early_end_leaves_no_process_or_file(tmp_path, end):
    with under_way(tmp_path) as (demo, _):
        end(demo)


def test_a_child_that_dies_is_named(tmp_path):
    with under_way(tmp_path) as (demo, children):
        children["publish"].kill()
        assert "the demo's adapter failed" in demo.stderr.read()
