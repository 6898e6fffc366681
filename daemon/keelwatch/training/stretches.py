"""Chooses how much data the stress test replays, since it replays it hundreds of times."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Final

import numpy as np

from keelwatch.messages import SECOND
from keelwatch.stages.plan import Plan
from keelwatch.training.outcomes import Outcome
from keelwatch.training.takes import Take

WINDOWS: Final = 12
"""The length of a stretch. After a failure in its middle, alarms have time to come and settle."""
_ENOUGH: Final = 20  # Long recordings give several stretches each, until there are so many.

# Rough seconds of one core: for each replay, for each step, and for each value in a window. The
# clock itself is not asked, so that a seed repeats a run.
_REPLAY, _STEP, _VALUE = 5e-3, 2e-5, 6e-8


def choose_stretches(
    plan: Plan, takes: Sequence[Take], outcomes: Sequence[Outcome], seconds: float
) -> list[Take]:
    """As many as can be replayed in about `seconds`, evenly by label, and one of each at least."""
    each = -(-_ENOUGH // len(takes))
    found = [
        (depth, stretch)
        for take, outcome in zip(takes, outcomes, strict=True)
        for depth, stretch in enumerate(islice(_stretches(plan, take, outcome), each))
    ]
    ranked, counts = [], Counter[str]()
    for _, stretch in sorted(found, key=lambda pair: pair[0]):
        ranked.append((counts[stretch.label], stretch))
        counts[stretch.label] += 1
    ordered = [stretch for _, stretch in sorted(ranked, key=lambda pair: pair[0])]
    steps = np.array([stretch.seconds for stretch in ordered]) * plan.rate / plan.hop
    costs = _REPLAY + steps * (_STEP + _VALUE * plan.window * plan.inputs)
    return ordered[: max(int(costs.cumsum().searchsorted(seconds)), len(counts))]


def _stretches(plan: Plan, take: Take, outcome: Outcome) -> Iterator[Take]:
    """From the end backwards, each ending at a verdict, so that time on standby is passed over."""
    length, until = WINDOWS * plan.window / plan.rate + plan.settings.settle, np.inf
    if outcome.times and take.seconds <= length:
        yield take
        return
    for time in reversed(outcome.times):
        if time <= until and (time >= length or until == np.inf):
            end, until = take.start + time * SECOND, time - length
            if stretch := take.between(end - length * SECOND, end + plan.period):
                yield stretch
