"""Plain limits, for rules and operating modes. They are tested at every cell of the grid."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from keelwatch.config.pipeline import Comparison
from keelwatch.messages import Bools, Floats, Ints
from keelwatch.stages.arrays import hold, run_length
from keelwatch.stages.plan import Plan


class Gate(Struct):
    """Follows whether all of some comparisons hold, and for how long they have or have not."""

    latched: Floats
    """Whether each comparison held when last it was out of its band of hysteresis."""
    runs: Ints

    @classmethod
    def fresh(cls, comparisons: Sequence[Comparison]) -> Gate:
        return cls(np.zeros(len(comparisons)), np.zeros(2, np.int64))

    def follow(self, comparisons: Sequence[Comparison], values: Floats, plan: Plan) -> Ints:
        """For each cell, how many in a row they have held, and how many they have failed.

        Where a value is NaN and nothing else fails, both are zero: missing is not zero.
        """
        readings = values[[plan.channels.index(each.channel) for each in comparisons]]
        pairs = list(zip(comparisons, readings, strict=True))
        met = np.array([_meets(each, reading, 0) for each, reading in pairs])
        near = np.array([_meets(each, reading, each.hysteresis) for each, reading in pairs])
        known = ~np.isnan(readings)
        latched = hold(met.astype(np.float64), known & (met | ~near), self.latched)
        holds, fails = (known & (latched > 0)).all(axis=0), (known & (latched == 0)).any(axis=0)
        runs = run_length(np.stack((holds, fails)), self.runs)
        self.latched, self.runs = latched[:, -1], runs[:, -1]
        return runs


def _meets(comparison: Comparison, values: Floats, slack: float) -> Bools:
    met = np.ones(len(values), np.bool_)
    if comparison.above is not None:
        met &= values > comparison.above - slack
    if comparison.below is not None:
        met &= values < comparison.below + slack
    if comparison.differs_from is not None:
        # An adapter may send single precision, in which 0.1 is not quite 0.1.
        met &= ~np.isclose(values, comparison.differs_from, rtol=1e-6, atol=0)
    return met
