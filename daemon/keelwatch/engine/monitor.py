"""One monitor: its samples become steps, and its steps and scores become verdicts and findings."""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from keelwatch.engine.tap import Tap
from keelwatch.messages import (
    CANNOT_ASSESS,
    Block,
    Finding,
    Floats,
    MonitorState,
    Scores,
    Verdict,
    Windows,
)
from keelwatch.stages import flags
from keelwatch.stages.conditioner import Conditioner, ConditionerState, Steps
from keelwatch.stages.decide import STANDBY, Belief, Opinion, cannot_assess, decide
from keelwatch.stages.episodes import Episodes
from keelwatch.stages.fault_alarms import FaultAlarms, delays, follow_rules
from keelwatch.stages.lifecycle import Moment
from keelwatch.stages.plan import Plan
from keelwatch.stages.sensor_alarms import SensorAlarms
from keelwatch.stages.severity import Gauge
from keelwatch.stages.step import Step


class Batch(Struct):
    """Steps on their way through the model."""

    monitor: str
    steps: Steps
    serial: int | None
    """Of the windows that went out, if any did."""
    scores: Scores | None = None

    @property
    def ready(self) -> bool:
        return self.serial is None or self.scores is not None


class MonitorMemory(Struct):
    conditioner: ConditionerState
    belief: Belief = field(default_factory=Belief)
    episodes: Episodes = field(default_factory=Episodes)
    state: MonitorState = "waiting"
    serial: int = 0
    gauge: Gauge = field(default_factory=Gauge)


