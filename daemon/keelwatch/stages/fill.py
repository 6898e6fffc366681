"""Fills short gaps as in section 3.5 of the AE-DRSN paper: linear inside, nearest at the edges.

The paper's third case, the training mean for an empty channel, is what masking gives.
"""

import numpy as np
from msgspec import Struct

from keelwatch.messages import Floats, Ints
from keelwatch.stages.arrays import hold, next_true, pick, run_length, wrap
from keelwatch.stages.flags import Flag, Flags
from keelwatch.stages.plan import Plan


class Track(Struct, frozen=True):
    """Consecutive cells, as channels by cells, each knowing its latest sample."""

    held: Floats
    age: Ints
    """Cells since that sample: zero where the cell has its own."""
    flags: Flags

    @classmethod
    def empty(cls, plan: Plan) -> Track:
        shape = (len(plan.channels), plan.window)
        return cls(np.full(shape, np.nan), np.zeros(shape, np.int64), np.zeros(shape, np.uint16))

    def extended(self, values: Floats, flags: Flags, plan: Plan) -> Track:
        present = ~np.isnan(values)
        age: Ints = np.zeros(values.shape, np.int64)
        held = hold(values, present, self.held[:, -1])
        if not present.all():
            age = run_length(~present, self.age[:, -1])
            flags = flags | _gap_flags(age, held, plan)
        return Track(
            np.concatenate((self.held, held), axis=1),
            np.concatenate((self.age, age), axis=1),
            np.concatenate((self.flags, flags), axis=1),
        )

    def last(self, cells: int) -> Track:
        end = np.s_[:, -cells:]
        return Track(self.held[end].copy(), self.age[end].copy(), self.flags[end].copy())


def _gap_flags(age: Ints, held: Floats, plan: Plan) -> Flags:
    """A channel that is late to start is not marked stale, which would outlast the wait for it."""
    return (
        Flag.FILLED.where(age >= 1.5 * plan.spacing[:, None] - 0.5)
        | Flag.MISSING.where(age > plan.max_gap[:, None])
        | Flag.STALE.where((age > plan.stale_after[:, None]) & ~np.isnan(held))
    )


def interpolate(track: Track, plan: Plan) -> tuple[Floats, Ints]:
    """Every cell's filled value, and the place of the later sample on which it rests.

    A window may use that value only if it holds that sample too; otherwise the held value stands.
    """
    places = np.arange(track.held.shape[1])
    following = next_true((track.age == 0) & ~np.isnan(track.held))
    target = pick(track.held, np.minimum(following, places[-1]))
    share = track.age / np.maximum(track.age + following - places, 1) * ~plan.command[:, None]
    between = track.held + share * wrap(target - track.held, plan.turn)
    return np.where(np.isnan(track.held), target, between), following
