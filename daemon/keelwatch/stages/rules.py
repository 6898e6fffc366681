"""Plain limits, for rules and operating modes. They are tested at every cell of the grid."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keelwatch.config.pipeline import Comparison
from keelwatch.messages import Bools, Floats
from keelwatch.stages.plan import Plan


class Outcome(NamedTuple):
    """For each cell. Inside a band of hysteresis none of the three is true."""

    holds: Bools
    fails: Bools
    untold: Bools
    """Whether it would hold but for a value that is missing. Missing is not zero."""


def compare(comparisons: Sequence[Comparison], values: Floats, plan: Plan) -> Outcome:
    """Whether all of the comparisons hold, or any of them fails."""
    readings = values[[plan.columns[each.channel] for each in comparisons]]
    pairs = list(zip(comparisons, readings, strict=True))
    met = np.array([_meets(each, reading, 0) for each, reading in pairs])
    near = np.array([_meets(each, reading, each.hysteresis) for each, reading in pairs])
    missing = np.isnan(readings)
    return Outcome(
        holds=(met & ~missing).all(axis=0),
        fails=~(near | missing).all(axis=0),
        untold=(met | missing).all(axis=0) & missing.any(axis=0),
    )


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
