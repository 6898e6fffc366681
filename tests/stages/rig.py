"""A small vessel for the engine to watch: pipelines, a model that needs no training, signals."""

import msgspec
import numpy as np
from msgspec.structs import replace

from keelwatch.config.model import ModelInput, ModelSpec
from keelwatch.config.pipeline import Pipeline
from keelwatch.engine.engine import Engine
from keelwatch.messages import SECOND, Alarm, Block, Scores, Tick, Verdict, Windows

RATE = 20
WINDOW, HOP = 40, 10
"""In rows: 2 s and 0.5 s."""
FAULTY = 9.0
"""A level of a model's first channel that it calls `fault`."""


def pipeline(channels="abcd", monitors=None, **top):
    if not isinstance(channels, dict):
        channels = {name: {} for name in channels}
    monitors = {
        name: {"window": WINDOW / RATE, "hop": HOP / RATE} | settings
        for name, settings in (monitors or {"m": {}}).items()
    }
    settings = {"rate": RATE, "channels": channels, "monitors": monitors} | top
    return msgspec.convert(settings, Pipeline)


def spec_for(settings, monitor="m", limits=None, **changes):
    """With no normalization, so that windows can be read in physical units."""
    own = settings.monitors[monitor]
    rate = own.rate or settings.rate
    inputs = tuple(
        ModelInput(name, settings.channels[name].kind, limits=(limits or {}).get(name, {}))
        for name in settings.inputs(monitor)
    )
    window, hop = round(own.window * rate), round(own.hop * rate)
    return replace(ModelSpec("level", rate, window, hop, inputs, ("normal", "fault")), **changes)


def score(values, trusted):
    """The fault is a first channel above 5."""
    scores = np.zeros((len(values), 3 + values.shape[1]), np.float32)
    scores[:, 1] = 10 * (values[:, 0].mean(axis=1) - 5)
    scores[:, 3] = 1
    return scores


class Run:
    """An engine, and all that has come out of it. `modelled` names the monitors with a model."""

    def __init__(self, settings=None, *, modelled=None, limits=None, scorer=score, **changes):
        self.pipeline = settings = settings or pipeline()
        names = settings.monitors if modelled is None else modelled
        self.models = {name: spec_for(settings, name, limits, **changes) for name in names}
        self.engine, self.scorer = Engine(settings, self.models), scorer
        self.outputs = []

    def feed(self, *inputs):
        for each in inputs:
            outputs = self.engine.feed(each)
            self.outputs += outputs
            self.answer(output for output in outputs if isinstance(output, Windows))
        return self

    def answer(self, batches):
        for batch in batches:
            values = self.scorer(batch.values, batch.trusted)
            failure = "its queue was full" if values is None else ""
            self.feed(
                Scores(monitor=batch.monitor, serial=batch.serial, values=values, failure=failure)
            )

    def restore(self):
        self.engine = Engine.restore(self.pipeline, self.models, self.engine.snapshot())
        return self

    def of(self, kind, monitor=None):
        found = (each for each in self.outputs if isinstance(each, kind))
        return [each for each in found if monitor in (None, each.monitor)]

    def windows(self, monitor="m"):
        """Windows by channels by rows."""
        return np.concatenate([each.values for each in self.of(Windows, monitor)])

    @property
    def verdicts(self):
        return self.of(Verdict)

    @property
    def alarms(self):
        return self.of(Alarm)

    @property
    def story(self):
        return [(alarm.change, alarm.id) for alarm in self.alarms]

    @property
    def labels(self):
        return {verdict.label for verdict in self.verdicts}

    @property
    def flags(self):
        """Every reason that any verdict gave against each channel."""
        found = {}
        for verdict in self.verdicts:
            for channel, reasons in verdict.sensor_flags.items():
                found.setdefault(channel, set()).update(reasons)
        return found

    @property
    def monitor(self):
        return self.engine.monitors["m"]

    def at(self, seconds):
        """The verdict that stood at that time."""
        return [verdict for verdict in self.verdicts if verdict.elapsed <= seconds][-1]


def episode(alarm_id):
    return [("raised", alarm_id), ("cleared", alarm_id)]


class Log:
    """Lively channels near 1. Index it by a channel and a slice of seconds to damage them."""

    def __init__(self, seconds, channels="abcd", *, rate=RATE, start=0.0, source="log", seed=0):
        self.channels, self.source = tuple(channels), source
        self.times = round(start * SECOND) + np.round(
            np.arange(round(seconds * rate)) * (SECOND / rate)
        ).astype(np.int64)
        shape = (len(self.times), len(self.channels))
        self.values = np.random.default_rng(seed).normal(1, 0.1, shape)

    @property
    def seconds(self):
        return self.times / SECOND

    def rows(self, span):
        start, stop = span.start or 0, np.inf if span.stop is None else span.stop
        return slice(*self.seconds.searchsorted((start - 1e-9, stop - 1e-9)), span.step)

    def _place(self, key):
        channel, span = key if isinstance(key, tuple) else (key, slice(None))
        return self.rows(span), self.channels.index(channel)

    def __getitem__(self, key):
        return self.values[self._place(key)]

    def __setitem__(self, key, value):
        self.values[self._place(key)] = value

    def without(self, start, stop):
        lost = self.rows(slice(start, stop))
        self.times, self.values = np.delete(self.times, lost), np.delete(self.values, lost, axis=0)
        return self

    def block(self, **fields):
        return Block(
            source=self.source,
            channels=self.channels,
            times=self.times,
            values=self.values,
            **fields,
        )

    def sent(self, *, every=0.25, delay=0.0, not_before=0.0, run=""):
        """As an adapter sends it: in short blocks, each stamped with its arrival."""
        cuts = np.flatnonzero(np.diff(self.times // round(every * SECOND))) + 1
        return [
            replace(
                each, arrival=max(int(each.times[-1] + delay * SECOND), int(not_before * SECOND))
            )
            for each in split(self.block(run=run), cuts)
        ]


def split(block, cuts):
    """`cuts` is the rows at which to cut, or a size."""
    cuts = range(cuts, len(block.times), cuts) if isinstance(cuts, int) else sorted(set(cuts))
    pieces = zip(np.split(block.times, cuts), np.split(block.values, cuts), strict=True)
    return [replace(block, times=times, values=values) for times, values in pieces]


def live(*sources, until=None):
    """The blocks of several adapters in the order of their arrival, among ticks."""
    blocks = [block for source in sources for block in source]
    end = max(block.arrival for block in blocks) if until is None else round(until * SECOND)
    ticks = [Tick(time) for time in range(0, end, SECOND // 4)]
    return sorted(blocks + ticks, key=lambda it: it.time if isinstance(it, Tick) else it.arrival)
