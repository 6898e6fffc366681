"""How far through the journal an outlet has got, kept across its restarts."""

import logging
import os
from pathlib import Path
from typing import Literal

import msgspec

from keelwatch.outlets.outlet import Timer

log = logging.getLogger(__name__)


class Place(msgspec.Struct, frozen=True):
    epoch: str
    seq: int
    version: Literal[1] = 1


class Bookmark:
    """It lags by up to a second, so a power cut can repeat an alarm, but cannot skip one."""

    def __init__(self, path: Path) -> None:
        self.place: Place | None = None
        self.damaged = False
        self._path, self._timer, self._failing = path, Timer(1.0), False
        try:
            self.place = msgspec.json.decode(path.read_bytes(), type=Place)
        except FileNotFoundError:
            pass
        except ValueError as error:
            log.warning("%s is damaged (%s), so alarms may be repeated or missed", path, error)
            self.damaged = True
        self._saved = self.place

    def save(self, *, now: bool = False) -> None:
        """A full disk is no reason to stop delivering."""
        if self.place == self._saved or not (now or self._timer.due):
            return
        self._timer.restart()
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            replace_file(self._path, msgspec.json.encode(self.place))
            self._saved = self.place
        except OSError as error:
            if not self._failing:
                log.error("a restart may repeat or miss alarms: %s", error)
        self._failing = self.place != self._saved


def replace_file(path: Path, content: bytes) -> None:
    """A reader, and the next boot, find the old content or the new, whole."""
    draft = path.with_name(f".{path.name}.new")
    with draft.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
