"""The example node against a real service. ROS itself is a stand-in."""

import runpy
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest

from benchmarks.service import rig

OK, WARN, ERROR, STALE = range(4)


class Node(MagicMock):
    def __init__(self, name):
        super().__init__()
        self.callbacks = {}

    def _get_child_mock(self, **options):
        return MagicMock(**options)

    def create_subscription(self, kind, topic, callback, quality):
        self.callbacks[topic] = callback


class Status(SimpleNamespace):
    OK, WARN, ERROR, STALE = OK, WARN, ERROR, STALE


@pytest.fixture
def node(tmp_path, monkeypatch):
    ros = MagicMock(Node=Node, DiagnosticStatus=Status)
    for name in ("rclpy", "rclpy.node", "rclpy.qos", "diagnostic_msgs.msg", "sensor_msgs.msg"):
        monkeypatch.setitem(sys.modules, name, ros)
    module = runpy.run_path(str(Path(__file__).parents[2] / "docs/platforms/ros_node.py"))
    node = module["Keelwatch"](tmp_path / "state")
    with node.samples, node.queries:
        yield node


def test_a_flat_battery_becomes_an_error_and_silence_is_stale(node, tmp_path):
    def levels():
        node.callbacks["battery"](SimpleNamespace(voltage=11.0, current=2.0))
        node.report()
        return {each.name: each.level for each in node.statuses()}

    monitor = {"rules": {"flat": {"when": [{"channel": "voltage", "below": 12}]}}}
    channels = {"voltage": {}, "current": {}}
    pipeline = rig.write_pipeline(tmp_path, channels=channels, monitors={"power": monitor})
    assert levels() == {"keelwatch/service": STALE}
    with rig.serving(pipeline, tmp_path / "state"):
        rig.until(lambda: levels().get("keelwatch/power/flat") == ERROR)
        assert levels()["keelwatch/service"] == OK
