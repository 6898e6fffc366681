"""Signal K notifications, and the acknowledgements that the server's users give them."""

import re
import time
import zlib
from typing import Any, Final

import msgspec
from msgspec import Struct, field

from keelwatch.config.outlets import SignalKOutlet
from keelwatch.links.signalk import TIMEOUT, SignalK
from keelwatch.messages import Alarm, Priority
from keelwatch.outlets.board import SILENT, Board, Revision, is_announced, needs_operator, revision
from keelwatch.outlets.outlet import Outlet, Timer

BEAT: Final = 5.0

_STATES: Final[dict[Priority, str]] = {
    "low": "alert",
    "medium": "warn",
    "high": "alarm",
    "critical": "emergency",
}
# Keys of the server's own, in the tree that it builds from paths.
_RESERVED: Final = (
    "value", "values", "meta", "timestamp", "pgn", "sentence", "constructor", "prototype",
)  # fmt: skip


class _Data(Struct):
    id: str
    epoch: str
    seq: int


class _Handling(Struct):
    acknowledged: bool = False


class _Echo(Struct):
    """One of our notifications, as the server holds it."""

    data: _Data
    state: str
    status: _Handling = field(default_factory=_Handling)


class _Value(Struct):
    path: str
    value: Any = None


class _Update(Struct):
    values: list[_Value] = []


class _Delta(Struct):
    updates: list[_Update] = []


class Notifications(Outlet):
    def __init__(self, settings: SignalKOutlet, board: Board) -> None:
        self.board = board
        self._settings = settings
        self._root = settings.path or f"keelwatch.{word(board.name)}"
        self._shown: dict[str, Revision] = {}
        self._kept: dict[str, Revision] = {}
        """What the server has from an earlier connection, until the service can judge it."""
        self._acknowledged: dict[str, Revision] = {}
        self._timer, self._beat, self._answered = Timer(BEAT), 0, True
        self._server = SignalK(settings)
        try:
            self._introduce()
        except OSError:
            self.close()
            raise

    def show(self) -> None:
        while message := self._server.read(0):
            self._hear(message)
        if self.board.status:
            self._shown, self._kept = self._kept | self._shown, {}
        self._pass_on_acknowledgements()
        for alarm_id, alarm in self.board.changes(self._shown):
            self._notify(alarm_id, alarm)
        if self._timer.due:
            self._send_beat()

    def close(self) -> None:
        self._server.close()

    def _introduce(self) -> None:
        """What the server remembers comes before the echo of the first beat."""
        path = f"{self._root}.heartbeat"
        self._server.subscribe([f"notifications.{self._root}.*", path])
        meta = {"description": "Changes while Keelwatch can report here.", "timeout": 3 * BEAT}
        self._update("meta", path, meta)
        self._send_beat()
        while not self._answered:
            self._hear(self._server.read(0.5), remembered=True)
            self._check_answer()

    def _send_beat(self) -> None:
        self._check_answer()
        if self._answered:
            self._beat, self._answered = time.monotonic_ns() // 1_000_000, False
            self._update("values", f"{self._root}.heartbeat", self._beat)
            self._timer.restart()

    def _check_answer(self) -> None:
        # A server drops without a word what it does not allow, so the echo is the only proof.
        if not self._answered and time.monotonic() > self._beat / 1000 + TIMEOUT:
            raise ConnectionError("the server ignores us; `token_file` needs a read/write token")

    def _hear(self, message: bytes, *, remembered: bool = False) -> None:
        try:
            updates = msgspec.json.decode(message, type=_Delta).updates
        except ValueError, RecursionError:
            return
        for item in (item for update in updates for item in update.values):
            if item.path == f"{self._root}.heartbeat":
                self._answered |= item.value == self._beat
                continue
            try:
                echo = msgspec.convert(item.value, _Echo)
            except msgspec.ValidationError:
                continue
            if item.path == self._path(echo.data.id) and echo.state != "normal":
                if remembered:
                    self._kept[echo.data.id] = echo.data.epoch, echo.data.seq
                if echo.status.acknowledged and self._settings.acknowledge:
                    self._acknowledged[echo.data.id] = echo.data.epoch, echo.data.seq

    def _pass_on_acknowledgements(self) -> None:
        """Each counts only for the very change that the operator saw, not for a worse one since."""
        for alarm_id, seen in list(self._acknowledged.items()):
            alarm = self.board.alarms.get(alarm_id)
            if self.board.status or alarm_id == SILENT:
                del self._acknowledged[alarm_id]
                if alarm and revision(alarm) == seen and needs_operator(alarm):
                    self.acknowledge(alarm, "Signal K")

    def _notify(self, alarm_id: str, alarm: Alarm | None) -> None:
        path = self._path(alarm_id)
        if alarm and needs_operator(alarm) and alarm_id in self._shown | self._kept:
            # The server keeps an alarm quiet once acknowledged, until its state goes up.
            self._update("values", path, {"state": "normal", "method": [], "message": ""})
        self._update("values", path, _notification(alarm_id, alarm))
        if alarm:
            self._shown[alarm_id] = revision(alarm)
        else:
            del self._shown[alarm_id]

    def _path(self, alarm_id: str) -> str:
        """Always two words, so that no notification lies inside another."""
        group, _, name = alarm_id.partition("/")
        return f"notifications.{self._root}.{word(group)}.{word(name)}"

    def _update(self, key: str, path: str, value: object) -> None:
        update = {"$source": "keelwatch", key: [{"path": path, "value": value}]}
        self._server.send({"context": "vessels.self", "updates": [update]})


def _notification(alarm_id: str, alarm: Alarm | None) -> dict[str, object]:
    if alarm is None:
        return {"state": "normal", "method": [], "message": f"{alarm_id} is over."}
    loud = alarm.sound or (alarm.state == "latched" and not alarm.flood)
    text = f"{alarm.message} {alarm.action}".strip() or alarm_id
    value: dict[str, object] = {
        "state": _STATES[alarm.priority] if alarm.active else "normal",
        "method": ["visual"] * is_announced(alarm) + ["sound"] * loud,
        "message": text if alarm.active else f"{alarm_id} is over.",
        "data": alarm,
    }
    # The server's word for it, from NMEA 2000.
    return value | ({"acknowledgeStatus": "Yes"} if alarm.state == "acknowledged" else {})


def word(name: str) -> str:
    """A name that a path cannot hold as it is gets a checksum, to tell it from its likes."""
    if re.fullmatch(r"[A-Za-z0-9][\w-]*", name, re.ASCII) and name not in _RESERVED:
        return name
    return f"{re.sub(r'\W', '_', name, flags=re.ASCII)}-{zlib.crc32(name.encode()):08x}"
