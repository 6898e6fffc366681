"""A monitor's settings and its model's, merged into the arrays that the stages work with."""

import math
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from keelwatch.config.model import ModelSpec
from keelwatch.config.pipeline import Channel, Pipeline
from keelwatch.errors import KeelwatchError
from keelwatch.messages import SECOND, Bools, Floats, nanoseconds
from keelwatch.stages.align import LOBES

MIN_WINDOW_ROWS = 4
MAX_WINDOW_VALUES = 1 << 24
MAX_LAG = 60
"""How many times `wait` a source may fall behind the others while it is still sending."""

_BACKLOG = 1 << 21  # Values that may pile up while the grid waits for such a source.
_LONGEST_HOLE = 1 << 18  # Cells with no row at all that are worth going through.

# The checks that one word of a channel's `skip` turns off, where that is not just its own.
_SKIPS = {"out_of_range": ("out_of_range", "too_high", "too_low")}


class Plan:
    """Arrays have one entry for each of `channels`: the model's inputs first, then any others.

    A cell is one period of the monitor's time grid.
    """

    def __init__(self, pipeline: Pipeline, name: str, spec: ModelSpec | None) -> None:
        self.name = name
        self.spec = spec
        self.settings = settings = pipeline.monitors[name]
        self.rate = spec.rate if spec else settings.rate or pipeline.rate
        self.period = SECOND / self.rate
        self.window = spec.window if spec else max(self.cells(settings.window), MIN_WINDOW_ROWS)
        self.hop = spec.hop if spec else max(self.cells(settings.hop), 1)
        self.span = max(round(self.window * 0.8), MIN_WINDOW_ROWS)
        """The end of each window, in cells, on which its sensors are judged."""
        self.wait = nanoseconds(settings.wait)
        self.grace = nanoseconds(pipeline.startup_grace)

        inputs = spec.channels if spec else pipeline.inputs(name)
        self.inputs = len(inputs)
        self.channels = tuple(dict.fromkeys((*inputs, *pipeline.compared(name))))
        self.columns = {channel: column for column, channel in enumerate(self.channels)}
        self._check(pipeline)
        self.declared = declared = [pipeline.channels[channel] for channel in self.channels]
        self.command = _bools(each.kind == "command" for each in declared)
        self.vibration = _bools(each.kind == "vibration" for each in declared)
        self.optional = _bools(each.optional for each in declared)
        self.turn = _floats(_turn(each) for each in declared)
        sensors = [each.sensor or index for index, each in enumerate(declared)]
        self.twins = np.array([[one == other for other in sensors] for one in sensors])
        """Which pairs of channels come from one sensor."""

        self.interval = _floats(self.rate / (each.rate or pipeline.rate) for each in declared)
        """Cells from one sample to the next; below 1 where the channel is faster than the grid."""
        self.spacing = np.maximum(self.interval, 1)
        gap = self.window / 4 if settings.max_gap is None else settings.max_gap * self.rate
        gaps = np.maximum(gap, 2.5 * self.spacing * (self.spacing > 1))
        stale = np.maximum(1.5 * self.rate, np.maximum(5 * self.spacing, gaps))
        given = _floats((each.stale_after or np.nan) * self.rate for each in declared)
        self.stale_after = np.where(np.isnan(given), stale, given)
        self.max_gap = np.minimum(gaps, self.stale_after)
        longest = max(_LONGEST_HOLE, 5 * float(self.spacing.min()))
        hole = min(float(self.stale_after.max()), longest)
        self.patience = self.nanoseconds(2 * self.window + hole)
        """How long a hole in all sources may be before the grid starts afresh."""

        per_cell = 1 / float(self.interval.min())
        backlog = _BACKLOG / len(self.channels)
        self.max_lag = min(MAX_LAG * self.wait, self.wait + self.nanoseconds(backlog / per_cell))
        needed = self.window + self.cells(settings.wait) + LOBES
        self.capacity = round(2 * backlog + 4 * per_cell * needed)
        """Rows that one stream may hold. Only times that barely advance can make so many."""

        self.low, self.high = np.array([each.range or (-np.inf, np.inf) for each in declared]).T
        self.limits = self._limits()

    def cells(self, seconds: float) -> int:
        return round(seconds * self.rate)

    def nanoseconds(self, cells: float) -> int:
        return round(cells * self.period)

    def _limits(self) -> dict[str, Floats]:
        """Each check's limit for each channel: the pipeline's, the bundle's, or infinite."""
        limits: dict[str, Floats] = defaultdict(lambda: np.full(len(self.channels), np.inf))
        for index, channel in enumerate(self.declared):
            learned = self.spec.inputs[index].limits if self.spec and index < self.inputs else {}
            skipped = {name for word in channel.skip for name in _SKIPS.get(word, (word,))}
            for name, limit in (_DEFAULTS | learned | _overrides(channel)).items():
                if name not in skipped:
                    limits[name][index] = limit
        return limits

    def _check(self, pipeline: Pipeline) -> None:
        if self.window * len(self.channels) > MAX_WINDOW_VALUES:
            raise KeelwatchError(
                f"monitor `{self.name}`: a window of {self.window:,} rows is too long; the limit "
                f"is {MAX_WINDOW_VALUES:,} values over all channels"
            )
        for label in self.spec.labels if self.spec else ():
            if label in self.settings.rules:
                raise KeelwatchError(
                    f"monitor `{self.name}`: `{label}` is both a rule and a class of its model, so "
                    "they would share one alarm; rename the rule"
                )
        for trained in self.spec.inputs if self.spec else ():
            declared = pipeline.channels.get(trained.name)
            where = f"monitor `{self.name}`: its model was trained on `{trained.name}`"
            if declared is None:
                raise KeelwatchError(f"{where}, which is not among the pipeline's channels")
            if declared.kind != trained.kind:
                raise KeelwatchError(f"{where} as {trained.kind}, not {declared.kind}; retrain it")
            if declared.unit and trained.unit and declared.unit != trained.unit:
                raise KeelwatchError(f"{where} in {trained.unit}, not {declared.unit}; retrain it")


# Limits that need no training: no sample outside the declared range, and at least 55% of them.
_DEFAULTS = {"out_of_range": 0.0, "wrong_rate": 0.45}


def _overrides(channel: Channel) -> dict[str, float]:
    least, most = channel.noise or (None, None)
    given = {
        "stuck": channel.stuck_after,
        "spike": channel.spike,
        "rate_of_change": channel.max_change,
        "noisy": most,
        "quiet": None if least is None else -least,
    }
    if channel.range:
        given |= {"too_high": math.inf, "too_low": math.inf}
    return {name: limit for name, limit in given.items() if limit is not None}


def _turn(channel: Channel) -> float:
    if channel.kind != "angle":
        return 0.0
    return math.tau if channel.unit.casefold().startswith("rad") else 360.0


def _floats(values: Iterable[float]) -> Floats:
    return np.fromiter(values, np.float64)


def _bools(values: Iterable[bool]) -> Bools:
    return np.fromiter(values, np.bool_)
