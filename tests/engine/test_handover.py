import pytest
from msgspec.structs import replace

from benchmarks.service import rig
from keelwatch.config.load import load_pipeline
from keelwatch.engine.engine import Engine
from keelwatch.engine.handover import orphans, reloaded
from keelwatch.engine.replay import drive
from keelwatch.messages import SECOND, Tick


@pytest.fixture
def load(tmp_path):
    return lambda **monitors: load_pipeline(rig.write_pipeline(tmp_path, monitors=monitors))


def feed(engine, start, rows):
    scorers = dict.fromkeys(engine.monitors, rig.Model())
    return list(drive(engine, scorers, replace(rig.tank(start, rows), source="tank")))


def test_an_unchanged_monitor_does_not_notice_a_reload(load):
    models = {"tank": rig.Model.spec}
    plain, old = Engine(load(tank=rig.TANK), models), Engine(load(tank=rig.TANK), models)
    assert feed(plain, 0, 47) == feed(old, 0, 47)
    new = reloaded(old, load(tank=rig.TANK, other={"hop": 1}), models)
    assert orphans(new) == []
    assert feed(new, 47, 200) == feed(plain, 47, 200) != []


def test_a_changed_monitor_does_not_raise_its_alarm_again_but_can_clear_it(load):
    old = Engine(load(tank=rig.TANK), {})
    assert [alarm.change for alarm in feed(old, 0, 60)] == ["raised"]
    new = reloaded(old, load(tank=rig.TANK | {"hop": 0.5}), {})
    assert orphans(new) == []
    assert [(alarm.seq, alarm.change) for alarm in feed(new, 60, 50)] == [(2, "cleared")]


@pytest.mark.parametrize("monitors", [{"renamed": rig.TANK}, {"tank": rig.TANK | {"rules": {}}}])
def test_an_alarm_that_the_new_pipeline_lacks_is_ended(load, monitors):
    feed(old := Engine(load(tank=rig.TANK), {}), 0, 60)
    ended = orphans(reloaded(old, load(**monitors), {}))
    assert [(finding.id, finding.active) for finding in ended] == [("tank/high", False)]
    assert [finding.id for finding in old.lifecycle.active()] == ["tank/high"]


def test_a_monitor_added_late_is_given_time_for_its_first_data(load):
    old = Engine(load(tank=rig.TANK), {})
    feed(old, 0, 10)
    assert old.feed(Tick(0)) == old.feed(Tick(10**6 * SECOND)) == []
    new = reloaded(old, load(tank=rig.TANK, other={}), {})
    assert new.feed(Tick((10**6 + 1) * SECOND)) == []
