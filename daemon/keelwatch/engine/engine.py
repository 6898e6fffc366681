"""The one engine behind the service, replay and evaluation. It reads no clock and does no I/O."""

import heapq
from collections.abc import Iterable, Iterator, Mapping

from msgspec.structs import replace

from keelwatch.config.model import ModelSpec
from keelwatch.config.pipeline import Pipeline
from keelwatch.engine import state as snapshots
from keelwatch.engine.monitor import Batch, Monitor
from keelwatch.engine.silence import source_finding
from keelwatch.engine.state import EngineState
from keelwatch.engine.tap import Tap
from keelwatch.messages import (
    Block,
    Command,
    Event,
    Finding,
    Scores,
    Tick,
    Verdict,
    Windows,
    nanoseconds,
)
from keelwatch.stages.lifecycle import Lifecycle, LifecycleState, Moment
from keelwatch.stages.plan import Plan

type Input = Block | Tick | Command | Scores | Finding


class Engine:
    """Answer each `Windows` that `feed` returns with one `Scores`. Its events wait until then."""

    def __init__(
        self,
        pipeline: Pipeline,
        models: Mapping[str, ModelSpec],
        alarms: LifecycleState | None = None,
        *,
        state: EngineState | None = None,
    ) -> None:
        self.pipeline = pipeline
        self.tap: Tap | None = None
        self.state = state or EngineState(alarms=alarms or LifecycleState())
        self.lifecycle = Lifecycle(pipeline.alarms, self.state.alarms)
        self.monitors = {
            name: Monitor(Plan(pipeline, name, models.get(name)), self.state.monitors.get(name))
            for name in pipeline.monitors
        }
        self.state.monitors = {name: each.memory for name, each in self.monitors.items()}
        if state is None:
            self._adopt(self.lifecycle.active())

    @classmethod
    def restore(
        cls, pipeline: Pipeline, models: Mapping[str, ModelSpec], snapshot: bytes
    ) -> Engine:
        return cls(pipeline, models, state=snapshots.decode(snapshot))

    def snapshot(self) -> bytes:
        return snapshots.encode(self.state)

    def listen(self, tap: Tap) -> None:
        plans = [monitor.plan for monitor in self.monitors.values()]
        tap.attach(self.pipeline, plans, self.state.clock)
        self.tap = tap

    def feed(self, message: Input) -> list[Windows | Event]:
        match message:
            case Block():
                return [*self._take(message), *self._conclude()]
            case Scores():
                self._file(message)
                return list(self._conclude())
            case Tick():
                return list(self._tick(message))
            case Command():
                return list(self.lifecycle.command(message, self.state.clock.moment()))
            case Finding():
                return list(self.lifecycle.observe(message, self.state.clock.moment()))

    def _adopt(self, standing: Iterable[Finding]) -> None:
        """Give alarms from before a restart back to whatever can clear them."""
        for finding in standing:
            if monitor := self.monitors.get(finding.monitor or ""):
                driver = (
                    finding.evidence[0].channel if finding.confidence and finding.evidence else ""
                )
                monitor.memory.episodes.active[finding.id] = driver
                monitor.memory.gauge.escalates_at[finding.label] = finding.escalates_at
            elif finding.id.startswith("source/"):
                self.state.silence.silent.add(finding.id.removeprefix("source/"))

    def _take(self, block: Block) -> Iterator[Windows | Event]:
        silence, clock = self.state.silence, self.state.clock
        listeners = [monitor for monitor in self.monitors.values() if monitor.wants(block)]
        silent = block.source in silence.silent
        listeners = [monitor for monitor in listeners if monitor.add(block, was_silent=silent)]
        if not listeners:
            return
        if self.tap:
            self.tap.heard(block, (monitor.plan for monitor in listeners))
        clock.note_block(block)
        if block.arrival is not None:
            until = block.arrival + self._patience(block)
            yield from self._raise(silence.hear(block.source, until), clock.moment())
        batches = []
        for monitor in listeners:
            if self._unheard(monitor) in silence.silent:
                silence.silent.remove(self._unheard(monitor))
                yield from self._raise([self._no_data(monitor, active=False)], clock.moment())
            for batch, windows in monitor.advance(self.tap):
                batches.append(batch)
                if windows:
                    yield windows
        if batches:
            self.state.rounds.append(batches)

    def _patience(self, block: Block) -> int:
        """How long the next block may take: longer if the source is slow, or sends in bulk."""
        declared = (self.pipeline.channels.get(name) for name in block.channels)
        slowest = min(each.rate or self.pipeline.rate for each in declared if each)
        patience = nanoseconds(max(self.pipeline.silence, 3 / slowest))
        return patience + min(int(block.times[-1] - block.times[0]), patience)

    def _file(self, scores: Scores) -> None:
        for batches in self.state.rounds:
            for batch in batches:
                if (batch.monitor, batch.serial) == (scores.monitor, scores.serial):
                    batch.scores = scores
                    return

    def _conclude(self) -> Iterator[Event]:
        """Steps end in the order of their samples, however quickly each model answers."""
        rounds = self.state.rounds
        while rounds and all(batch.ready for batch in rounds[0]):
            yield from self._conclude_round(rounds.pop(0))

    def _conclude_round(self, batches: list[Batch]) -> Iterator[Event]:
        steps = (self.monitors[batch.monitor].steps(batch) for batch in batches)
        for step, scores in heapq.merge(*steps, key=lambda pair: pair[0].order):
            moment = self.state.clock.moment(step.time)
            outputs = self.monitors[step.plan.name].conclude(step, scores, moment)
            yield from self._raise(outputs, moment)
            yield from self.lifecycle.advance(moment)

    def _tick(self, tick: Tick) -> Iterator[Event]:
        silence, clock = self.state.silence, self.state.clock
        passed = clock.note_tick(tick)
        moment = clock.moment()
        yield from self._raise(silence.tick(tick.time), moment)
        overdue = silence.running_for(tick.time) > self.pipeline.startup_grace
        for monitor in self.monitors.values() if silence.silent or overdue else ():
            sources = monitor.sources
            if not sources and overdue:
                silence.silent.add(self._unheard(monitor))
                yield from self._raise([self._no_data(monitor, active=True)], moment)
            if sources <= silence.silent and (sources or overdue):
                yield from monitor.go_blind(moment)
        yield from self.lifecycle.advance(moment, passed)

    @staticmethod
    def _unheard(monitor: Monitor) -> str:
        return f"unheard/{monitor.plan.name}"

    def _no_data(self, monitor: Monitor, *, active: bool) -> Finding:
        news = "has had no data since the service started" if active else "has data now"
        message = f"Monitor {monitor.plan.name} {news}."
        return replace(
            source_finding(self._unheard(monitor), message, active=active), label="no_data"
        )

    def _raise(self, outputs: Iterable[Verdict | Finding], moment: Moment) -> Iterator[Event]:
        for output in outputs:
            if isinstance(output, Verdict):
                yield output
            elif output.active:
                yield from self.lifecycle.observe(output, moment)
            elif not self._still_held(output.id):
                # An alarm ends under the label with which it began.
                entry = self.state.alarms.entries.get(output.id)
                label = entry.finding.label if entry else output.label
                yield from self.lifecycle.observe(replace(output, label=label), moment)

    def _still_held(self, alarm: str) -> bool:
        """Monitors that share a sensor share its alarm, which clears when all of them agree."""
        if (
            alarm.startswith("source/")
            and alarm.removeprefix("source/") in self.state.silence.silent
        ):
            return True
        return any(alarm in each.episodes.active for each in self.state.monitors.values())
