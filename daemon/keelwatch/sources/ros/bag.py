"""ROS 1 bags.

rosbags' reader keeps an entry for every message in memory, and refuses a bag that was never closed.
This one needs only the place of each chunk.
"""

import heapq
import io
from collections import Counter
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from keelwatch.errors import KeelwatchError
from keelwatch.sources.ros.topic import Messages, Topic
from keelwatch.sources.series import Wanted

_MAGIC = b"#ROSBAG V2.0\n"
_MESSAGE, _BAG, _INDEX, _CHUNK, _CONNECTION = (bytes([op]) for op in (2, 3, 4, 5, 7))
_MAX_CHUNK = 1 << 30


class _Chunk(NamedTuple):
    start: int
    """The time of its first message."""
    position: int
    size: int
    compression: str


def read_bag(path: Path, wanted: Wanted, skipped: Counter[str]) -> Messages:
    topics: dict[bytes, Topic] = {}
    waiting: list[tuple[int, int, Topic, bytes]] = []
    serial = count()
    with path.open("rb") as file:
        if file.read(len(_MAGIC)) != _MAGIC:
            raise KeelwatchError("not a ROS 1 bag of version 2.0")
        # Tools that merge or filter bags may write one topic after another.
        for chunk in sorted(_chunks(file, topics)):
            yield from _before(chunk.start, waiting)
            try:
                for topic, time, data in _messages(file, chunk, topics):
                    if wanted(topic.name):
                        heapq.heappush(waiting, (time, next(serial), topic, data))
            except ImportError:
                raise
            except Exception:  # Each decompressor has errors of its own.
                skipped["damaged chunk"] += 1
        yield from _before(1 << 63, waiting)


def _before(end: int, waiting: list[tuple[int, int, Topic, bytes]]) -> Messages:
    while waiting and waiting[0][0] < end:
        time, _, topic, data = heapq.heappop(waiting)
        yield topic, time, data


def _chunks(file: BinaryIO, topics: dict[bytes, Topic]) -> list[_Chunk]:
    """Steps over the file up to any damage, and takes the topics from its index if it has one."""
    from rosbags.rosbag1 import ReaderError
    from rosbags.rosbag1.reader import deserialize_time

    chunks: list[_Chunk] = []
    indexed = False
    try:
        for header, size in _records(file):
            position = file.tell()
            if header["op"] == _BAG and header.get("encryptor"):
                raise KeelwatchError("the bag is encrypted; run `rosbag decrypt` on it")
            if header["op"] == _CHUNK:
                # A chunk that is still open has no size yet, and no index after it.
                start, indexed = chunks[-1].start if chunks else 0, False
                compression = header["compression"].decode()
                chunks.append(_Chunk(start, position, size or _MAX_CHUNK, compression))
            elif header["op"] == _INDEX and chunks and size:
                first = deserialize_time(file.read(8).ljust(8, b"\0"))
                start = min(first, chunks[-1].start) if indexed else first
                chunks[-1], indexed = chunks[-1]._replace(start=start), True
            elif header["op"] == _CONNECTION:
                topics[header["conn"]] = _topic(header, file.read(size))
            file.seek(position + size)
    except ReaderError, KeyError, ValueError:
        pass
    return chunks


def _messages(file: BinaryIO, chunk: _Chunk, topics: dict[bytes, Topic]) -> Messages:
    from rosbags.rosbag1.reader import decompressors, read_bytes

    file.seek(chunk.position)
    inside = io.BytesIO(decompressors[chunk.compression](file.read(min(chunk.size, _MAX_CHUNK))))
    for header, size in _records(inside):
        data = read_bytes(inside, size)
        if header["op"] == _MESSAGE:
            yield topics[header["conn"]], header.get_time("time"), data
        elif header["op"] == _CONNECTION and header["conn"] not in topics:
            topics[header["conn"]] = _topic(header, data)


def _records(file: BinaryIO) -> Iterator[tuple[Any, int]]:
    """Each record's header and the size of its data, which the caller must get past."""
    from rosbags.rosbag1.reader import Header, read_uint32

    start, end = file.tell(), file.seek(0, io.SEEK_END)
    file.seek(start)
    while file.tell() < end:
        yield Header.read(file), read_uint32(file)


def _topic(header: Any, data: bytes) -> Topic:
    from rosbags.rosbag1.reader import Header

    details = Header.read(io.BytesIO(len(data).to_bytes(4, "little") + data))
    definition = details["message_definition"].decode(errors="replace")
    return Topic(header["topic"].decode(), details["type"].decode(), "ros1", definition)
