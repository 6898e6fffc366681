from typing import get_args

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keelwatch.config.alarms import AlarmPolicy, policy_for
from keelwatch.messages import PRIORITIES, SECOND, AlarmState, Command, Finding
from keelwatch.stages.lifecycle import Lifecycle, LifecycleState, Moment
from keelwatch.stages.transitions import TRANSITIONS


class Panel:
    """A lifecycle driven in a few words. Each step gives `change>state` for every alarm."""

    def __init__(self, state=None, **policies):
        self.lifecycle = Lifecycle(policies, state)
        self.time = 0
        self.alarms = []

    def on(self, name="leak", priority="medium", active=True):
        finding = Finding(id=name, active=active, kind="fault", label=name, priority=priority)
        return self._note(self.lifecycle.observe(finding, self._moment()))

    def off(self, name="leak"):
        return self.on(name, active=False)

    def do(self, action, name="leak", seconds=60):
        command = Command(action=action, id=name, seconds=seconds, by="mate")
        return self._note(self.lifecycle.command(command, self._moment()))

    def wait(self, seconds):
        self.time += seconds
        return self._note(self.lifecycle.advance(self._moment()))

    def _moment(self):
        return Moment(self.time * SECOND, self.time, None)

    def _note(self, alarms):
        self.alarms += alarms
        return " ".join(f"{alarm.change}>{alarm.state}" for alarm in alarms)


def test_by_default_an_episode_is_one_raise_and_one_clear():
    panel = Panel()
    steps = [panel.off(), panel.on(), panel.on(), panel.wait(10**6), panel.off(), panel.off()]
    assert steps == ["", "raised>unacknowledged", "", "", "cleared>returned", ""]


def test_an_alarm_is_forgotten_once_it_is_both_over_and_acknowledged():
    panel = Panel()
    panel.on()
    assert [panel.do("ack"), panel.off()] == ["acknowledged>acknowledged", "cleared>normal"]
    panel.on()
    assert [panel.off(), panel.do("ack")] == ["cleared>returned", "acknowledged>normal"]
    assert not panel.lifecycle.state.entries
    assert panel.alarms[-1].by == "mate"


def test_a_latched_alarm_stays_active_until_it_is_acknowledged():
    panel = Panel(leak=AlarmPolicy(latch=True))
    panel.on()
    assert panel.off() == "latched>latched"
    assert panel.alarms[-1].active
    assert panel.do("ack") == "cleared>normal"
    assert not panel.alarms[-1].active


def test_a_shelved_alarm_is_recorded_in_silence_and_returns_when_its_time_is_up():
    panel = Panel()
    panel.on()
    steps = [panel.do("shelve"), panel.off(), panel.on(), panel.wait(59)]
    assert steps == ["shelved>shelved", "cleared>shelved", "suppressed>shelved", ""]
    assert panel.wait(1) == "unshelved>unacknowledged"
    assert [alarm.sound for alarm in panel.alarms] == [True, False, False, False, True]


@pytest.mark.parametrize("silencer", ["ack", "shelve"])
def test_silencing_a_warning_does_not_mute_the_later_emergency(silencer):
    panel = Panel()
    panel.on(priority="low")
    panel.do(silencer)
    assert panel.on(priority="critical") == "escalated>unacknowledged"
    assert (panel.alarms[-1].sound, panel.alarms[-1].priority) == (True, "critical")


def test_a_condition_that_lasts_escalates_once_and_then_reminds():
    panel = Panel(leak=AlarmPolicy(escalate_after=100, remind_after=500))
    panel.on()
    assert [panel.wait(99), panel.wait(1), panel.wait(900)] == ["", "escalated>unacknowledged", ""]
    assert panel.alarms[-1].priority == "high"
    panel.do("ack")
    assert [panel.wait(499), panel.wait(1)] == ["", "reminded>unacknowledged"]


def test_a_consequence_is_suppressed_only_while_its_cause_lasts():
    panel = Panel(drag=AlarmPolicy(suppressed_by=("le*",)))
    panel.on("leak")
    assert panel.on("drag") == "suppressed>suppressed"
    assert panel.alarms[-1].by == "leak"
    assert panel.off("leak") == "cleared>returned raised>unacknowledged"


