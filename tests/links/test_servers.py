import subprocess

import pytest

from benchmarks.service.rig import until
from keelwatch.config.links import MqttServer, SignalKServer
from keelwatch.errors import KeelwatchError
from keelwatch.links.mqtt import Broker
from keelwatch.links.secrets import read_secret


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (MqttServer, {"url": "mqtt://pilot:hunter2@127.0.0.1"}),
        (MqttServer, {"url": "mqtt://pilot:hunter2/x@127.0.0.1"}),
        (MqttServer, {"url": "mqtt://pilot:hunter2"}),
        (MqttServer, {"username": "pilot", "password_file": "hunter2"}),
        (SignalKServer, {"url": "ws://127.0.0.1:3000?token=hunter2"}),
        (SignalKServer, {"token_file": "hunter2"}),
    ],
)
def test_a_secret_in_the_settings_is_refused_and_not_repeated(kind, settings):
    with pytest.raises(ValueError, match="must") as refusal:
        kind(**settings)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("saved", [b"a b", b"a b\n", b"\xef\xbb\xbfa b\r\n\r\n"])
def test_a_secret_comes_from_a_file_or_a_credential(tmp_path, monkeypatch, saved):
    (tmp_path / "word").write_bytes(saved)
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    assert read_secret(str(tmp_path / "word")) == read_secret("credential:word") == "a b"


@pytest.mark.parametrize("saved", [b"", b"hunter2\nhunter3", b"hunter2\xff", b"hunter2" * 2000])
def test_an_unusable_secret_is_named_but_not_shown(tmp_path, saved):
    (tmp_path / "word").write_bytes(saved)
    with pytest.raises(KeelwatchError, match="word: must be one line") as refusal:
        read_secret(str(tmp_path / "word"))
    assert "hunter2" not in str(refusal.value)


def test_a_broker_that_is_absent_refuses_or_dies_is_an_os_error(mosquitto, tmp_path):
    (word := tmp_path / "word").write_text("wrong")
    server = MqttServer(url=mosquitto.url, username="pilot", password_file=str(word))
    with pytest.raises(ConnectionRefusedError):
        Broker(server)
    mosquitto.require("pilot", "right")
    mosquitto.start()
    with pytest.raises(ConnectionError, match="refused the connection: Not authorized"):
        Broker(server)
    word.write_text("right")
    with Broker(server) as broker:
        broker.subscribe(["a/#"])
        broker.publish("a/b", b"1")
        broker.flush()
        assert until(lambda: broker.read(0.1))[0].payload == b"1"
        mosquitto.stop()
        with pytest.raises(ConnectionError):
            until(lambda: broker.read(0.1))


def test_a_brokers_certificate_is_checked(mosquitto):
    make = "openssl req -x509 -newkey ed25519 -nodes -keyout key -out cert -subj /CN=broker"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*make.split(), *names], cwd=mosquitto.folder, check=True, capture_output=True)
    mosquitto.settings += "\ncertfile cert\nkeyfile key"
    mosquitto.start()
    url = mosquitto.url.replace("mqtt", "mqtts")
    with pytest.raises(OSError, match="certificate verify failed"):
        Broker(MqttServer(url=url))
    Broker(MqttServer(url=url, ca_file=str(mosquitto.folder / "cert"))).close()
