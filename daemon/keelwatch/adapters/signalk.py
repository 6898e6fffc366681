"""This vessel's paths on a Signal K server, in the units that the server gives for them."""

import time
from typing import Any

import msgspec
from msgspec import Struct, field

from keelwatch.adapters.feed import Feed
from keelwatch.config.adapters import SignalKSource
from keelwatch.links.signalk import SignalK
from keelwatch.sources.buses.documents import put_document
from keelwatch.sources.buses.sink import MAX_KINDS, Sink


class _Value(Struct):
    path: str
    value: Any = None


class _Update(Struct):
    source: str = field(name="$source", default="")
    timestamp: str = ""
    values: list[_Value] = []
    meta: list[_Value] = []


class _Message(Struct):
    updates: list[_Update] = []
    timestamp: str = ""
    """Only the greeting has one."""


class _Meta(Struct):
    units: str = ""
    properties: dict[str, _Meta] = {}


_decode = msgspec.json.Decoder(_Message).decode


class SignalKFeed(Feed):
    may_be_quiet = True  # Pings find a dead server.

    def __init__(self, source: SignalKSource, sink: Sink) -> None:
        super().__init__(sink)
        self._server, self._paths = SignalK(source, meta=True), source.paths
        self._greeted = ""
        self._units: dict[str, dict[str, str]] = {}
        self._seen: set[tuple[str, str]] = set()

    def poll(self, timeout: float) -> None:
        if self._paths:
            self._server.subscribe(self._paths)
            self._paths = ()
        if not (data := self._server.read(timeout)):
            return
        try:
            message = _decode(data)
        except msgspec.DecodeError, RecursionError:
            self.sink.skipped["malformed delta"] += 1
            return
        self._greeted = self._greeted or message.timestamp
        self.sink.heard += 1
        self.sink.time = time.monotonic_ns()
        for update in message.updates:
            for each in update.meta:
                self._learn(each.path, each.value)
            for each in update.values:
                if self._is_reading(each.path, update):
                    units = self._units.get(each.path)
                    put_document(self.sink, each.path, update.source, each.value, units)

    def close(self) -> None:
        self._server.close()

    def _learn(self, path: str, value: object) -> None:
        try:
            meta = msgspec.convert(value, _Meta)
        except msgspec.ValidationError:
            return
        units = {"": meta.units} | {key: each.units for key, each in meta.properties.items()}
        if any(units.values()) and self.sink.wanted(path):
            self._units[path] = units

    def _is_reading(self, path: str, update: _Update) -> bool:
        """The server begins with the last value that it had of each path, however old."""
        if not path or path.startswith("notifications.") or not self.sink.wanted(path):
            return False
        if (path, update.source) in self._seen:
            return True
        if len(self._seen) < MAX_KINDS:
            self._seen.add((path, update.source))
        if update.timestamp <= self._greeted:
            self.sink.skipped["cached value"] += 1
        return update.timestamp > self._greeted
