"""The serialized messages of a topic as numbers."""

import re
from collections.abc import Iterator
from compression import zstd
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from keelwatch.messages import SECOND
from keelwatch.sources.ros.fields import Flattener
from keelwatch.sources.ros.topic import Topic
from keelwatch.sources.series import Fields

MAX_BYTES = 1 << 16
"""A larger message is an image or a point cloud."""
_ZSTD = b"\x28\xb5\x2f\xfd"
_SHAPES = 256


class Undecodable(Exception):
    """With the reason, as it is counted."""


class Decoder:
    def __init__(self, topic: Topic, folder: Path) -> None:
        self._topic, self._folder = topic, folder
        self._fields = lru_cache(_SHAPES)(self._name_fields)
        self._flattener: Flattener | None = None
        self._failure = ""

    def decode(self, time: int, data: bytes) -> tuple[Fields, int, list[float]]:
        """A message's own stamp has less jitter than its recording, if both are on one clock."""
        if self._topic.encoding == "cdr" and data.startswith(_ZSTD):
            data = _decompressed(data)
        if len(data) > MAX_BYTES:
            raise Undecodable(f"message over {MAX_BYTES >> 10} KiB on {self._topic.name}")
        flattener = self._flattener or self._prepare(data)
        values: list[float] = []
        shape: list[int] = []
        if not flattener.empty:
            try:
                message = self._deserialize(data, self._kind)
            except Exception:  # The generated code raises whatever the bytes lead it into.
                raise Undecodable(f"damaged message on {self._topic.name}") from None
            flattener.flatten(message, values, shape)
            if self._stamped:
                stamp = message.header.stamp
                if abs((own := stamp.sec * SECOND + stamp.nanosec) - time) < SECOND:
                    time = own
        return self._fields(*shape), time, values

    def _name_fields(self, *shape: int) -> Fields:
        assert self._flattener
        units = self._flattener.units(self._topic.name, list(shape))
        return Fields(tuple(units), tuple(units.values()))

    def _prepare(self, data: bytes) -> Flattener:
        """Settle on the first definition that this message fits."""
        from rosbags.serde import SerdeError
        from rosbags.typesys import TypesysError
        from rosbags.typesys.msg import normalize_msgtype

        topic, fitted = self._topic, False
        if topic.encoding not in ("ros1", "cdr"):
            self._failure = f"message in {topic.encoding}, which is not read, on {topic.name}"
        if self._failure:
            raise Undecodable(self._failure)
        try:
            self._kind = kind = normalize_msgtype(topic.type)
            for store in self._stores(kind):
                flattener = Flattener(kind, store.fielddefs)
                self._deserialize = getattr(store, f"deserialize_{topic.encoding}")
                self._stamped = _has_header(kind, store)
                fitted = True
                try:
                    flattener.empty or self._deserialize(data, kind)
                except SerdeError, IndexError, AssertionError:
                    continue
                self._flattener = flattener
                return flattener
        except TypesysError, LookupError, ValueError, SyntaxError, AssertionError, RecursionError:
            pass
        if fitted:
            raise Undecodable(f"damaged message on {topic.name}")
        self._failure = f"message of {topic.type}, whose definition is missing or damaged"
        raise Undecodable(self._failure)

    def _stores(self, kind: str) -> Iterator[Any]:
        from rosbags.typesys import Stores

        if self._topic.definition:
            yield _defined(kind, self._topic.definition)
            return
        # A few standard types have changed, and old bags do not say what recorded them.
        names = [f"ros2_{each}" for each in (self._topic.distribution, "humble", "dashing")]
        for name in dict.fromkeys(each for each in (*names, "latest") if each in Stores):
            if kind in (store := _standard(name, self._folder)).fielddefs:
                yield store


@lru_cache(256)
def _defined(kind: str, definition: str) -> Any:
    from rosbags.typesys import Stores, get_types_from_idl, get_types_from_msg, get_typestore

    store, types = get_typestore(Stores.EMPTY), dict[str, Any]()
    parts = re.split(r"(?m)^=+\nIDL: .*\n", definition)
    if len(parts) > 1 or re.search(r"(?m)^\s*module \w+\s*\{", definition):
        for part in filter(str.strip, parts):
            types |= get_types_from_idl(part)
    else:
        types = get_types_from_msg(definition, kind)
    store.register(types)
    return store


@cache
def _standard(name: str, folder: Path) -> Any:
    """A distribution's types, and the user's own from `PACKAGE/msg/` in the bag's folder."""
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    store, types = get_typestore(Stores(name)), dict[str, Any]()
    for path in folder.glob("*/msg/*.msg"):
        kind = f"{path.parent.parent.name}/msg/{path.stem}"
        if kind not in store.fielddefs:
            types |= get_types_from_msg(path.read_text(errors="replace"), kind)
    if types:
        store.register(types)
    return store


def _has_header(kind: str, store: Any) -> bool:
    header = dict(store.fielddefs[kind][1]).get("header")
    return header is not None and header[1] == "std_msgs/msg/Header"


def _decompressed(data: bytes) -> bytes:
    """rosbag2 can compress each message."""
    try:
        return zstd.ZstdDecompressor().decompress(data, MAX_BYTES + 1)
    except zstd.ZstdError:
        return data
