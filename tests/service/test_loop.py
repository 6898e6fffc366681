import os
import signal
import socket
import threading
import time

import pytest

from benchmarks.service import rig
from keelwatch import Client, KeelwatchError, Publisher, Verdict
from keelwatch.engine.replay import replay
from keelwatch.messages import SECOND
from keelwatch.service.playback import replay_recording
from keelwatch.service.setup import Setup
from keelwatch.storage import recorder
from keelwatch.storage.recording import segments


def essence(alarms):
    return [(a.seq, a.id, a.change, a.elapsed, a.message) for a in rig.alarms_in(list(alarms))]


@pytest.mark.parametrize("block", [1, 7, 5000])
def test_a_log_gives_the_same_alarms_live_as_replayed_even_to_a_slow_model(pipeline, state, block):
    model, rows = rig.Model(lambda _: time.sleep(0.005)), 6 * rig.CYCLE
    with rig.serving(pipeline, state, model):
        rig.play(state, rows, block=block)
        expected = essence(
            replay(Setup.load(str(pipeline)).pipeline, {"tank": model}, [rig.tank(0, rows)])
        )
        rig.until(lambda: Client(state).snapshot().seq >= len(expected))
        assert essence(rig.journal(state)) == expected
    assert {alarm[1] for alarm in expected} == {"tank/high", "tank/overflow"}


