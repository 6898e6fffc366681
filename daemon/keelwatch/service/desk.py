"""Answers clients' questions and commands, and says in the heartbeat how the service is."""

import time
from collections.abc import Sequence
from typing import Final

from msgspec.structs import asdict

from keelwatch.messages import PRIORITIES, SECOND, Command
from keelwatch.service.core import Core
from keelwatch.service.lookout import Lookout
from keelwatch.transport import protocol
from keelwatch.transport.protocol import Done, Heartbeat, Page, Refused, Reply, Status
from keelwatch.transport.wire import BadFrame

PAGE: Final = 200


class Desk:
    def __init__(self, core: Core) -> None:
        self.health: dict[str, float] = {}
        self.lookout = Lookout(core)
        self._core = core
        self._started = time.monotonic_ns()
        self._seq_at_start = core.journal.latest

    def answer(self, parts: Sequence[bytes], *, may_command: bool) -> Reply:
        try:
            if len(parts) != 1:
                raise BadFrame("a request must be one frame")
            request = protocol.decode_request(parts[0])
        except BadFrame as error:
            return Refused(reason=f"bad request: {error}")
        match request:
            case protocol.Snapshot():
                return self.status()
            case protocol.Since():
                return self._page(request)
            case protocol.Look():
                return self.lookout.answer(request, time.monotonic_ns())
            case _ if not may_command:
                return Refused(reason="this socket only answers questions; use `commands`")
            case protocol.Acknowledge(id=alarm_id, by=by):
                return self._command(Command(action="ack", id=alarm_id, by=by))
            case protocol.Shelve(id=alarm_id, by=by, seconds=seconds):
                return self._command(Command(action="shelve", id=alarm_id, by=by, seconds=seconds))
            case protocol.Unshelve(id=alarm_id, by=by):
                return self._command(Command(action="unshelve", id=alarm_id, by=by))

    def heartbeat(self) -> Heartbeat:
        core = self._core
        announced = (
            entry.finding.priority
            for entry in core.alarms.entries.values()
            if entry.state in ("unacknowledged", "acknowledged", "latched")
        )
        return Heartbeat(
            epoch=core.journal.epoch,
            seq=core.journal.latest,
            monitors={name: monitor.state for name, monitor in core.engine.monitors.items()},
            worst=max(announced, key=PRIORITIES.index, default=None),
            flood=core.alarms.flood,
            durable=not core.journal.trouble,
            uptime=(time.monotonic_ns() - self._started) / SECOND,
            devices=core.setup.devices,
            health=self.health,
        )

    def status(self) -> Status:
        core = self._core
        return Status(
            **asdict(self.heartbeat()),
            pipeline=core.setup.name,
            seq_at_start=self._seq_at_start,
            alarms=core.standing(),
            sources=dict(core.intake.sources(time.monotonic_ns())),
            bad_frames=core.intake.bad_frames,
            last_bad_frame=core.intake.last_bad_frame,
            late_rows={name: monitor.late for name, monitor in core.engine.monitors.items()},
            shed_windows=core.scoring.shed,
        )

    def _page(self, request: protocol.Since) -> Page:
        journal, after = self._core.journal, request.seq
        if request.epoch not in ("", journal.epoch):
            after = min(after, journal.epoch_start - 1)
        alarms = journal.since(after, PAGE)
        return Page(epoch=journal.epoch, after=after, latest=journal.latest, alarms=alarms)

    def _command(self, command: Command) -> Reply:
        if reason := self._core.engine.lifecycle.refusal(command):
            return Refused(reason=reason)
        return Done(alarms=[alarm for alarm in self._core.feed(command) if alarm.id == command.id])