def test_two_alarms_that_name_each_other_as_cause_cannot_both_be_hidden():
    panel = Panel(**{"*": AlarmPolicy(suppressed_by=("*",))})
    for name in "abc":
        panel.on(name)
    panel.off("a")
    states = {name: entry.state for name, entry in panel.lifecycle.state.entries.items()}
    assert states == {"a": "returned", "b": "unacknowledged", "c": "suppressed"}


def test_in_a_flood_only_urgent_alarms_sound_and_every_one_is_kept():
    panel = Panel()
    for number in range(12):
        panel.on(f"drip{number}")
    panel.on("fire", "high")
    panel.wait(600)
    panel.on("later")
    assert [alarm.change for alarm in panel.alarms] == ["raised"] * 14
    assert [alarm.sound for alarm in panel.alarms] == [True] * 10 + [False, False, True, True]
    assert [alarm.flood for alarm in panel.alarms] == [False] * 10 + [True, True, True, False]


def test_a_shelf_keeps_its_remaining_time_across_a_reboot():
    before = Panel()
    before.wait(5000)
    before.on()
    before.do("shelve")
    before.wait(40)
    state = msgspec.msgpack.decode(
        msgspec.msgpack.encode(before.lifecycle.state), type=LifecycleState
    )
    state.time = None
    after = Panel(state)
    assert [after.wait(0), after.wait(19), after.wait(1)] == ["", "", "unshelved>unacknowledged"]
    assert after.alarms[0].seq == 3


def test_a_shelf_ends_in_real_time_though_some_source_has_run_a_day_ahead():
    panel = Panel()
    panel.wait(86_400)
    panel.on()
    panel.do("shelve")
    ticks = [panel.lifecycle.advance(Moment(t * SECOND, t, None), SECOND) for t in range(60)]
    assert [len(alarms) for alarms in ticks] == [0] * 59 + [1]


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        (Command(action="ack", id="leek"), "no alarm `leek` is standing (standing: leak)"),
        (Command(action="unshelve", id="leak"), "is not shelved"),
        (Command(action="shelve", id="leak", seconds=601), "at most 600 s"),
        (Command(action="shelve", id="leak", seconds=float("nan")), "at most 600 s"),
    ],
)
def test_a_command_that_makes_no_sense_is_refused_with_a_reason(command, reason):
    panel = Panel(leak=AlarmPolicy(max_shelve=600))
    panel.on()
    assert reason in panel.lifecycle.refusal(command)
    assert panel.lifecycle.command(command, Moment(0, 0, None)) == []


def test_each_setting_comes_from_the_most_specific_policy_that_has_it():
    policies = {
        "sensor/imu[0]": AlarmPolicy(latch=False),
        "*": AlarmPolicy(priority="low", action="Look.", latch=True),
        "sensor/*": AlarmPolicy(priority="high"),
    }
    expected = AlarmPolicy(priority="high", action="Look.", latch=False)
    assert policy_for("sensor/imu[0]", policies) == expected


def test_every_state_can_be_reached_and_left():
    states = set(get_args(AlarmState.__value__))
    assert {to for to, _ in TRANSITIONS.values()} == {origin for origin, _ in TRANSITIONS} == states


names = st.sampled_from("abc")
timers = st.none() | st.integers(1, 90)
policies = st.builds(
    AlarmPolicy,
    latch=st.booleans(),
    escalate_after=timers,
    remind_after=timers,
    suppressed_by=st.lists(names).map(tuple),
)
steps = st.one_of(
    st.tuples(st.just("on"), names, st.sampled_from(PRIORITIES)),
    st.tuples(st.just("off"), names),
    st.tuples(st.just("do"), st.sampled_from(["ack", "shelve", "unshelve"]), names),
    st.tuples(st.just("wait"), st.integers(-20, 70)),
)


@given(st.dictionaries(names, policies), st.lists(steps, min_size=20, max_size=60))
def test_whatever_happens_no_number_is_skipped_and_no_true_condition_is_lost(policies, steps):
    panel, true = Panel(**policies), set()
    for verb, *arguments in steps:
        getattr(panel, verb)(*arguments)
        if verb in ("on", "off"):
            (true.add if verb == "on" else true.discard)(arguments[0])
        assert {finding.id for finding in panel.lifecycle.active()} == true
        states = [panel.lifecycle.state.entries[name].state for name in true]
        assert set(states) != {"suppressed"}
    assert [alarm.seq for alarm in panel.alarms] == list(range(1, len(panel.alarms) + 1))
