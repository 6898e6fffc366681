"""MCAP files of ROS 1 or ROS 2 messages."""

from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from keelwatch.errors import KeelwatchError
from keelwatch.sources.ros.topic import Messages, Topic
from keelwatch.sources.series import Wanted

_MAGIC = b"\x89MCAP0\r\n"
_MAX_RECORD = 1 << 30


def read_mcap(path: Path, wanted: Wanted, skipped: Counter[str]) -> Messages:
    from mcap.reader import SeekingReader

    with path.open("rb") as file:
        if file.read(len(_MAGIC)) != _MAGIC:
            raise KeelwatchError("not an MCAP file")
        file.seek(0)
        reader, summary = SeekingReader(file, True, record_size_limit=_MAX_RECORD), None
        with suppress(Exception):  # A recording that was never closed has no summary.
            summary = reader.get_summary()
        try:
            if summary and summary.chunk_indexes and summary.channels:
                yield from _indexed(reader, summary, wanted)
            else:
                yield from _in_file_order(file, wanted)
        except Exception:  # The library and its decompressors have many errors for one cause.
            skipped["damaged end of the file"] += 1


def _indexed(reader: Any, summary: Any, wanted: Wanted) -> Messages:
    topics = {
        number: _topic(channel, summary.schemas.get(channel.schema_id))
        for number, channel in summary.channels.items()
        if wanted(channel.topic)
    }
    if topics:
        for _, _, message in reader.iter_messages({each.name for each in topics.values()}):
            yield topics[message.channel_id], message.log_time, message.data


def _in_file_order(file: BinaryIO, wanted: Wanted) -> Messages:
    from mcap.records import Channel, Message, Schema
    from mcap.stream_reader import StreamReader

    file.seek(0)
    schemas: dict[int, Schema] = {}
    topics: dict[int, Topic] = {}
    for record in StreamReader(file, record_size_limit=_MAX_RECORD).records:
        if isinstance(record, Message):
            if topic := topics.get(record.channel_id):
                yield topic, record.log_time, record.data
        elif isinstance(record, Schema):
            schemas[record.id] = record
        elif isinstance(record, Channel) and wanted(record.topic):
            topics.setdefault(record.id, _topic(record, schemas.get(record.schema_id)))


def _topic(channel: Any, schema: Any) -> Topic:
    kind, definition = (schema.name, schema.data.decode(errors="replace")) if schema else ("", "")
    return Topic(channel.topic, kind, channel.message_encoding, definition)
