"""Finds sensors that had failed in the training logs, so that failure is not learned as normal."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Final

import numpy as np

from keelwatch.messages import Floats
from keelwatch.stages.plan import Plan
from keelwatch.training.takes import Take
from keelwatch.training.wording import some

_LIVELY: Final = 0.9  # The share of samples at which a channel changes, outside its long holds.
_RARE: Final = 0.35  # A channel that holds for more than this share of a class does so by nature.
_WINDOWS, _SAMPLES = 3, 50  # A long hold lasts for both.


def screen(plan: Plan, takes: Sequence[Take]) -> tuple[list[Take], list[str]]:
    """The takes with frozen stretches blanked, and a sentence on each channel that had failed."""
    screened, notes = list(takes), []
    classes = defaultdict(list)
    for index, take in enumerate(takes):
        classes[take.label].append(index)
    for column, name in enumerate(plan.channels[: plan.inputs]):
        if plan.command[column]:
            continue
        least = max(_WINDOWS * plan.window / plan.interval[column], _SAMPLES)
        dead, frozen = [], []
        for members in classes.values():
            series = [takes[index].series(name)[1] for index in members]
            dead += [i for i, own in zip(members, series, strict=True) if np.isnan(own).all()]
            for place, values in _thawed(series, least):
                frozen.append(index := members[place])
                screened[index] = screened[index].with_series(name, values)
        for found, text in ((frozen, "froze, and was left out there"), (dead, "has no values")):
            if found:
                notes.append(f"`{name}` {text}: {some([takes[index] for index in found])}")
    return screened, notes


def _thawed(series: Sequence[Floats], least: float) -> Iterator[tuple[int, Floats]]:
    """Each series that froze, with NaN for that time.

    A hold at zero, or at an end of the range, is a part that was switched off or at its stop.
    """
    known = [each[~np.isnan(each)] for each in series]
    starts = [np.flatnonzero(np.diff(each, prepend=np.nan) != 0) for each in known]
    lengths = [np.diff(at, append=len(each)) for at, each in zip(starts, known, strict=True)]
    runs = np.concatenate(lengths)
    brief = runs[runs < least]
    if not 0 < runs.sum() - brief.sum() <= _RARE * runs.sum() or len(brief) < _LIVELY * brief.sum():
        return
    everything = np.concatenate(known)
    rests = (0, everything.min(), everything.max())
    for place, values in enumerate(series):
        frozen = (lengths[place] >= least) & ~np.isin(known[place][starts[place]], rests)
        if frozen.any():
            thawed = values.copy()
            thawed[np.flatnonzero(~np.isnan(values))[frozen.repeat(lengths[place])]] = np.nan
            yield place, thawed
