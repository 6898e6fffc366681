"""The engine with its paperwork: inputs are recorded, and alarms journalled before they go out."""

import logging
import secrets
import time
from pathlib import Path

import msgspec
from msgspec.structs import replace

from keelwatch.engine.engine import Engine
from keelwatch.engine.handover import reloaded
from keelwatch.messages import Alarm, Verdict, Windows
from keelwatch.service.conditions import Conditions
from keelwatch.service.intake import Intake
from keelwatch.service.scoring import Scoring
from keelwatch.service.setup import Setup
from keelwatch.service.sockets import Sockets
from keelwatch.stages.lifecycle import LifecycleState
from keelwatch.storage.journal import Journal
from keelwatch.storage.recorder import Recorder
from keelwatch.storage.recording import FOLDER, Gap, Header, Input, Placement, Record
from keelwatch.transport.publisher import boot_id

log = logging.getLogger(__name__)


class Core:
    engine: Engine

    def __init__(self, setup: Setup, state: Path, sockets: Sockets) -> None:
        self.setup = setup
        self.conditions = Conditions()
        self.journal = Journal(state, runtime=sockets.folder, boot=boot_id())
        self.intake = Intake(self.conditions, self._saved("cursors", dict[tuple[str, str], int]))
        self.recorder = Recorder(state / FOLDER, setup.pipeline.service.recording)
        self.scoring = Scoring(setup)
        self._sockets = sockets
        self._start_engine()

    @property
    def alarms(self) -> LifecycleState:
        return self.engine.lifecycle.state

    @property
    def horizon(self) -> int:
        """How far one stream can run ahead of another, well within every monitor's patience."""
        return min(each.plan.max_lag for each in self.engine.monitors.values()) // 4

    def record(self, *records: Record) -> None:
        if self.recorder.due(now := time.monotonic_ns()):
            bundles = {bundle.digest: bundle.path for bundle in self.setup.bundles.values()}
            self.recorder.begin(self._header(), bundles, now)
        for record in records:
            self.recorder.write(record)

    def feed(self, *records: Input | Placement | Gap) -> list[Alarm]:
        """Their alarms are committed together."""
        self.record(*records)
        inputs = [each for each in records if not isinstance(each, Placement | Gap)]
        try:
            outputs = [output for each in inputs for output in self.engine.feed(each)]
        except Exception as error:
            # To exit would be no cure: the adapter would send the same block to the next process.
            self._recover(error)
            return []
        alarms = self._commit([each for each in outputs if isinstance(each, Alarm)])
        for output in outputs:
            if isinstance(output, Windows):
                self.scoring.submit(output)
            elif isinstance(output, Verdict):
                self._sockets.broadcast("verdicts", output)
        return alarms

    def collect(self) -> None:
        if scores := self.scoring.collect():
            self.feed(*scores)

    def sync(self, *, alarms: bool = False) -> None:
        """Put all inputs so far on disk, and so earn the right to acknowledge them."""
        self.recorder.sync()
        self.journal.append([], self._state(alarms))
        self.intake.acknowledge()

    def reload(self, setup: Setup) -> None:
        """Call with no window waiting for its scores."""
        self.engine = reloaded(self.engine, setup.pipeline, setup.models)
        self.setup, self._sockets.access = setup, setup.access
        self._restart_scoring()
        self.recorder.settings = setup.pipeline.service.recording
        self.recorder.close()

    def standing(self) -> list[Alarm]:
        latest = (entry.latest for entry in self.alarms.entries.values() if entry.latest)
        return [
            replace(alarm, epoch=self.journal.epoch, durable=self.journal.holds(alarm.seq))
            for alarm in sorted(latest, key=lambda alarm: alarm.seq)
        ]

    def close(self) -> None:
        self.sync(alarms=True)
        self.recorder.close()
        self.journal.close()
        self.scoring.close()

    def _commit(self, alarms: list[Alarm]) -> list[Alarm]:
        if not alarms:
            return []
        # The journal will call the blocks so far duplicates, so the recording must have them.
        self.recorder.flush()
        alarms = self.journal.append(alarms, self._state(alarms=True))
        for alarm in alarms:
            self._sockets.broadcast("alarms", alarm)
        for alarm in alarms:
            level = logging.WARNING if alarm.sound else logging.INFO
            detail = alarm.message if alarm.state == "unacknowledged" else alarm.by
            log.log(
                level, "alarm %d %s %s", alarm.seq, alarm.change, f"{alarm.id} {detail}".strip()
            )
        if any(alarm.change in ("raised", "escalated", "suppressed") for alarm in alarms):
            self.recorder.mark_incident()
        return alarms

    def _state(self, alarms: bool) -> dict[str, bytes]:
        state = {"cursors": msgspec.msgpack.encode(self.intake.cursors)}
        return state | ({"lifecycle": msgspec.msgpack.encode(self.alarms)} if alarms else {})

    def _saved[T](self, name: str, kind: type[T]) -> T:
        try:
            return msgspec.msgpack.decode(self.journal.state.get(name, b"\x80"), type=kind)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            self.journal.loss = f"the journal's `{name}` cannot be read ({error})"
            return kind()

    def _start_engine(self) -> None:
        state = self._saved("lifecycle", LifecycleState)
        state.seq, state.time = self.journal.latest, None
        self.engine = Engine(self.setup.pipeline, self.setup.models, state)
        self.conditions.resume(self.engine.lifecycle.active())
        self._run = secrets.token_hex(8)

    def _recover(self, error: Exception) -> None:
        log.exception("the engine failed, and starts afresh")
        self.recorder.close()
        self._restart_scoring()
        self._start_engine()
        text = f"the engine failed and started afresh: {error!r}"
        self.conditions.report("engine", text[:300], time.monotonic_ns())

    def _restart_scoring(self) -> None:
        old, self.scoring = self.scoring, Scoring(self.setup)
        self.scoring.shed = old.shed
        old.close()

    def _header(self) -> Header:
        return Header(
            pipeline=msgspec.to_builtins(self.setup.pipeline),
            models=msgspec.to_builtins(self.setup.models),
            bundles=self.setup.digests,
            snapshot=self.engine.snapshot(),
            run=self._run,
            boot=boot_id(),
            epoch=self.journal.epoch,
            seq=self.journal.latest,
            utc=time.time_ns(),
        )
