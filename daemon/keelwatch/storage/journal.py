"""The record of alarms, and of whatever else must survive a power cut along with them."""

import secrets
import sqlite3
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import Final

import msgspec
from msgspec.structs import replace

from keelwatch.errors import KeelwatchError
from keelwatch.messages import Alarm

VERSION: Final = 1
FILE: Final = "journal.sqlite"
MAX_ALARMS: Final = 50_000
MAX_WAITING: Final = 5_000
KEEP_DAMAGED: Final = 3
CHECKPOINT_EVERY: Final = 60
BUSY_WAIT: Final = 0.05
"""Seconds for which another program's lock may hold up an alarm."""

_FAILURES: Final = (sqlite3.Error, OSError, msgspec.DecodeError, UnicodeDecodeError)
_SCHEMA: Final = f"""
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA journal_size_limit = 1000000;
    BEGIN;
    CREATE TABLE IF NOT EXISTS alarms (seq INTEGER PRIMARY KEY, alarm TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS state (name TEXT PRIMARY KEY, value BLOB NOT NULL);
    PRAGMA user_version = {VERSION};
    COMMIT;
"""


class _Epoch(msgspec.Struct, frozen=True):
    name: str
    start: int
    """The first `seq` in it."""
    boot: str = ""
    """The boot during which the journal is open, or empty after an orderly close."""


