import math

import pytest

from benchmarks.service.rig import until
from keelwatch.config.links import MqttServer, SignalKServer
from keelwatch.links.mqtt import Broker
from keelwatch.links.signalk import SignalK
from tests.adapters.rig import listening


def publish(server, messages, *, retain=False):
    with Broker(MqttServer(url=server.url)) as broker:
        for topic, payload in messages.items():
            broker.publish(topic, payload, retain=retain)
        broker.flush()


def test_mqtt_waits_for_its_broker_and_outlives_it(mosquitto):
    with listening(mqtt={"url": mosquitto.url, "topics": ["boat/+"]}) as ear:
        for value in (b"1", b"2"):
            ear.complains()
            mosquitto.start()
            messages = {"shore/level": value, "boat/level": value}
            ear.hears("boat/level", int(value), lambda each=messages: publish(mosquitto, each))
            mosquitto.stop()
    assert ear.values.keys() == {"boat/level"}


def test_mqtt_takes_the_numbers_of_fresh_payloads_and_counts_the_rest(mosquitto):
    mosquitto.start()
    publish(mosquitto, {"old": b"5"}, retain=True)
    with listening(mqtt={"url": mosquitto.url}) as ear:
        until(lambda: ear.skipped)
        messages = {
            "pump": b'{"rpm": "900", "on": true, "a": {"b": [1, null, NaN]}, "name": "x"}',
            "text": b"\xff hello", "deep": b"[" * 100_000, "big": b"1" * 300_000,
            "huge": b"1" * 400, "switch": b"OFF",
        }  # fmt: skip
        publish(mosquitto, messages)
        ear.hears("switch", 0)
    expected = {"pump.rpm": 900, "pump.on": 1, "pump.a.b[0]": 1, "switch": 0}
    expected |= dict.fromkeys(("pump.a.b[1]", "pump.a.b[2]", "huge"), math.nan)
    got = {name: value for name, (value,) in ear.values.items()}
    assert got == pytest.approx(expected, nan_ok=True)
    assert ear.skipped == {
        "retained value": 1, "payload with no number": 2, "payload over 256 KiB": 1,
    }  # fmt: skip


def test_signal_k_gives_fresh_values_in_its_units_and_outlives_its_server(signalk):
    def send(values):
        delta = [{"path": path, "value": value} for path, value in values.items()]
        sensor.send({"context": "vessels.self", "updates": [{"$source": "n2k.7", "values": delta}]})

    speed = "propulsion.main.revolutions"
    signalk.start()
    with SignalK(SignalKServer(url=signalk.url)) as sensor:
        send({"environment.depth.belowKeel": 3})
        until(lambda: "depth" in signalk.api("/v1/api/vessels/self").get("environment", ()))
    with listening(signalk={"url": signalk.url}) as ear:
        until(lambda: ear.skipped["cached value"])
        with SignalK(SignalKServer(url=signalk.url)) as sensor:
            values = {"navigation.attitude": {"roll": 0.5, "yaw": None}, speed: 15}
            ear.hears(speed, 15, lambda: send(values))
        signalk.stop()
        ear.complains()
        signalk.start()
        with SignalK(SignalKServer(url=signalk.url)) as sensor:
            ear.hears(speed, 20, lambda: send({speed: 20}))
    assert ear.units == {
        speed: "Hz",
        "navigation.attitude.roll": "rad",
        "navigation.attitude.yaw": "rad",
    }
    assert math.isnan(ear.values["navigation.attitude.yaw"][0])
