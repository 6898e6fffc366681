"""What each kind of outlet provides."""

import logging
import time
import unicodedata
from abc import ABC, abstractmethod
from typing import ClassVar

from keelwatch.errors import KeelwatchError
from keelwatch.messages import Alarm
from keelwatch.outlets.board import Board
from keelwatch.transport.protocol import Notice

log = logging.getLogger(__name__)


class Outlet(ABC):
    """One connection, made from its settings and the board. After an OSError, another is made."""

    journalled: ClassVar = False
    """Whether it is owed every change, even those made while it was away."""
    board: Board

    @abstractmethod
    def show(self) -> None:
        """Bring the other side up to date with the board, and hear it. Called every moment."""

    def deliver(self, event: Alarm | Notice) -> None:  # noqa: B027
        """Return only once the other side has it. For an outlet that is `journalled`."""

    @abstractmethod
    def close(self) -> None: ...

    def acknowledge(self, alarm: Alarm, by: str) -> bool:
        try:
            self.board.acknowledge(alarm, by)
        except KeelwatchError as error:
            log.warning("%s could not acknowledge %s: %s", by, alarm.id, error)
            return False
        return True


class Timer:
    """Due at once, and then a while after each `restart`."""

    def __init__(self, period: float) -> None:
        self._period, self._at = period, 0.0

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._at

    def restart(self) -> None:
        self._at = time.monotonic() + self._period


def plain(text: str) -> str:
    """Printable ASCII: letters lose their accents, and what has no likeness becomes `?`."""
    words = unicodedata.normalize("NFKD", text.replace("°", " deg ")).split()
    letters = (each for each in " ".join(words) if not unicodedata.combining(each))
    return "".join(each if " " <= each <= "~" else "?" for each in letters)
