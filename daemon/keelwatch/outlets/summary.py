"""Hands the digest to a modem's driver, on a link or in a file."""

import time
from pathlib import Path

from keelwatch.config.outlets import SummaryOutlet
from keelwatch.links.streams import open_link
from keelwatch.messages import PRIORITIES, SECOND
from keelwatch.outlets import digest
from keelwatch.outlets.board import Board, revision
from keelwatch.outlets.bookmark import replace_file
from keelwatch.outlets.outlet import Outlet, Timer


class Summaries(Outlet):
    def __init__(self, settings: SummaryOutlet, board: Board) -> None:
        self.board = board
        self._settings = settings
        self._link = open_link(settings.url) if settings.url else None
        self._every = Timer(settings.every)
        # A file costs no air time, and whoever reads it wants the latest.
        self._spacing = Timer(settings.spacing if self._link else 0)
        self._said: object = None
        self._gravity = False, 0

    def show(self) -> None:
        if self._link:
            self._link.read(0)  # This is how a closed connection is noticed.
        board = self.board
        gist = board.state, set(map(revision, board.alarms.values()))
        gravity = board.status is None, PRIORITIES.index(board.worst) + 1 if board.worst else 0
        worse = any(now > before for now, before in zip(gravity, self._gravity, strict=True))
        if self._every.due or worse or (gist != self._said and self._spacing.due):
            self._write(digest.encode(board, time.time_ns() // SECOND, self._settings.size))
            self._said, self._gravity = gist, gravity
            self._every.restart()
            self._spacing.restart()

    def close(self) -> None:
        if self._link:
            self._link.close()

    def _write(self, data: bytes) -> None:
        data = f"{data.hex()}\r\n".encode() if self._settings.hex else data
        if self._link:
            self._link.write(data)
        elif self._settings.file:
            replace_file(Path(self._settings.file), data)