def test_a_backlog_far_beyond_the_models_queue_is_worked_off_and_not_shed(tmp_path, state):
    pipeline = rig.write_pipeline(tmp_path, inference={"max_pending": 8})
    scored = []
    with Publisher("tank", ["level", "row"], state_dir=state) as adapter:
        now = time.monotonic()
        for start in range(-4000, 0, 20):
            block = rig.tank(start, 20)
            adapter.send(block.values, now + block.times / SECOND)
        with rig.serving(pipeline, state, rig.Model(scored.append)):
            rig.until(lambda: sum(scored) == (4000 - 20) // 5 + 1)
            assert not rig.alarms_in(rig.journal(state), "system/")


def test_under_overload_windows_are_shed_sensors_are_still_checked_and_it_replays(tmp_path, state):
    service = {"host": {"max_lag": 0.2}, "recording": {"min_free_mb": 0}}
    pipeline = rig.write_pipeline(tmp_path, inference={"max_batch": 1}, service=service)
    dead = []

    def acquire(done):
        while not done.wait(0.05):
            adapter.send([float("nan") if dead else 1 + time.monotonic() % 1, 0])

    adapter = Publisher("tank", ["level", "row"], rate=rig.RATE, state_dir=state)
    with rig.serving(pipeline, state, rig.Model(lambda _: time.sleep(0.6))), adapter:
        with rig.in_background(acquire):
            rig.wait_for(state, "system/lag")
            rig.wait_for(state, "system/inference/tank")
            assert Client(state).snapshot().shed_windows
            dead.append(True)
            rig.wait_for(state, "sensor/level")
        live = rig.journal(state)
    assert rig.alarms_in(list(replay_recording(state)))[: len(live)] == live


def test_a_source_that_stops_is_an_alarm_and_leaves_its_monitor_blind(tmp_path, state):
    pipeline = rig.write_pipeline(tmp_path, silence=0.5)
    with rig.serving(pipeline, state, rig.Model()), rig.listening(state, verdicts=True) as heard:
        rig.until(lambda: heard)
        rig.play(state, rig.CYCLE, block=1)
        assert rig.wait_for(state, "source/tank").kind == "sensor"
        rig.until(lambda: any(isinstance(v, Verdict) and v.label == "cannot_assess" for v in heard))
        status = Client(state).snapshot()
    assert (status.monitors, status.worst) == ({"tank": "blind"}, "high")
    assert rig.alarms_in(status.alarms, "tank/high")[0].active


def test_a_stall_of_the_service_is_not_the_silence_of_a_source(tmp_path, state):
    with rig.Process(rig.write_pipeline(tmp_path, silence=2.5), state) as process:
        process.ready()
        with Publisher("tank", state_dir=state, live=False) as publisher:
            publisher.publish(rig.tank(0, 1))
            assert publisher.flush(rig.PATIENCE)
            process.popen.suspend()
            time.sleep(3)
            process.popen.resume()
            assert rig.journal(state) == []


def test_alarms_acknowledgements_and_shelves_survive_a_kill(tmp_path, state):
    pipeline = rig.write_pipeline(tmp_path, silence=0.2)
    with rig.Process(pipeline, state) as process:
        process.ready()
        rig.play(state, rig.CYCLE, block=rig.CYCLE)
        rig.wait_for(state, "source/tank")
        Client(state).ack("tank/high", by="mate")
        Client(state).shelve("source/tank", 600)
        before = Client(state).snapshot()
        process.stop(signal.SIGKILL)
    with rig.serving(pipeline, state):
        after = Client(state).snapshot()
        assert (after.alarms, after.seq, after.epoch) == (before.alarms, 4, before.epoch)
        assert [alarm.state for alarm in after.alarms] == ["acknowledged", "shelved"]
        rig.play(state, rig.CYCLE // 2)
        assert ("tank/high", "cleared") in [(a.id, a.change) for a in rig.journal(state)[4:]]


def test_a_silent_source_is_let_go_after_a_restart_once_others_supply_its_channels(tmp_path, state):
    with rig.serving(rig.write_pipeline(tmp_path, silence=0.2), state):
        rig.play(state, 10, source="bench")
        rig.wait_for(state, "source/bench")
    with rig.serving(rig.write_pipeline(tmp_path), state):
        rig.play(state, 10)
        assert "taken the place" in rig.wait_for(state, "source/bench", active=False).message


def test_a_shelf_runs_out_while_no_samples_come(pipeline, state):
    with rig.serving(pipeline, state):
        rig.play(state, rig.CYCLE)
        Client(state).shelve("tank/high", 0.3)
        rig.until(lambda: rig.journal(state)[-1].change == "unshelved")


def test_a_reload_applies_a_new_pipeline_refuses_a_bad_one_and_replays(tmp_path, pipeline, state):
    low = {"when": [{"channel": "level", "below": 5}]}
    with rig.serving(pipeline, state) as service:
        rig.play(state, rig.CYCLE)
        pipeline.write_text("monitors: [")
        service.reload()
        assert "tank.yaml, line 1" in rig.wait_for(state, "system/reload").message
        assert rig.wait_for(state, "tank/high")
        rig.write_pipeline(tmp_path, monitors={"tank": rig.TANK | {"rules": {"low": low}}})
        service.reload()
        rig.wait_for(state, "system/reload", active=False)
        assert "no longer" in rig.wait_for(state, "tank/high", active=False).message
        rig.play(state, rig.CYCLE // 2)
        rig.wait_for(state, "tank/low")
        live = rig.journal(state)
    assert list(replay_recording(state)) == live


def test_a_recording_replays_after_its_earlier_segments_are_deleted(pipeline, state, monkeypatch):
    monkeypatch.setattr(recorder, "SEGMENT_TIME", SECOND // 100)
    with rig.serving(pipeline, state, rig.Model(lambda _: time.sleep(0.02))):
        rig.play(state, 10 * rig.CYCLE, block=10)
        Client(state).ack("tank/high")
        live = rig.journal(state)
    for path in segments(state)[: len(segments(state)) // 2]:
        path.unlink()
    replayed = [a for a in rig.alarms_in(list(replay_recording(state))) if a.seq <= len(live)]
    assert 0 < len(replayed) < len(live)
    assert replayed == live[-len(replayed) :]


def test_the_device_is_reported_and_a_fallback_is_an_alarm(pipeline, state):
    model = rig.Model()
    model.device = "cuda (Orin)"
    with rig.serving(pipeline, state, model):
        assert Client(state).snapshot().devices == {"tank": "cuda (Orin)"}
        model.device, model.fallback = "cpu", "the GPU fell off the bus"
        assert "off the bus" in rig.wait_for(state, "system/fallback").message
        assert Client(state).snapshot().devices == {"tank": "cpu"}


def test_the_hosts_health_is_a_source_of_channels_like_any_other(tmp_path, state):
    rules = {"in_use": {"when": [{"channel": "host.memory", "above": 0}]}}
    monitors = {"computer": {"window": 4, "hop": 1, "rules": rules}}
    pipeline = rig.write_pipeline(tmp_path, rate=1, channels={"host.memory": {}}, monitors=monitors)
    with rig.serving(pipeline, state):
        assert rig.wait_for(state, "computer/in_use").evidence[0].observed > 0


def test_a_bug_in_the_engine_is_an_alarm_and_not_a_loop_of_crashes(pipeline, state, monkeypatch):
    with rig.serving(pipeline, state):
        with monkeypatch.context() as patch:
            patch.setattr("keelwatch.engine.monitor.Monitor.advance", lambda *_: 1 / 0)
            rig.play(state, 10)
        assert "ZeroDivisionError" in rig.wait_for(state, "system/engine").message
        rig.play(state, rig.CYCLE)
        assert rig.wait_for(state, "tank/high").seq == 2


def test_a_second_service_cannot_take_the_sockets_of_the_first(pipeline, state):
    with rig.serving(pipeline, state):
        with pytest.raises(KeelwatchError, match="another service"), rig.serving(pipeline, state):
            pass
        assert Client(state).snapshot().seq == 0


def test_systemd_hears_of_start_progress_reload_and_stop(tmp_path, pipeline, state):
    def next_message(prefix):
        return rig.until(lambda: (text := systemd.recv(4096).decode()).startswith(prefix) and text)

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0keelwatch-test-{os.getpid()}")
        systemd.settimeout(rig.PATIENCE)
        env = {"NOTIFY_SOCKET": f"@keelwatch-test-{os.getpid()}", "WATCHDOG_USEC": "2000000"}
        with rig.Process(pipeline, state, env=os.environ | env) as process:
            assert "monitoring tank" in next_message("READY=1")
            assert Client(state).snapshot().seq == 0
            assert next_message("WATCHDOG=1") == next_message("WATCHDOG=1")
            process.popen.send_signal(signal.SIGHUP)
            assert "MONOTONIC_USEC=" in next_message("RELOADING=1")
            next_message("READY=1")
            process.popen.terminate()
            next_message("STOPPING=1")
            assert process.popen.wait(rig.PATIENCE) == 0
    assert sorted(path.name for path in state.iterdir()) == ["journal.sqlite", "recordings"]


def test_a_hung_model_does_not_keep_the_service_from_stopping(tmp_path, state):
    entered, release = threading.Event(), threading.Event()
    pipeline = rig.write_pipeline(tmp_path, inference={"timeout": 3600})
    with rig.serving(pipeline, state, rig.Model(lambda _: (entered.set(), release.wait()))):
        rig.play(state, rig.RATE)
        assert entered.wait(rig.PATIENCE)
    release.set()