class Monitor:
    def __init__(self, plan: Plan, memory: MonitorMemory | None = None) -> None:
        self.plan = plan
        self._conditioner = Conditioner(plan, memory.conditioner if memory else None)
        self.memory = memory or MonitorMemory(self._conditioner.state)
        self._sensors, self._faults = SensorAlarms(plan), FaultAlarms(plan)

    @property
    def state(self) -> MonitorState:
        return self.memory.state

    @property
    def late(self) -> int:
        """Rows that were dropped as late or repeated."""
        return self.memory.conditioner.intake.late

    @property
    def sources(self) -> set[str]:
        return {stream.source for stream in self.memory.conditioner.intake.streams.values()}

    def wants(self, block: Block) -> bool:
        return self._conditioner.wants(block)

    def add(self, block: Block, *, was_silent: bool) -> bool:
        """Take a block. Says whether any of it was of use."""
        intake = self.memory.conditioner.intake
        hole = was_silent and intake.has_hole_before(block, self.plan)
        useful = self._conditioner.add(block, was_silent=was_silent)
        if useful and hole and intake is self.memory.conditioner.intake:
            # The grid has yet to go through the silence, which must not be a second episode.
            self.memory.episodes.keep(f"source/{block.source}", until=int(block.times[0]))
        return useful

    def advance(self, tap: Tap | None = None) -> Iterator[tuple[Batch, Windows | None]]:
        name = self.plan.name
        for steps, frames in self._conditioner.advance():
            if tap:
                tap.judged(self.plan, steps, frames)
            if not steps.scored.any():
                yield Batch(name, steps, None), None
                continue
            self.memory.serial += 1
            values, trusted = self._conditioner.model_input(steps, frames)
            serial = self.memory.serial
            windows = Windows(monitor=name, serial=serial, values=values, trusted=trusted)
            yield Batch(name, steps, serial), windows

    def steps(self, batch: Batch) -> Iterator[tuple[Step, Floats | str]]:
        """Each step with its row of scores, or else the reason that it has none."""
        steps, scores = batch.steps, batch.scores
        rows = _rows(scores)
        failure = (scores and scores.failure) or "the model gave no answer"
        for index, scored in enumerate(steps.scored.tolist()):
            step = Step(steps, index, self.plan)
            if scored:
                yield step, next(rows, failure)
            else:
                yield step, "too few good sensors" if steps.applies[index] else STANDBY

    def conclude(
        self, step: Step, scores: Floats | str, moment: Moment
    ) -> Iterator[Verdict | Finding]:
        memory, episodes = self.memory, self.memory.episodes
        if step.steps.restarted and step.index == 0:
            memory.belief, memory.gauge.windows = Belief(), 0
            episodes.turning.clear()
        yield from follow_rules(step, episodes)
        yield from self._sensors.follow(step, episodes)
        if self.plan.spec is None:
            seen = step.steps.judgement.trusted[step.index][~step.unfitted]
            memory.state = "blind" if not seen.any() else "watching" if seen.all() else "degraded"
        elif step.steps.full[step.index]:
            opinion, drivers = self._opinion(step, scores)
            memory.state = _state(opinion, step)
            yield self._verdict(opinion, step, moment)
            yield from self._faults.follow(step, opinion, drivers, episodes, memory.gauge)
            yield from self._model_trouble(step, scores)

    def go_blind(self, moment: Moment) -> Iterator[Verdict]:
        """All of its sources are silent."""
        before, self.memory.state = self.state, "blind"
        if self.plan.spec and before != "blind":
            stale = flags.Flag.STALE
            yield Verdict(
                monitor=self.plan.name,
                elapsed=moment.elapsed,
                utc=moment.utc,
                label=CANNOT_ASSESS,
                confidence=0.0,
                sensor_flags={name: flags.names(stale) for name in self.plan.channels},
                qartod=dict.fromkeys(self.plan.channels, flags.qartod(stale)),
                reason="no data",
            )

    def _opinion(self, step: Step, scores: Floats | str) -> tuple[Opinion, Floats | None]:
        spec, belief = self.plan.spec, self.memory.belief
        if isinstance(scores, str) or spec is None:
            belief.skipped += 1
            return cannot_assess(str(scores)), None
        logits, novelty, drivers = spec.split(scores)
        failures = self.plan.settings.sensor_faults
        hidden = [label for label, channel in failures.items() if channel in step.without]
        hidden = [label for label in hidden if label in spec.labels]
        opinion = decide(belief, logits[0].tolist(), float(novelty[0]), spec, hidden)
        if spec.severities:
            severity = self.memory.gauge.read(opinion.label, spec.grades(scores)[0].tolist(), spec)
            opinion = replace(opinion, severity=severity)
        return opinion, drivers[0]

    def _verdict(self, opinion: Opinion, step: Step, moment: Moment) -> Verdict:
        return Verdict(
            monitor=self.plan.name,
            elapsed=moment.elapsed,
            utc=moment.utc,
            label=opinion.label,
            confidence=round(opinion.confidence, 4),
            sensor_flags=step.sensor_flags,
            qartod={name: flags.qartod(bits) for name, bits in step.flagged.items()},
            without=step.without,
            probabilities={name: round(p, 4) for name, p in opinion.probabilities.items()},
            novelty=opinion.novelty and round(opinion.novelty, 4),
            reason=opinion.reason,
            severity=opinion.severity,
        )

    def _model_trouble(self, step: Step, scores: Floats | str) -> Iterator[Finding]:
        """A window that was shed or failed is an alarm at once."""
        alarm, episodes = f"system/inference/{self.plan.name}", self.memory.episodes
        answered = not isinstance(scores, str)
        failed = not answered and bool(step.steps.scored[step.index])
        delay = delays(self.plan)[1] if alarm in episodes.active else 0
        if episodes.turns(alarm, step.time, begins=failed, ends=answered, delay=delay):
            finding = step.finding(alarm, "system", "inference", active=failed)
            message = "The model is answering again."
            if failed:
                message = f"No diagnosis: {str(scores).removesuffix('.')}."
            yield replace(finding, priority="high", message=message)


def _rows(scores: Scores | None) -> Iterator[Floats | str]:
    """One NaN would stay in the belief for good, so such a row counts as a failure."""
    if scores is not None and scores.values is not None:
        finite = np.isfinite(scores.values).all(axis=1).tolist()
        for row, usable in zip(scores.values[:, None], finite, strict=True):
            yield row if usable else "the model's answer is not a number"


def _state(opinion: Opinion, step: Step) -> MonitorState:
    if opinion.label == CANNOT_ASSESS:
        return "standby" if opinion.reason == STANDBY else "blind"
    return "degraded" if step.without else "watching"
