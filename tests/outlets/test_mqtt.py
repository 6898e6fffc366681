import json
import signal
import subprocess
import sys
from contextlib import contextmanager
from urllib.parse import unquote

from benchmarks.service.rig import until
from keelwatch.config.links import MqttServer
from keelwatch.links.mqtt import Broker
from tests.outlets.rig import HIGH, ODD


class Listener:
    """Keeps what a dashboard would: the last of each topic, and every event."""

    def __init__(self, broker):
        self._broker, self._topics, self._events = broker, {}, []
        broker.subscribe(["keelwatch/#"])

    def _read(self):
        while messages := self._broker.read(0.01):
            for message in messages:
                topic = message.topic.split("/", 2)[2]
                if topic == "events":
                    self._events.append(json.loads(message.payload))
                else:
                    self._topics[topic] = json.loads(message.payload or "null")

    def status(self):
        self._read()
        status = self._topics.get("status", {})
        return status.get("state"), status.get("worst")

    def alarms(self):
        self._read()
        kept = {unquote(topic): value for topic, value in self._topics.items() if value}
        assert all(topic in ("status", f"alarms/{each.get('id')}") for topic, each in kept.items())
        return {each["id"]: each["state"] for each in kept.values() if each["type"] == "alarm"}

    def message(self, alarm_id):
        self._read()
        return self._topics[f"alarms/{alarm_id}"]["message"]

    def events(self):
        self._read()
        return [event["seq"] for event in self._events]


@contextmanager
def listening(mosquitto, **login):
    with Broker(MqttServer(url=mosquitto.url, **login)) as broker:
        yield Listener(broker)


def test_retained_state_is_right_after_an_outage_of_the_broker_or_the_service(vessel, mosquitto):
    with vessel.outlet(mqtt={"url": mosquitto.url}):
        vessel.fill(9)
        mosquitto.start()
        with listening(mosquitto) as heard:
            until(lambda: heard.alarms() == {HIGH: "unacknowledged"})
            until(lambda: heard.status() == ("watching", "medium"))
        mosquitto.stop()
        vessel.fill(-9)
        mosquitto.start()
        with listening(mosquitto) as heard:
            until(lambda: heard.alarms() == {HIGH: "returned", ODD: "unacknowledged"})
            vessel.stop()
            until(lambda: heard.status() == ("silent", "high"))
            assert heard.alarms().keys() == {HIGH, ODD, "system/silent"}
            vessel.start()
            until(lambda: heard.alarms().keys() == {HIGH, ODD})


def test_a_restarted_outlet_sends_what_it_missed_and_removes_what_is_over(vessel, mosquitto):
    mosquitto.start()
    with listening(mosquitto) as heard:
        with vessel.outlet(mqtt={"url": mosquitto.url}):
            until(lambda: heard.status()[0])
            vessel.fill(9)
            until(lambda: heard.events() == [1])
        until(lambda: heard.status() == ("silent", "high"))
        vessel.fill(1)
        vessel.client.ack(HIGH)
        vessel.stop()
        with vessel.outlet(mqtt={"url": mosquitto.url}):
            until(lambda: "nothing is being watched" in heard.message("system/silent"))
            assert HIGH in heard.alarms(), "only the service can say that it is over"
            vessel.start()
            until(lambda: heard.events() == [1, 2, 3] and heard.alarms() == {})


def test_the_command_logs_in_leaves_a_will_and_shows_its_password_nowhere(vessel, mosquitto):
    (word := vessel.folder / "word").write_text("hunter2\n")
    mosquitto.require("pilot", "hunter2")
    mosquitto.start()
    vessel.stop()
    login = {"url": mosquitto.url, "username": "pilot", "password_file": "credential:word"}
    vessel.configure(outlets={"shore": {"mqtt": login}})
    vessel.start()
    command = [sys.executable, "-m", "keelwatch", "outlet", vessel.pipeline]
    env = {"CREDENTIALS_DIRECTORY": vessel.folder, "KEELWATCH_STATE_DIR": vessel.state}
    with (
        listening(mosquitto, username="pilot", password_file=str(word)) as heard,
        subprocess.Popen(command, env=env, stderr=subprocess.PIPE) as outlet,
    ):
        try:
            vessel.fill(1)
            until(lambda: heard.status() == ("watching", None))
        finally:
            outlet.send_signal(signal.SIGKILL)
        until(lambda: heard.status() == ("silent", "high"))
        log = outlet.stderr.read()
    vessel.stop()
    files = [path for path in vessel.state.rglob("*") if path.is_file()]
    assert {".kwr", ".json"} <= {path.suffix for path in files}
    assert b"connected" in log
    assert b"hunter2" not in log + b"".join(path.read_bytes() for path in files)
