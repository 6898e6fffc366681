"""Training windows, cut by the same stages that will later serve the model."""

import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Final

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from keelwatch.config.model import ModelSpec
from keelwatch.engine.replay import in_pieces
from keelwatch.inference.backends import shape_of
from keelwatch.messages import Bools, Ints, is_healthy
from keelwatch.networks.base import Shape
from keelwatch.stages.conditioner import Conditioner, Steps
from keelwatch.stages.plan import Plan
from keelwatch.stages.window import Frames
from keelwatch.training.takes import Take

MOST_VALUES: Final = 40_000_000
MOST_WINDOWS: Final = 40_000
"""Past either, windows are thinned evenly. Neighbours overlap, so little is lost."""
UNLABELLED: Final = -1


@dataclasses.dataclass(frozen=True)
class Examples:
    shape: Shape
    values: NDArray[np.float32]
    """Windows by channels by rows, normalized, in time order within each recording."""
    trusted: NDArray[np.float32]
    labels: NDArray[np.int64]
    groups: NDArray[np.int64]
    """The recording of each window, or its group of recordings."""
    healthy: int | None = None
    """The label that means healthy, if there is one."""
    overlap: int = 1
    """How many consecutive windows share a sample."""
    zeros: NDArray[np.float32] | None = None
    """Where each channel's physical zero lies after normalization."""
    sensors: Ints | None = None
    """For each channel, the first channel of the same sensor."""
    severities: NDArray[np.float32] | None = None
    """With a graded shape, a share of its fault's worst: 0 in health, and NaN if not known."""
    unlabelled: Examples | None = None
    """Windows whose label is `UNLABELLED`, for an architecture that learns from them."""

    def __getitem__(self, part: Bools) -> Examples:
        return self._with(lambda name: getattr(self, name)[part])

    def __add__(self, other: Examples) -> Examples:
        return self._with(lambda name: np.concatenate([getattr(self, name), getattr(other, name)]))

    def _with(self, array: Callable[[str], Any]) -> Examples:
        names = ["values", "trusted", "labels", "groups"]
        names += [] if self.severities is None else ["severities"]
        return dataclasses.replace(self, **{name: array(name) for name in names})


def condition(conditioner: Conditioner, take: Take) -> Iterator[tuple[Steps, Frames]]:
    """A take's steps. Whatever source the monitor listens to, the take stands for it."""
    source = (conditioner.plan.settings.sources or ("log",))[0]
    for block in in_pieces(take.blocks):
        if conditioner.wants(block := replace(block, source=source)):
            conditioner.add(block)
            yield from conditioner.advance()


def thinning(plan: Plan, takes: Sequence[Take]) -> int:
    """One window in this many is kept."""
    windows = sum(take.seconds for take in takes) * plan.rate / plan.hop
    most = min(MOST_WINDOWS, MOST_VALUES / (plan.window * plan.inputs))
    return max(math.ceil(windows / most), 1)


def cut_examples(plan: Plan, takes: Sequence[Take]) -> Examples:
    names = list(dict.fromkeys(take.group for take in takes))
    examples = _cut(plan, [take for take in takes if take.label], names)
    assert examples, "learning the inputs has shown that every class has windows"
    unlabelled = _cut(plan, [take for take in takes if not take.label], names)
    return dataclasses.replace(examples, unlabelled=unlabelled)


def _cut(plan: Plan, takes: Sequence[Take], names: list[str]) -> Examples | None:
    spec, every = plan.spec, thinning(plan, takes)
    assert spec
    values, trusted, labels, groups, severities = [], [], [], [], []
    for take in takes:
        conditioner, seen = Conditioner(plan), 0
        label = spec.labels.index(take.label) if take.label else UNLABELLED
        for steps, frames in condition(conditioner, take):
            windows, mask = conditioner.model_input(steps, frames)
            keep = slice(-seen % every, None, every)
            seen += len(windows)
            values.append(windows[keep].copy())
            trusted.append(mask[keep])
            labels += [label] * len(values[-1])
            groups += [names.index(take.group)] * len(values[-1])
            severities += [_share_of_worst(take, spec)] * len(values[-1])
    if not labels:
        return None
    return Examples(
        shape_of(spec),
        np.concatenate(values),
        np.concatenate(trusted),
        np.array(labels, np.int64),
        np.array(groups, np.int64),
        healthy=0 if is_healthy(spec.labels[0]) else None,
        overlap=math.ceil(plan.window / (plan.hop * every)),
        zeros=np.array([-(each.center or 0) / each.scale for each in spec.inputs], np.float32),
        sensors=plan.twins[: plan.inputs].argmax(axis=1),
        severities=np.array(severities, np.float32) if spec.severities else None,
    )


def _share_of_worst(take: Take, spec: ModelSpec) -> float:
    if take.label in spec.severities and take.severity is not None:
        return float(take.severity) / spec.severities[take.label].worst
    return 0.0 if is_healthy(take.label) else math.nan
