"""Checks on each raw sample. All look backwards only, so block boundaries change nothing."""

from typing import Final

import numpy as np
from msgspec import Struct

from keelwatch.messages import SECOND, Floats, Ints
from keelwatch.stages.arrays import changes, hold, wrap
from keelwatch.stages.checks.check import SMOOTH, Check
from keelwatch.stages.flags import Flag, Flags
from keelwatch.stages.order import NEVER
from keelwatch.stages.plan import Plan

_HUGE = 1e30  # Out of every sensor's range, yet safe to square.


class Memory(Struct, frozen=True):
    """What each channel's next sample is compared with."""

    value: Floats
    time: Ints
    step: Floats
    still: Ints

    @classmethod
    def empty(cls, channels: int) -> Memory:
        nothing, zero = np.full(channels, np.nan), np.zeros(channels, np.int64)
        return cls(nothing, zero + NEVER, nothing, zero)


class Samples:
    """Raw rows of some of a monitor's channels, as channels by rows, beside their predecessors."""

    def __init__(
        self, times: Ints, values: Floats, memory: Memory, plan: Plan, columns: Ints
    ) -> None:
        values = values.clip(-2 * _HUGE, 2 * _HUGE)
        self.absent = np.isnan(values)
        low, high = np.maximum(plan.low[columns], -_HUGE), np.minimum(plan.high[columns], _HUGE)
        self.beyond: Floats = np.maximum(low[:, None] - values, values - high[:, None])
        good = ~(self.absent | (self.beyond > plan.limits["out_of_range"][columns, None]))
        self.held = hold(values, good, memory.value)

        self.step = wrap(changes(self.held, memory.value), plan.turn[columns])
        self.step[~good] = np.nan
        steps = hold(self.step, good, memory.step)
        self.step_before = np.concatenate((memory.step[:, None], steps[:, :-1]), axis=1)

        latest = hold(times[None].repeat(len(values), axis=0), good, memory.time)
        self.elapsed = changes(latest, memory.time)

        # A gap between two equal samples is no evidence that the value held still across it.
        longest = (2.5 * plan.period * plan.interval[columns, None]).astype(np.int64)
        moved = good & (self.step != 0)
        self.still: Ints = np.zeros(values.shape, np.int64)
        if len(some := (~moved.all(axis=1)).nonzero()[0]):
            same = np.minimum(self.elapsed[some], longest[some]) * (self.step[some] == 0)
            total = same.cumsum(axis=1) + memory.still[some, None]
            self.still[some] = total - np.maximum.accumulate(total * moved[some], axis=1)

        self.memory = Memory(self.held[:, -1], latest[:, -1], steps[:, -1], self.still[:, -1])


def out_of_range(samples: Samples) -> Floats:
    """How far outside the declared range."""
    return samples.beyond


def stuck(samples: Samples) -> Floats:
    """Seconds for which the value has not changed at all."""
    return np.divide(samples.still, SECOND)


def spike(samples: Samples) -> Floats:
    """How far the previous sample stood out from both of its neighbours."""
    there, back = samples.step_before, samples.step
    size: Floats = np.minimum(np.abs(there), np.abs(back)) * (there * back < 0)
    return size


def rate_of_change(samples: Samples) -> Floats:
    """Units a second since the previous sample."""
    change: Floats = np.abs(samples.step) * SECOND / np.maximum(samples.elapsed, 1)
    return change


SAMPLE_CHECKS: Final[dict[str, Check[Samples]]] = {
    "out_of_range": Check(Flag.OUT_OF_RANGE, out_of_range),
    "stuck": Check(Flag.STUCK, stuck, lambda seen: np.maximum(3 * seen.most, 20 * seen.interval)),
    "spike": Check(Flag.SPIKE, spike, lambda seen: 2 * seen.most, SMOOTH),
    "rate_of_change": Check(
        Flag.RATE_OF_CHANGE, rate_of_change, lambda seen: 3 * seen.most, SMOOTH
    ),
}


def flag_samples(samples: Samples, plan: Plan, columns: Ints) -> Flags:
    """The flags of each sample. MISSING marks a row in which the channel has none."""
    flags = Flag.MISSING.where(samples.absent)
    for name, check in SAMPLE_CHECKS.items():
        limit = plan.limits[name][columns, None]
        if np.isfinite(limit).any():
            flags |= check.flag.where(check.measure(samples) > limit)
    return flags
