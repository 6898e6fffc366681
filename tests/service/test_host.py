import pytest

from keelwatch.config.service import ServiceSettings
from keelwatch.messages import SECOND
from keelwatch.service.conditions import Conditions
from keelwatch.service.host import Host

CALM = {"host.cpu": 5, "host.memory": 40, "host.disk_free": 9000, "service.lag": 0}


def changes(tmp_path, readings):
    host = Host(tmp_path, conditions := Conditions())
    found = []
    for second, values in enumerate(readings):
        host.judge(CALM | values, ServiceSettings(), second * SECOND)
        found += [(each.id, each.active) for each in conditions.changes(second * SECOND)]
    return found


@pytest.mark.parametrize(
    ("values", "alarm"),
    [
        ({"host.memory": 99}, "system/memory"),
        ({"host.disk_free": 20}, "system/disk"),
        ({"host.temperature": 101}, "system/temperature"),
        ({"host.cpu": 100, "service.lag": 9}, "system/cpu"),
    ],
)
def test_a_limit_is_an_alarm_only_once_it_has_been_passed_for_a_while(tmp_path, values, alarm):
    assert changes(tmp_path, ([values] * 20 + [{}]) * 5) == []
    assert changes(tmp_path, [values] * 40 + [{}] * 20) == [(alarm, True), (alarm, False)]


def test_other_programs_may_use_the_whole_cpu(tmp_path):
    assert changes(tmp_path, [{"host.cpu": 100}] * 1000) == []


def test_this_computer_can_be_measured(tmp_path):
    values = Host(tmp_path, Conditions()).read(0)
    assert 0 < values["host.memory"] <= 100
    assert values["service.memory"] > 10
