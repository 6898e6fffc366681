"""Everything between the grid and the model: fill, window, check, test the rules, normalize."""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray

from keelwatch.messages import Block, Bools, Floats, Ints
from keelwatch.stages.arrays import hold, last_true, pick, run_length
from keelwatch.stages.checks.relations import RelationCheck
from keelwatch.stages.fill import Track
from keelwatch.stages.flags import Flag
from keelwatch.stages.intake import Cells, Intake
from keelwatch.stages.normalize import Normalizer
from keelwatch.stages.plan import Plan
from keelwatch.stages.rules import compare
from keelwatch.stages.trust import Judgement, Trust
from keelwatch.stages.window import Frames


class Steps(Struct, frozen=True):
    """What is known at consecutive steps before the model has spoken. Steps are the first axis."""

    restarted: bool
    """Whether the first of them begins a new grid."""
    owners: list[str | None]
    times: Ints
    known: Ints
    full: Bools
    """Whether there has been a whole window yet."""
    applies: Bools
    """Whether the machine is in the monitor's operating mode."""
    scored: Bools
    """Whether the window goes to the model."""
    judgement: Judgement
    level: Floats
    noise: Floats
    reading: Floats
    """The latest good sample, which is `age` cells old; or NaN if there has been none.

    Where a rule was tripped since the step before, it is the latest sample that did so.
    """
    age: Ints
    gap: Ints
    """The most cells in a row without a sample, and then the number with one, in the window."""
    samples: Ints
    spikes: Ints
    jumps: Ints
    tripped: Bools
    """For each rule, whether it has held for long enough to raise its alarm."""
    released: Bools
    """For each rule, whether it has failed for long enough to clear it."""


class Past(Struct):
    """What the stages carry from one stretch of the grid to the next."""

    track: Track
    trust: Trust
    runs: Ints
    """For each rule, the cells for which it has held, and those for which it has failed."""
    settled: int = 0
    """The cells for which the machine has been in the operating mode."""

    @classmethod
    def empty(cls, plan: Plan) -> Past:
        runs = np.zeros((len(plan.settings.rules), 2), np.int64)
        return cls(Track.empty(plan), Trust.fresh(plan), runs)


class ConditionerState(Struct):
    past: Past
    intake: Intake = field(default_factory=Intake)


class Conditioner:
    def __init__(self, plan: Plan, state: ConditionerState | None = None) -> None:
        self.plan = plan
        self.state = state or ConditionerState(Past.empty(plan))
        spec = plan.spec
        self._normalizer = spec and Normalizer(spec, plan.turn)
        self._relations = None
        if spec and spec.relations and self._normalizer:
            self._relations = RelationCheck(spec, self._normalizer)

    def wants(self, block: Block) -> bool:
        sources = self.plan.settings.sources
        # A log does not say who wrote it, so it stands for any source.
        is_log = block.source == "log" and block.arrival is None
        heeded = sources is None or block.source in sources or is_log
        known = not self.plan.columns.keys().isdisjoint(block.channels)
        return heeded and known and len(block.times) > 0

    def add(self, block: Block, *, was_silent: bool = False) -> bool:
        """Take a block. Says whether any of its rows were of use."""
        if self.state.intake.is_broken_by(block, self.plan, was_silent=was_silent):
            self.state.intake = self.state.intake.afresh(without=block.source)
        return self.state.intake.add(block, self.plan)

    def advance(self) -> Iterator[tuple[Steps, Frames]]:
        """The steps that the blocks so far have completed."""
        for cells in self.state.intake.advance(self.plan):
            if cells.first == 0:
                self.state.past = Past.empty(self.plan)
            yield self._condition(cells)

    def model_input(
        self, steps: Steps, frames: Frames
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """The normalized values and the trust mask of the steps that are scored."""
        assert self._normalizer
        scored = slice(None) if steps.scored.all() else steps.scored  # A slice copies nothing.
        trusted = steps.judgement.trusted[scored, : self.plan.inputs]
        values = self._normalizer.windows(frames.values[scored], trusted)
        return values, trusted.astype(np.float32)

    def _condition(self, cells: Cells) -> tuple[Steps, Frames]:
        plan, past = self.plan, self.state.past
        track = past.track.extended(cells.values, cells.flags, plan)
        past.track = track.last(plan.window)
        frames = Frames(track, cells.first + len(cells.times), plan)
        ends = frames.cells - cells.first - 1
        held, age = track.held[:, plan.window :], track.age[:, plan.window :]
        readings = np.where(age > plan.max_gap[:, None], np.nan, held)

        applies = self._applies(readings, ends)
        judgement = past.trust.judge(frames, applies, self._relations)
        full = frames.cells >= plan.window
        tripped, released, shown = self._test_rules(readings, ends)
        steps = Steps(
            restarted=cells.first == 0,
            owners=self.state.intake.owners(plan),
            times=cells.times[ends],
            known=cells.known,
            full=full,
            applies=applies,
            scored=full & applies & _enough(judgement.trusted, plan),
            judgement=judgement,
            level=frames.level,
            noise=frames.noise,
            reading=pick(held, shown).T,
            age=age[:, ends].T,
            gap=frames.gap,
            samples=frames.samples,
            spikes=frames.count(Flag.SPIKE),
            jumps=frames.count(Flag.RATE_OF_CHANGE),
            tripped=tripped,
            released=released,
        )
        return steps, frames

    def _applies(self, readings: Floats, ends: Ints) -> Bools:
        """A mode that cannot be told is taken to hold, so a dead sensor cannot mute the model."""
        settings, past = self.plan.settings, self.state.past
        if not settings.when:
            return np.ones(len(ends), np.bool_)
        holds, fails, untold = compare(settings.when, readings, self.plan)
        inside = hold(~fails[None], (holds | fails | untold)[None], np.array([past.settled > 0]))
        settled = run_length(inside[0], np.array(past.settled))
        past.settled = int(settled[-1])
        applies: Bools = settled[ends] > self.plan.cells(settings.settle)
        return applies

    def _test_rules(self, readings: Floats, ends: Ints) -> tuple[Bools, Bools, Ints]:
        """Also gives the cell that each channel should show at each step."""
        plan, rules = self.plan, self.plan.settings.rules.values()
        tripped, released = np.zeros((2, len(ends), len(rules)), np.bool_)
        shown = ends[None].repeat(len(readings), axis=0)
        for index, (rule, runs) in enumerate(zip(rules, self.state.past.runs, strict=True)):
            holds, fails, _ = compare(rule.when, readings, plan)
            held, failed = run_length(np.stack((holds, fails)), runs)
            runs[:] = held[-1], failed[-1]
            latest = last_true(held > plan.cells(rule.raise_after))[ends]
            tripped[:, index] = trips = latest > np.maximum(ends - plan.hop, -1)  # Pulses count.
            released[:, index] = failed[ends] > plan.cells(rule.clear_after)
            for comparison in rule.when:
                shown[plan.columns[comparison.channel], trips] = latest[trips]
        return tripped, released, shown


def _enough(trusted: Bools, plan: Plan) -> Bools:
    """Whether the model has at least half of its sensors left."""
    sensors = ~plan.command[: plan.inputs] | plan.command[: plan.inputs].all()
    left = trusted[:, : plan.inputs][:, sensors]
    enough: Bools = 2 * left.sum(axis=1) >= sensors.sum()
    return enough & (plan.spec is not None)
