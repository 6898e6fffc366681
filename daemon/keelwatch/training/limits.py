"""Learns each channel's normalization, usual range and check limits from training takes."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from keelwatch.config.model import ModelSpec
from keelwatch.engine.replay import in_pieces
from keelwatch.errors import KeelwatchError
from keelwatch.messages import Floats, is_healthy
from keelwatch.stages.arrays import wrap
from keelwatch.stages.checks.check import Seen
from keelwatch.stages.checks.samples import SAMPLE_CHECKS, Memory, Samples
from keelwatch.stages.checks.windows import WINDOW_CHECKS
from keelwatch.stages.conditioner import Conditioner
from keelwatch.stages.plan import Plan
from keelwatch.training.examples import condition
from keelwatch.training.takes import Take, labels_of
from keelwatch.training.wording import some

_HEADING = 0.7  # An angle whose mean resultant is shorter than this has no usual direction.


def learn_inputs(plan: Plan, takes: Sequence[Take]) -> ModelSpec:
    """Limits come from every class, so that no known fault is taken for a bad sensor."""
    assert plan.spec
    survey = _Survey(plan)
    for take in takes:
        survey.add(take)
    table = survey.table(takes)
    center, scale = _normalization(table, plan)
    limits = _limits(table, plan)
    healthy = table["healthy"][:, 0] > 0
    usual = {name: _quantiles(table[name][healthy], (0.005, 0.995)) for name in ("level", "noise")}
    inputs = (
        replace(
            each,
            center=None if np.isnan(center[index]) else _short(center[index]),
            scale=_short(scale[index]),
            limits={name: _short(v[index]) for name, v in limits.items() if np.isfinite(v[index])},
            usual={
                name: (_short(low[index]), _short(high[index]))
                for name, (low, high) in usual.items()
                if np.isfinite(low[index]) and not (name == "level" and np.isnan(center[index]))
            },
        )
        for index, each in enumerate(plan.spec.inputs)
    )
    return replace(plan.spec, inputs=tuple(inputs))


class _Survey:
    """Gathers each measure as rows by channels, with NaN where a channel had none."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._rows: dict[str, list[Floats]] = defaultdict(list)
        self._labels: set[str] = set()
        self._applied: set[str] = set()

    def add(self, take: Take) -> None:
        self._add_samples(take)
        for steps, frames in condition(Conditioner(self._plan), take):
            judged = steps.applies & (frames.cells >= self._plan.span)
            measures = {name: check.measure(frames) for name, check in WINDOW_CHECKS.items()}
            measures["wrong_rate"] = np.where(steps.full[:, None], measures["wrong_rate"], 0)
            measures |= {"level": frames.level, "noise": frames.noise}
            measures["variance"] = frames.span.var(axis=-1)
            measures["healthy"] = np.full(frames.level.shape, float(is_healthy(take.label)))
            for name, values in measures.items():
                known = steps.judgement.trusted | (name == "healthy")
                self._rows[name].append(np.where(known, values, np.nan)[judged])
            if steps.applies.any():
                self._applied.add(take.label)
            if steps.scored.any():
                self._labels.add(take.label)

    def table(self, takes: Sequence[Take]) -> dict[str, Floats]:
        plan = self._plan
        for label in labels_of(takes):
            if label not in self._labels:
                own = [take for take in takes if take.label == label]
                raise KeelwatchError(
                    f"nothing to learn `{label}` from in {some(own)}: {self._why(own)}"
                )
        table = {name: np.concatenate(rows) for name, rows in self._rows.items()}
        for index in np.flatnonzero(np.isnan(table["level"][:, : plan.inputs]).all(axis=0)):
            raise KeelwatchError(
                f"channel `{plan.channels[index]}` has no usable data in training. Check its "
                "`rate` and `range`, or leave it out of the monitor's `channels`"
            )
        return table

    def _why(self, takes: Sequence[Take]) -> str:
        plan = self._plan
        window, longest = plan.window / plan.rate, max(take.seconds for take in takes)
        if longest < window:
            return (
                f"a window takes {window:.3g} s, and {longest:.3g} s is too short; shorten `window`"
            )
        if plan.settings.when and takes[0].label not in self._applied:
            return f"the `when` of monitor `{plan.name}` never holds for its `settle` time"
        return (
            f"no window of {window:.3g} s has enough good samples. Check `rate`, `range` and "
            "`when`, or look for gaps with `keelwatch inspect`"
        )

    def _add_samples(self, take: Take) -> None:
        plan, memories = self._plan, dict[tuple[str, ...], Memory]()
        for block in in_pieces(take.blocks):
            names = tuple(name for name in block.channels if name in plan.channels)
            if not names:
                continue
            columns = np.array([plan.channels.index(name) for name in names])
            values = block.values[:, [block.channels.index(name) for name in names]]
            memory = memories.get(names) or Memory.empty(len(names))
            samples = Samples(block.times, values.T.astype(float, order="C"), memory, plan, columns)
            memories[names] = samples.memory
            for name, check in SAMPLE_CHECKS.items():
                row = np.full((1, len(plan.channels)), np.nan)
                row[0, columns] = np.fmax.reduce(check.measure(samples), axis=1)
                self._rows[name].append(row)


def _normalization(table: dict[str, Floats], plan: Plan) -> tuple[Floats, Floats]:
    """Each input's mean, or NaN for a heading, and its standard deviation."""
    level, turn = table["level"][:, : plan.inputs], plan.turn[: plan.inputs]
    radians = np.divide(2 * np.pi, turn, out=np.zeros_like(turn), where=turn > 0)
    resultant = np.nanmean(np.exp(1j * level * radians), axis=0)
    center = np.nanmean(level, axis=0)
    center[turn > 0] = np.angle(resultant[turn > 0]) / radians[turn > 0]
    between = np.nanmean(wrap((level - center).T, turn) ** 2, axis=1)
    heading = (turn > 0) & (np.abs(resultant) < _HEADING)
    scale = np.sqrt(np.nanmean(table["variance"][:, : plan.inputs], axis=0) + between * ~heading)
    constant = scale <= 1e-9 * np.abs(center)
    return np.where(heading, np.nan, center), np.where(constant, np.abs(center) / 100 + 1e-6, scale)


def _limits(table: dict[str, Floats], plan: Plan) -> dict[str, Floats]:
    limits = {}
    # Training says nothing about how a channel moves if it never did.
    moved = np.fmax.reduce(table["noise"]) > 0
    for name, check in (SAMPLE_CHECKS | WINDOW_CHECKS).items():
        if check.learn:
            least, most = np.fmin.reduce(table[name]), np.fmax.reduce(table[name])
            applies = moved & [each.kind in check.kinds for each in plan.declared]
            limit = check.learn(Seen(least, most, plan.interval / plan.rate))
            limits[name] = np.where(applies, limit, np.nan)
    return limits


def _quantiles(values: Floats, shares: tuple[float, float]) -> Floats:
    columns = (column[~np.isnan(column)] for column in values.T)
    return np.array([np.quantile(c, shares) if len(c) else (np.nan, np.nan) for c in columns]).T


def _short(value: float) -> float:
    """Enough digits for a position in degrees, and few enough for a readable manifest."""
    return float(f"{value:.10g}")