class _Tally:
    """The latest `seq` published, as the name of an empty file, which even a full disk takes."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.seq = max((int(path.suffix[1:]) for path in folder.glob("seq.[0-9]*")), default=0)

    def set(self, seq: int) -> None:
        if seq != self.seq:
            with suppress(OSError):
                if seq:
                    (self._folder / f"seq.{seq}").touch(0o660)
                (self._folder / f"seq.{self.seq}").unlink(missing_ok=True)
                self.seq = seq


class Journal:
    """Never raises once it is open: what cannot be written waits in memory, and `trouble` says why.

    An epoch and a `seq` name one alarm for ever. So a new epoch begins whenever alarms may have
    been published that the journal does not hold: after damage, after a power cut, and when a
    tally in `runtime`, a folder off the journal's disk, has counted further than the journal.
    """

    def __init__(self, folder: Path, *, runtime: Path, boot: str) -> None:
        self.path = folder / FILE
        self.state: dict[str, bytes] = {}
        self.latest = 0
        self.trouble = ""
        self.loss = ""
        """What was lost before this epoch, if anything."""
        self._tally, self._boot = _Tally(runtime), boot
        self._damage = ""
        """Why the file is yet to be set aside."""
        self._db: sqlite3.Connection | None = None
        self._commits = 0
        self._waiting: deque[Alarm] = deque(maxlen=MAX_WAITING)
        self._begin_epoch()
        try:
            self._load()
        except _FAILURES as error:
            self.state, self.latest = {}, 0
            self._fail(error, damage=True)  # What cannot be read must not be written over.
        self.append([], {"epoch": msgspec.msgpack.encode(self._epoch)})
        if self.trouble:
            self._begin_epoch()

    @property
    def epoch(self) -> str:
        return self._epoch.name

    @property
    def epoch_start(self) -> int:
        return self._epoch.start

    def append(self, alarms: Sequence[Alarm], state: Mapping[str, bytes]) -> list[Alarm]:
        """Commit alarms and state together, and return the alarms as they are to be published."""
        stamped = [replace(alarm, epoch=self.epoch) for alarm in alarms]
        changed = {name: value for name, value in state.items() if self.state.get(name) != value}
        self.state |= changed
        self._waiting += stamped
        self.latest = stamped[-1].seq if stamped else self.latest
        try:
            self._write(changed)
        except _FAILURES as error:
            self._fail(error)
            stamped = [replace(alarm, durable=False) for alarm in stamped]
        self._tally.set(self.latest)
        return stamped

    def holds(self, seq: int) -> bool:
        return not self._waiting or seq < self._waiting[0].seq

    def since(self, seq: int, limit: int) -> list[Alarm]:
        alarms = []
        query = "SELECT alarm FROM alarms WHERE seq > ? AND seq < ? ORDER BY seq LIMIT ?"
        end = self._waiting[0].seq if self._waiting else self.latest + 1
        try:
            if seq + 1 < end and self.path.exists() and not self._damage:
                with closing(_reader(self.path)) as db:
                    rows = db.execute(query, (seq, end, limit))
                    alarms = [msgspec.json.decode(text, type=Alarm) for (text,) in rows]
        except _FAILURES as error:
            self._fail(error)
        waiting = (replace(alarm, durable=False) for alarm in self._waiting if alarm.seq > seq)
        return alarms + list(islice(waiting, limit - len(alarms)))

    def close(self) -> None:
        self.append([], {"epoch": msgspec.msgpack.encode(replace(self._epoch, boot=""))})
        if not self._waiting:
            self._tally.set(0)
        self._disconnect()

    def _load(self) -> None:
        self.state, self.latest = _read(self.path)
        epoch = msgspec.msgpack.decode(self.state.get("epoch", b"\xc0"), type=_Epoch | None)
        self.latest = max(self.latest, epoch.start - 1 if epoch else 0)
        if self._tally.seq > self.latest and self.path.exists():
            self.loss = f"alarms {self.latest + 1} to {self._tally.seq} were lost from {self.path}"
        if epoch and epoch.boot in ("", self._boot) and not self.loss:
            self._epoch = replace(epoch, boot=self._boot)
        else:
            self._begin_epoch()

    def _write(self, changed: Mapping[str, bytes]) -> None:
        if self._damage:
            self.loss = f"{self._damage}; it was set aside as {self._set_aside().name}"
            self._damage = ""
        if self._db is None or not self.path.exists():
            self._disconnect()
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(self.path, timeout=BUSY_WAIT, check_same_thread=False)
            self._db.executescript(_SCHEMA)
            changed = self.state
        self._commits += 1
        if self._commits > CHECKPOINT_EVERY and not self._waiting:
            # Left to itself, SQLite would as soon do this while an alarm is waiting to go out.
            self._db.execute("PRAGMA wal_checkpoint").fetchall()
            self._commits = 0
        with self._db as db:
            db.executemany("REPLACE INTO state VALUES (?, ?)", changed.items())
            if self._waiting:
                rows = ((each.seq, msgspec.json.encode(each).decode()) for each in self._waiting)
                db.executemany("REPLACE INTO alarms VALUES (?, ?)", rows)
                db.execute("DELETE FROM alarms WHERE seq <= ?", (self.latest - MAX_ALARMS,))
        self._waiting.clear()
        self.trouble = ""

    def _fail(self, error: Exception, *, damage: bool = False) -> None:
        self._disconnect()
        self.trouble = f"{self.path}: {getattr(error, 'strerror', None) or error}"
        if (damage or _is_damage(error)) and not self._damage:
            self._damage = self.trouble
            self._begin_epoch()

    def _set_aside(self) -> Path:
        older = sorted(self.path.parent.glob("damaged-[0-9][0-9][0-9][0-9].sqlite"))
        number = int(older[-1].stem[-4:]) + 1 if older else 1
        target = self.path.with_name(f"damaged-{number:04}.sqlite")
        for suffix in ("-wal", "-shm", ""):
            with suppress(FileNotFoundError):
                Path(f"{self.path}{suffix}").rename(f"{target}{suffix}")
            for path in older[: 1 - KEEP_DAMAGED]:
                Path(f"{path}{suffix}").unlink(missing_ok=True)
        return target

    def _begin_epoch(self) -> None:
        self._epoch = _Epoch(secrets.token_hex(6), self.latest + 1, self._boot)
        if self.trouble:
            self.state["epoch"] = msgspec.msgpack.encode(self._epoch)

    def _disconnect(self) -> None:
        if self._db is not None:
            with suppress(sqlite3.Error):
                self._db.close()
        self._db = None


def inspect(folder: Path) -> str:
    """What is wrong with the journal in a folder, if anything."""
    try:
        _read(folder / FILE)
    except _FAILURES as error:
        return f"{folder / FILE}: {error}"
    return ""


def _read(path: Path) -> tuple[dict[str, bytes], int]:
    """The saved state and the latest `seq`, once the whole file has been checked."""
    if not path.exists():
        return {}, 0
    if not path.stat().st_size:
        raise sqlite3.DatabaseError("the file is empty")
    with closing(_reader(path, timeout=5)) as db:
        if (version := db.execute("PRAGMA user_version").fetchone()[0]) > VERSION:
            raise KeelwatchError(
                f"{path}: written by a newer Keelwatch (format {version}); "
                "upgrade, or use another --state-dir"
            )
        if (verdict := db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise sqlite3.DatabaseError(verdict.splitlines()[-1])
        if not db.execute("SELECT 1 FROM sqlite_schema").fetchone():
            return {}, 0  # The service was killed as it first started.
        latest = db.execute("SELECT coalesce(max(seq), 0) FROM alarms").fetchone()[0]
        return dict(db.execute("SELECT name, value FROM state")), latest


def _reader(path: Path, timeout: float = BUSY_WAIT) -> sqlite3.Connection:
    # Without a write-ahead log, the file is complete, and can be read even from a disk on which
    # SQLite could not create one.
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    return sqlite3.connect(f"{path.absolute().as_uri()}?{mode}", uri=True, timeout=timeout)


def _is_damage(error: Exception) -> bool:
    """As opposed to a disk that is full, read-only or busy, from which the journal recovers."""
    if isinstance(error, sqlite3.OperationalError):
        # Such as a missing table, or text that is not UTF-8.
        return getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) == sqlite3.SQLITE_ERROR
    return not isinstance(error, OSError | sqlite3.ProgrammingError)
