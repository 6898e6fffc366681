"""ROS 2 bags in SQLite."""

import sqlite3
from collections import Counter, deque
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from keelwatch.errors import KeelwatchError
from keelwatch.sources.ros.topic import Messages, Topic
from keelwatch.sources.series import Wanted


def read_db3(path: Path, wanted: Wanted, skipped: Counter[str]) -> Messages:
    # After a crash the newest messages are in a journal, which `immutable` would ignore.
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?{mode}", uri=True)) as database:
        try:
            database.execute("PRAGMA writable_schema = ON")  # Also opens a file that is cut short.
            topics = {n: topic for n, topic in _topics(database).items() if wanted(topic.name)}
        except sqlite3.Error as error:
            raise KeelwatchError(f"cannot be read as a ROS 2 bag ({error})") from None
        numbers = ", ".join(map(str, topics))
        query = f"SELECT topic_id, timestamp, data FROM messages WHERE topic_id IN ({numbers})"
        page, whole = _pages(path)
        try:
            # The index of times may lie in the part that was lost.
            rows = database.execute(f"{query} ORDER BY {'timestamp' if whole else 'id'}")
            messages = (
                (topics[number], time, data)
                for number, time, data in rows
                if type(time) is int and type(data) is bytes
            )
            yield from messages if whole else _all_but_the_last(page, messages)
        except sqlite3.Error:
            whole = False
        if not whole:
            skipped["damaged end of the file"] += 1


def _all_but_the_last(size: int, messages: Messages) -> Messages:
    """SQLite fills a torn page with zeros, which would pass for readings."""
    held, total = deque[tuple[Topic, int, bytes]](), 0
    for message in messages:
        held.append(message)
        total += len(message[2])
        while total - len(held[0][2]) >= size:
            total -= len(held[0][2])
            yield held.popleft()


def _topics(database: sqlite3.Connection) -> dict[int, Topic]:
    """Definitions came with Iron, and the name of the distribution with Humble."""
    query = "SELECT topic_type, encoded_message_definition FROM message_definitions"
    definitions = dict(_rows(database, query))
    distribution = "".join(str(row[0]) for row in _rows(database, "SELECT ros_distro FROM schema"))
    rows = database.execute("SELECT id, name, type, serialization_format FROM topics")
    return {
        int(n): Topic(str(name), str(kind), encoding, definitions.get(kind, ""), distribution)
        for n, name, kind, encoding in rows
    }


def _rows(database: sqlite3.Connection, query: str) -> list[Any]:
    with suppress(sqlite3.DatabaseError):
        return database.execute(query).fetchall()
    return []


def _pages(path: Path) -> tuple[int, bool]:
    """The size of a page, and whether the file has as many as its header says."""
    with path.open("rb") as file:
        header = file.read(32)
    size = int.from_bytes(header[16:18])
    size = 1 << 16 if size == 1 else size
    return size, path.stat().st_size >= size * int.from_bytes(header[28:32])
