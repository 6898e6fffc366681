"""Traces for consoles. They are gathered only while one keeps asking."""

import secrets
from collections import deque
from typing import Final

from keelwatch.engine.tap import Tap
from keelwatch.messages import SECOND
from keelwatch.service.core import Core
from keelwatch.traces import Traces
from keelwatch.transport.protocol import Look, Sights

LEASE: Final = 5 * SECOND
KEPT: Final = 8
"""So that several consoles can each have all of them."""


class Lookout:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._kept: deque[Traces] = deque(maxlen=KEPT)
        self._tap: Tap | None = None
        self._run = ""
        self._serial = self._asked = 0
        self._origin: int | None = None

    def answer(self, request: Look, now: int) -> Sights:
        engine, self._asked = self._core.engine, now
        # Times count from the origin, which a reload keeps and an engine that failed does not.
        before, self._origin = self._origin, engine.state.clock.first
        if self._tap is None or before not in (None, self._origin):
            self._kept.clear()
            self._tap, self._run = Tap(self._keep), secrets.token_hex(8)
        if engine.tap is not self._tap:
            engine.listen(self._tap)
        missing = self._serial - request.serial if request.run == self._run else len(self._kept)
        self._tap.flush()
        traces = list(self._kept)[-max(missing, 0) - 1 :]
        return Sights(run=self._run, serial=self._serial, traces=traces)

    def expire(self, now: int) -> None:
        if self._tap and now - self._asked > LEASE:
            self._tap = self._core.engine.tap = None
            self._kept.clear()

    def _keep(self, traces: Traces) -> None:
        self._kept.append(traces)
        self._serial += 1
