"""Listens in on the engine, for the console and the reports. It changes nothing there."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Final

import numpy as np
from msgspec.structs import replace

from keelwatch.config.pipeline import Pipeline
from keelwatch.engine.clock import StreamClock
from keelwatch.messages import SECOND, Block, Floats, Ints
from keelwatch.stages import flags
from keelwatch.stages.conditioner import Steps
from keelwatch.stages.plan import Plan
from keelwatch.stages.window import Frames
from keelwatch.traces import Marks, Samples, Sensor, Traces

_MOST_VALUES: Final = 1 << 17
_BLOCK_VALUES: Final = 64
"""What a block weighs beside its samples."""


class Tap:
    """Gives `sink` what it has gathered at each `flush`, and whenever that grows large."""

    def __init__(self, sink: Callable[[Traces], object]) -> None:
        self._sink = sink
        self._clock = StreamClock()
        self._plans: list[Plan] = []
        self._sensors: dict[str, Sensor] = {}
        self._latest: dict[str, Steps] = {}
        self._blocks: dict[tuple[str, tuple[str, ...]], list[Block]] = defaultdict(list)
        self._spans: dict[tuple[str, int], list[Ints]] = defaultdict(list)
        self._held = 0

    def attach(self, pipeline: Pipeline, plans: list[Plan], clock: StreamClock) -> None:
        """Follow an engine that carries on from the last one, if there was one."""
        if self._held:
            self.flush()
        self._clock, self._plans, self._latest = clock, plans, {}
        self._sensors = _describe(pipeline, plans)

    def detach(self) -> None:
        """The run is over, and the next engine has nothing to do with it."""
        self.flush()
        self._clock, self._plans, self._sensors = StreamClock(), [], {}

    def heard(self, block: Block, plans: Iterable[Plan]) -> None:
        # Before the new block, so that the sink has had the events of all that it is given.
        if self._held > _MOST_VALUES:
            self.flush()
        for scope in {_scope(plan) for plan in plans}:
            self._blocks[scope, block.channels].append(block)
            self._held += block.values.size + _BLOCK_VALUES

    def judged(self, plan: Plan, steps: Steps, frames: Frames) -> None:
        self._latest[plan.name] = steps
        for column, flag, spans in _flagged(plan, steps, frames):
            self._spans[_scope(plan) + plan.channels[column], flag].append(spans)

    def flush(self) -> None:
        marks, moment = defaultdict(list), self._clock.moment()
        for (name, flag), spans in self._spans.items():
            reason, seconds = flags.reasons(flag)[0], self._seconds(np.concatenate(spans))
            marks[name].append(Marks(reason.words, reason.qartod, _packed([seconds])))
        traces = Traces(
            now=moment.elapsed,
            utc=moment.utc,
            sensors=self._judged_sensors(),
            hops={plan.name: plan.hop / plan.rate for plan in self._plans if plan.spec},
            samples=self._samples(),
            marks=dict(marks),
        )
        self._blocks.clear()
        self._spans.clear()
        self._held = 0
        self._sink(traces)

    def _samples(self) -> dict[str, Samples]:
        times, values = defaultdict(list), defaultdict(list)
        for (scope, channels), blocks in self._blocks.items():
            seconds = self._seconds(np.concatenate([block.times for block in blocks]))
            table = np.concatenate([block.values for block in blocks]).T
            for channel, column, known in zip(channels, table, np.isfinite(table), strict=True):
                if (name := scope + channel) in self._sensors:
                    times[name].append(seconds[known])
                    values[name].append(column[known])
        return {name: Samples(_packed(times[name]), _packed(values[name])) for name in times}

    def _judged_sensors(self) -> dict[str, Sensor]:
        sensors = dict(self._sensors)
        for plan in self._plans:
            if (steps := self._latest.get(plan.name)) is None:
                continue
            time, judgement = float(self._seconds(steps.times)[-1]), steps.judgement
            last = judgement.flags[-1].tolist(), judgement.trusted[-1].tolist()
            for channel, bits, trusted in zip(plan.channels, *last, strict=True):
                sensor = sensors[name := _scope(plan) + channel]
                reasons = [*sensor.reasons, *(reason.words for reason in flags.reasons(bits))]
                sensors[name] = replace(
                    sensor,
                    judged=max(time, sensor.judged or 0),
                    trusted=sensor.trusted and trusted,
                    reasons=list(dict.fromkeys(reasons)),
                )
        return sensors

    def _seconds(self, times: Ints) -> Floats:
        return (times - (self._clock.first or 0)) / SECOND


def _scope(plan: Plan) -> str:
    return "".join(f"{source}/" for source in plan.settings.sources or ())


def _packed(parts: list[Floats]) -> bytes:
    return np.concatenate(parts).astype("<f8").tobytes()


def _describe(pipeline: Pipeline, plans: Iterable[Plan]) -> dict[str, Sensor]:
    sensors: dict[str, Sensor] = {}
    for plan in plans:
        usual = {each.name: each.usual for each in plan.spec.inputs} if plan.spec else {}
        step = plan.hop / plan.rate + plan.settings.wait
        for column, channel in enumerate(plan.channels):
            declared, before = plan.declared[column], sensors.get(_scope(plan) + channel)
            sensors[_scope(plan) + channel] = Sensor(
                channel=channel,
                monitors=[*(before.monitors if before else ()), plan.name],
                unit=declared.unit,
                kind=declared.kind,
                usual=usual.get(channel, {}).get("level") or (before.usual if before else None),
                max_gap=float(plan.max_gap[column] + 1.5) / plan.rate,
                patience=max(pipeline.silence, step + float(plan.stale_after[column]) / plan.rate),
            )
    return sensors


def _flagged(plan: Plan, steps: Steps, frames: Frames) -> Iterator[tuple[int, int, Ints]]:
    """Each column's stretches under each flag. A cell goes by the first reason against it.

    A sample check marks just its own cells, though its flag stands for a whole window after.
    """
    standing = steps.judgement.flags
    for column in np.flatnonzero(standing.any(axis=0)).tolist():
        own = frames._cell_flags[:, column, -plan.hop :] | ~frames.flags[:, column, None]
        bits = (own & standing[:, column, None]).ravel().astype(np.int32)
        first = bits & -bits
        edges = np.flatnonzero(np.diff(first, prepend=-1, append=-1))
        times = steps.times[0] + np.rint((edges - plan.hop) * plan.period).astype(np.int64)
        spans, kinds = np.column_stack((times[:-1], times[1:])), first[edges[:-1]]
        for flag in np.unique(kinds[kinds > 0]).tolist():
            yield column, flag, spans[kinds == flag]
