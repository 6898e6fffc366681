"""Numbers from MQTT topics: a bare one is the field `TOPIC`, and JSON gives `TOPIC.KEY`."""

import json
import time

from keelwatch.adapters.feed import Feed
from keelwatch.config.adapters import MqttSource
from keelwatch.links.mqtt import Broker
from keelwatch.sources.buses.documents import MAX_BYTES, put_document
from keelwatch.sources.buses.sink import Sink


class MqttFeed(Feed):
    may_be_quiet = True  # The keep-alive finds a dead broker.

    def __init__(self, source: MqttSource, sink: Sink) -> None:
        super().__init__(sink)
        self._broker, self._topics = Broker(source), source.topics

    def poll(self, timeout: float) -> None:
        topics, self._topics = self._topics, ()
        self._broker.subscribe(topics)
        for message in self._broker.read(timeout):
            self.sink.heard += 1
            if self.sink.wanted(message.topic) and (
                reason := self._put(message.topic, bytes(message.payload), retained=message.retain)
            ):
                self.sink.skipped[reason] += 1

    def close(self) -> None:
        self._broker.close()

    def _put(self, topic: str, payload: bytes, *, retained: bool) -> str | None:
        if retained:  # It may be from a sensor that died last week.
            return "retained value"
        if len(payload) > MAX_BYTES:
            return f"payload over {MAX_BYTES >> 10} KiB"
        text = payload.decode(errors="replace")
        try:
            value = json.loads(text)  # Unlike msgspec it takes NaN, which devices do send.
        except ValueError, RecursionError:
            value = text
        self.sink.time = time.monotonic_ns()
        return None if put_document(self.sink, topic, "mqtt", value) else "payload with no number"
