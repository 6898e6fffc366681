"""Weighs all the checks: which flags stand, and which channels the model must do without."""

import numpy as np
from msgspec import Struct

from keelwatch.messages import Bools, Floats, Ints
from keelwatch.stages.arrays import last_true, run_length
from keelwatch.stages.checks.relations import RelationCheck
from keelwatch.stages.checks.windows import flag_windows, stillness, wrong_rate
from keelwatch.stages.flags import CERTAIN, NO_DATA, Flag, Flags
from keelwatch.stages.plan import Plan
from keelwatch.stages.window import Frames

_TOO_SPARSE = 0.7  # With this share of samples lost, a window is mostly interpolation.
_STRAINED = 0.6  # Of a relation's limit. A departure that lingered here first is a drift.
_NEEDS_MOTION = Flag.STUCK | Flag.QUIET | Flag.CLIPPING | Flag.UNUSUAL


class Judgement(Struct, frozen=True):
    """Steps by channels."""

    flags: Flags
    """Everything that is wrong anywhere in the window."""
    current: Flags
    """What counts towards a sensor alarm."""
    trusted: Bools
    motionless: Bools
    expected: Floats
    """The level that the other channels predict, give or take `tolerance`; or NaN."""
    tolerance: Floats


class Trust(Struct):
    blame: Flags
    """Each channel's lingering relation flag, which was raised `since` steps ago."""
    since: Ints
    strained: Ints

    @classmethod
    def fresh(cls, plan: Plan) -> Trust:
        zeros = np.zeros(plan.inputs, np.int64)
        return cls(zeros.astype(np.uint16), zeros, zeros)

    def judge(self, frames: Frames, applies: Bools, relations: RelationCheck | None) -> Judgement:
        plan = frames.plan
        idle, motionless = stillness(frames)
        running = (applies & ~idle)[:, None]
        flags = _without_echoes(frames.flags | flag_windows(frames))
        flags = np.where(running, flags, flags & ~np.uint16(_NEEDS_MOTION))
        failed = (flags & (NO_DATA | Flag.STUCK) > 0) | (wrong_rate(frames) > _TOO_SPARSE)
        current = flags & (frames.newest_flags | ~np.uint16(Flag.STUCK))

        expected, tolerance = np.full((2, *flags.shape), np.nan)
        doubted = flags & (Flag.QUIET | Flag.RATE_OF_CHANGE) > 0
        doubted &= _is_lone(doubted, plan)
        if relations:
            inputs = slice(plan.inputs)
            usable = ~failed & running & (frames.cells >= plan.span)[:, None]
            blame = relations(frames, usable[:, inputs])
            strained = run_length(blame.strain.T > _STRAINED, self.strained)
            self.strained = strained[:, -1]
            raised = blame.flags(crept=strained.T * plan.hop > 2 * plan.window)
            lingering = self._linger(raised, plan)
            current[:, inputs] |= raised * blame.blamed
            flags[:, inputs] |= lingering
            doubted[:, inputs] |= lingering > 0
            expected[:, inputs] = np.where(usable[:, inputs], blame.expected, np.nan)
            tolerance[:, inputs] = blame.tolerance

        # Doubt could be the machine's doing. A classifier has other channels to know its faults
        # by, but a model of health alone would be blinded to the very thing that it looks for.
        if plan.spec and len(plan.spec.labels) > 1:
            failed |= doubted
        trusted = ~(failed @ plan.twins)
        current = np.where(
            _is_lone(current & ~np.uint16(_SURE) > 0, plan), current, current & _SURE
        )
        return Judgement(flags, current, trusted, motionless, expected, tolerance)

    def _linger(self, raised: Flags, plan: Plan) -> Flags:
        """Keep each relation flag up until the samples that raised it have left the window."""
        if not (self.blame.any() or raised.any()):
            return raised
        history = np.concatenate((self.blame[None], raised)).T
        latest = np.take_along_axis(history, np.maximum(last_true(history > 0), 0), axis=1)[:, 1:]
        since = run_length(raised.T == 0, self.since)
        lingering: Flags = (latest * (since * plan.hop < plan.window - plan.span // 2)).T
        self.blame, self.since = lingering[-1].copy(), since[:, -1]
        return lingering


_SURE = np.uint16(CERTAIN | Flag.FILLED | Flag.UNUSUAL)


def _is_lone(doubted: Bools, plan: Plan) -> Bools:
    """Whether no other sensor is in doubt at the same step. If one is, suspect the machine."""
    lone: Bools = ~(doubted @ ~plan.twins)
    return lone


def _without_echoes(flags: Flags) -> Flags:
    """Drop flags that only repeat a graver one: a channel with no data is also very quiet."""
    about_values = Flag.CLIPPING | Flag.NOISY | Flag.QUIET | Flag.UNUSUAL
    echoes = np.where(flags & NO_DATA, about_values | Flag.FILLED | Flag.WRONG_RATE, 0)
    echoes |= np.where(flags & Flag.STUCK, Flag.CLIPPING | Flag.QUIET, 0)
    kept: Flags = flags & ~echoes.astype(np.uint16)
    return kept
