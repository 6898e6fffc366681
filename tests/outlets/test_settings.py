import re
from pathlib import Path

import pytest

from keelwatch.config.load import load_pipeline
from keelwatch.config.outlets import OutletSettings
from keelwatch.errors import KeelwatchError
from keelwatch.outlets.relay import KINDS

BASE = "rate: 1\nchannels: {level: {}}\nmonitors: {tank: {}}\n"


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "boat.yaml").write_text(BASE + text)
        return load_pipeline(tmp_path / "boat.yaml").outlets

    return load


def test_the_manual_has_a_working_example_of_every_kind(load):
    manual = (Path(__file__).parents[2] / "docs/outlets.md").read_text()
    examples = re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL)
    kinds = {each.chosen[0] for example in examples for each in load(example).values()}
    assert kinds == set(KINDS) == set(OutletSettings.__struct_fields__)


@pytest.mark.parametrize(
    "outlet",
    [
        "mqtt: {url: 'mqtt://pilot:hunter2@127.0.0.1'}",
        "mqtt: {username: pilot, password: hunter2}",
        "mqtt: {username: pilot, password_file: hunter2}",
        "mqtt: 'mqtt://pilot:hunter2@127.0.0.1'",
        "signalk: {token: hunter2}",
        "signalk: 'ws://127.0.0.1?token=hunter2'",
        "webhook: {url: 'http://127.0.0.1/?key=hunter2'}",
        "webhook: {url: 'http://127.0.0.1/hooks/hunter2Xk29fLq0ZpW7'}",
        "webhook: 'http://127.0.0.1/hooks/hunter2Xk29fLq0ZpW7'",
        "webhook: {url_file: 'http://127.0.0.1/hunter2'}",
        "nmea0183: {url: 'tcp://pilot:hunter2@127.0.0.1:10110'}",
    ],
)
def test_a_secret_in_a_pipeline_is_refused_and_not_repeated(load, outlet):
    with pytest.raises(KeelwatchError, match="line 6") as refusal:
        load(f"outlets:\n  shore:\n    {outlet}")
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("outlet", "cause"),
    [
        ("{mqtt: }", "write it like `mqtt: {}`"),
        ("{mqtt: {}, signalk: {}}", "give one of"),
        ("{mqtt: {topic: 'a/#'}}", "no # or"),
        ("{mavlink: {url: 'udpout://127.0.0.1:1', system: 255}}", "ground station"),
        ("{mavlink: {url: 'udpout://127.0.0.1:1', component: 1}}", "autopilot"),
        ("{nmea0183: {url: /dev/ttyUSB0}}", "serial:///dev/ttyUSB0"),
        ("{summary: {file: /tmp/a, size: 33}}", "<= 32"),
        ("{webhook: {url: 'ftp://127.0.0.1'}}", "https://"),
    ],
)
def test_a_mistake_is_named(load, outlet, cause):
    with pytest.raises(KeelwatchError, match=re.escape(cause)):
        load(f"outlets: {{shore: {outlet}}}")


def test_the_only_listener_is_on_loopback_unless_told(load):
    assert load("outlets: {a: {prometheus: {}}}")["a"].prometheus.host == "127.0.0.1"
