import numpy as np
import pytest

from keelwatch.config.model import SeverityScale
from keelwatch.engine.engine import Engine
from keelwatch.messages import Command
from tests.stages.rig import Log, Run, pipeline, score, split

SCALE = SeverityScale(least=10, worst=40, growth=6)


def graded(values, trusted):
    """The severity is the level of the first channel."""
    severity = values[:, 0].mean(axis=1) / SCALE.worst
    return np.c_[score(values, trusted), np.zeros(len(values)), severity]


def watching(priority="low"):
    settings = pipeline(alarms={"m/fault": {"priority": priority}})
    return Run(settings, scorer=graded, severities={"fault": SCALE})


def wear(*levels, start=0):
    """Each level for 20 s, reached over 2 s."""
    log = Log(20 * len(levels), start=start)
    corners = start + np.array([[20 * n + 2, 20 * n + 20] for n in range(len(levels))]).ravel()
    log["a"] += np.interp(log.seconds, corners, np.repeat(levels, 2)) - 1
    return log


def changes(run):
    return [(alarm.change, alarm.priority) for alarm in run.alarms if alarm.id == "m/fault"]


def test_a_verdict_has_the_severity_of_its_fault_within_the_range_that_was_taught():
    run = watching().feed(wear(1, 7, 20, 90).block())
    severities = [run.at(seconds).severity for seconds in (19, 39, 59, 79)]
    assert severities == [None, 10, pytest.approx(20, abs=0.1), pytest.approx(40, abs=0.1)]


@pytest.mark.parametrize("level", [10, 25, 40])
def test_a_steady_fault_is_raised_with_its_severity_and_never_escalates(level):
    run = watching().feed(wear(1, level, level, 1).block())
    assert changes(run) == [("raised", "low"), ("cleared", "low")]
    assert f"severity {run.alarms[0].severity:.3g} of 40" in run.alarms[0].message


def test_each_step_of_growth_escalates_and_at_critical_it_still_sounds():
    run = watching("medium").feed(wear(10, 17, 25, 33).block())
    assert changes(run) == [
        ("raised", "medium"),
        ("escalated", "high"),
        ("escalated", "critical"),
        ("escalated", "critical"),
    ]
    before, after = run.alarms[:2]
    assert after.severity >= before.escalates_at == pytest.approx(16, abs=0.1)
    assert after.message.startswith("It has grown worse.")
    assert all(alarm.sound for alarm in run.alarms)


def test_a_fault_near_the_worst_has_nowhere_to_escalate():
    assert watching().feed(wear(38).block()).alarms[0].escalates_at is None


def test_one_bad_moment_is_not_growth():
    log = wear(10, 10)
    log["a", 25:25.3] += 55
    assert changes(watching().feed(log.block())) == [("raised", "low")]


def test_growth_calls_again_an_operator_who_has_acknowledged():
    first, second = split(wear(10, 18).block(), 400)
    run = watching().feed(first, Command(action="ack", id="m/fault"), second)
    assert [change for change, _ in changes(run)] == ["raised", "acknowledged", "escalated"]


def test_growth_while_the_service_was_down_escalates():
    run = watching().feed(wear(10).block())
    run.engine = Engine(run.pipeline, run.models, run.engine.state.alarms)
    assert changes(run.feed(wear(18, start=30).block())) == [
        ("raised", "low"),
        ("escalated", "medium"),
    ]


def test_blocks_and_snapshots_change_nothing():
    block, pieces = wear(10, 18, 26).block(), watching()
    for each in split(block, 77):
        pieces.feed(each).restore()
    assert pieces.alarms == watching().feed(block).alarms
