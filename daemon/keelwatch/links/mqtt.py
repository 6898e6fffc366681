"""One connection to an MQTT broker. Any trouble is an OSError: close and open again."""

import time
from collections.abc import Callable, Iterable
from typing import Final, Self
from urllib.parse import urlsplit

from paho.mqtt.client import Client, MQTTMessage, error_string
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from keelwatch.config.links import MqttServer
from keelwatch.links.secrets import read_secret, tls

TIMEOUT: Final = 10.0
"""Seconds for the broker to answer."""
KEEPALIVE: Final = 10
"""The broker publishes the will after one and a half times this many seconds of silence."""


class Broker:
    """There is no thread: call `read` at least every few seconds to keep it alive."""

    def __init__(
        self, server: MqttServer, *, client_id: str = "", will: tuple[str, bytes] | None = None
    ) -> None:
        self._messages: list[MQTTMessage] = []
        self._answers: list[ReasonCode] = []
        self._unconfirmed: set[int] = set()
        client = Client(CallbackAPIVersion.VERSION2, client_id, reconnect_on_failure=False)
        client.on_connect = lambda _, __, flags, code, *___: self._answers.append(code)
        client.on_subscribe = lambda _, __, mid, codes, *___: self._answers.extend(codes)
        client.on_publish = lambda _, __, mid, *___: self._unconfirmed.discard(mid)
        client.on_message = lambda _, __, message: self._messages.append(message)
        self._client = client

        url = urlsplit(server.url)
        if url.scheme == "mqtts":
            client.tls_set_context(tls(server.ca_file))
        if server.username:
            password = server.password_file and read_secret(server.password_file)
            client.username_pw_set(server.username, password)
        if will:
            client.will_set(*will, qos=1, retain=True)
        try:
            port = url.port or (8883 if url.scheme == "mqtts" else 1883)
            client.connect(url.hostname or "", port, KEEPALIVE)
            self._expect("the connection")
        except OSError:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def subscribe(self, topics: Iterable[str]) -> None:
        for topic in topics:
            self._client.subscribe(topic)
            self._expect(f"a subscription to {topic}")

    def read(self, timeout: float) -> list[MQTTMessage]:
        """What has come, each with `topic`, `payload` and `retain`. Perhaps nothing."""
        self._turn(0 if self._messages else timeout)
        messages, self._messages = self._messages, []
        return messages

    def publish(self, topic: str, payload: bytes, *, retain: bool = False) -> None:
        """At least once. It has surely arrived only when `flush` returns."""
        self._unconfirmed.add(self._client.publish(topic, payload, qos=1, retain=retain).mid)

    def flush(self) -> None:
        while waiting := len(self._unconfirmed):
            self._wait(lambda: len(self._unconfirmed) < waiting)

    def close(self) -> None:
        """With no goodbye, so that the broker publishes the will however the program ends."""
        if (sock := self._client.socket()) is not None:
            sock.close()

    def _expect(self, what: str) -> None:
        self._wait(lambda: self._answers)
        if (answer := self._answers.pop()).is_failure:
            raise ConnectionError(f"the broker refused {what}: {answer}")

    def _wait(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + TIMEOUT
        while not condition():
            if time.monotonic() > deadline:
                raise TimeoutError(f"the broker did not answer within {TIMEOUT:g} s")
            self._turn(0.1)

    def _turn(self, timeout: float) -> None:
        code = self._client.loop(max(timeout, 0))
        # A refusal ends the connection too, and its answer says more than this code does.
        if code != MQTTErrorCode.MQTT_ERR_SUCCESS and not self._answers:
            raise ConnectionError(error_string(code).rstrip(".").lower())
