import re
import subprocess
import sys
from pathlib import Path

from benchmarks.service import rig
from keelwatch import Client, Heartbeat, Notice, Subscriber
from keelwatch.storage import journal


def drain(subscriber, count):
    heard = []
    rig.until(lambda: heard.append(subscriber.receive(1)) or len(rig.alarms_in(heard)) >= count)
    return heard


def seqs(heard):
    return [alarm.seq for alarm in rig.alarms_in(heard)]


def notices(heard):
    return [each.kind for each in heard if isinstance(each, Notice)]


def test_a_late_subscriber_gets_the_active_alarms_and_then_live_ones(pipeline, state):
    with rig.serving(pipeline, state):
        rig.play(state, 2 * rig.CYCLE)
        with Subscriber(state) as subscriber:
            assert seqs(drain(subscriber, 1)) == [3]
            Client(state).ack("tank/high")
            assert seqs(drain(subscriber, 1)) == [4]
        with Subscriber(state, since=1) as subscriber:
            assert seqs(subscriber.backlog()) == [2, 3, 4]


def test_one_who_waited_for_the_service_misses_nothing_from_its_first_moments(pipeline, state):
    with Subscriber(state) as subscriber, rig.serving(pipeline, state):
        rig.play(state, 2 * rig.CYCLE)
        assert seqs(drain(subscriber, 3)) == [1, 2, 3]


def test_a_stalled_subscriber_delays_nobody_and_then_gets_everything(pipeline, state):
    total = 3999  # More than the sockets' queues hold.
    with rig.serving(pipeline, state), Subscriber(state, since=0) as stalled:
        rig.until(lambda: isinstance(stalled.receive(1), Heartbeat))
        with rig.listening(state, since=0) as heard:
            rig.play(state, 2000 * rig.CYCLE, block=50 * rig.CYCLE)
            rig.until(lambda: len(seqs(heard)) == total)
        late = [alarm.seq for _, alarm in zip(range(total), stalled.alarms(), strict=False)]
    assert late == seqs(heard) == list(range(1, total + 1))


def test_a_subscriber_outlives_a_restart_and_says_when_the_heartbeat_stops(pipeline, state):
    with rig.listening(state, since=0, patience=1.5) as heard:
        with rig.serving(pipeline, state):
            rig.play(state, rig.CYCLE)
            rig.until(lambda: seqs(heard) and isinstance(heard[-1], Heartbeat))
        rig.until(lambda: notices(heard)[-1:] == ["silent"])
        with rig.serving(pipeline, state):
            rig.play(state, rig.CYCLE)
            rig.until(lambda: len(seqs(heard)) == 3 and notices(heard)[-1] == "alive")
    assert seqs(heard) == [1, 2, 3]


def test_a_subscriber_follows_the_service_into_a_new_journal(pipeline, state):
    with rig.serving(pipeline, state):
        rig.play(state, 2 * rig.CYCLE)
        last = rig.journal(state)[-1]
    (state / journal.FILE).unlink()
    with rig.serving(pipeline, state), Subscriber(state, since=last.seq, epoch=last.epoch) as again:
        rig.play(state, rig.CYCLE)
        heard = drain(again, 1)
    assert seqs(heard) == [1]
    assert "epoch" in notices(heard)


def test_alarms_beyond_the_journals_retention_are_reported_as_missed(pipeline, state, monkeypatch):
    monkeypatch.setattr(journal, "MAX_ALARMS", 2)
    with rig.serving(pipeline, state):
        rig.play(state, 3 * rig.CYCLE)
        with Subscriber(state, since=0) as subscriber:
            heard = list(subscriber.backlog())
    assert heard[0] == Notice("missed", "alarms 1 to 3 are no longer in the journal")
    assert seqs(heard) == [4, 5]


def test_the_manuals_five_lines_of_plain_pyzmq_hear_an_alarm(pipeline, state):
    page = (Path(__file__).parents[2] / "docs/alarms.md").read_text()
    example = re.search(r"```python\n(import msgpack, zmq.*?)```", page, re.DOTALL)[1]
    code = example.replace("/var/lib/keelwatch/auv", ".").replace("while True", "if True")
    with rig.serving(pipeline, state):
        command = [sys.executable, "-c", code]
        with subprocess.Popen(command, cwd=state, stdout=subprocess.PIPE, text=True) as listener:
            rig.until(lambda: rig.play(state, rig.CYCLE) or listener.poll() is not None)
            assert "'id': 'tank/high'" in listener.stdout.read()
