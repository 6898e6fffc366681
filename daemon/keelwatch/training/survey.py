"""What `init` learns from a set of logs: their rate, their channels, and a window that suits."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from statistics import median_low

import numpy as np
from msgspec import Struct

from keelwatch.config.pipeline import MAX_CHANNELS, Channel
from keelwatch.errors import KeelwatchError
from keelwatch.messages import Block, is_healthy
from keelwatch.sources.columns import key
from keelwatch.sources.summary import Summary, open_anyhow, summarize
from keelwatch.training.dataset import Recording
from keelwatch.training.traits import Role, Traits

MIN_WINDOW = 4
_MAX_NAME = 120
_REASONS = {
    "label": "they look like labels",
    "counter": "they only count",
    "constant": "they never change, so a rule watches each for a change",
    "empty": "they are empty in some or all logs",
    "lacking": "some logs lack them",
    "text": "they are not numbers",
    "long": f"their names are over {_MAX_NAME} characters",
}


class Survey(Struct, frozen=True, kw_only=True):
    labels: dict[str, int]
    """How many recordings each label has."""
    time: str | None
    rate: float
    window: int
    """In rows, like `hop`."""
    hop: int
    channels: dict[str, Channel]
    """Those that the model is given."""
    constants: dict[str, tuple[Channel, float]]
    left_out: dict[str, list[str]]
    """Columns by the reason why the model is not given them."""
    notes: list[str]

    def omissions(self) -> list[str]:
        return [
            f"Left out of the model, as {_REASONS[reason]}: {', '.join(names)}."
            for reason, names in self.left_out.items()
        ]

    def report(self) -> list[str]:
        labels = ", ".join(f"{label} ({count})" for label, count in self.labels.items())
        timing = f"timed by `{self.time}`" if self.time else "with no time column"
        kinds = Counter(channel.kind for channel in self.channels.values())
        return [
            f"Recordings: {labels}.",
            f"Rate: {self.rate:g} Hz, {timing}. Windows: {self.window} rows, every {self.hop}.",
            f"Channels: {', '.join(f'{count} {kind}' for kind, count in kinds.items())}.",
            *self.omissions(),
            *self.notes,
        ]


def survey(recordings: Sequence[Recording], rate: float | None = None) -> Survey:
    columns = _Columns()
    summaries = [columns.read(recording, rate) for recording in recordings]
    rates = {name: median_low(each) for name, each in columns.rates.items()}
    roles = {name: columns.role(name, rates.get(name), recordings) for name in columns.traits}
    inputs = [name for name, role in roles.items() if role not in _REASONS]
    left_out: dict[str, list[str]] = {}
    for name, role in roles.items():
        if name not in inputs:
            left_out.setdefault(role, []).append(name)
    if text := list(dict.fromkeys(name for each in summaries for name in each.text_columns)):
        left_out["text"] = text
    _check_count(inputs, left_out)

    fastest = max(rates[name] for name in inputs)
    if rate and rate > 1.25 * fastest:
        raise KeelwatchError(f"--rate is {rate:g} Hz, but the logs themselves give {fastest:g} Hz")
    rate = rate or fastest
    sensors = columns.twins([name for name in inputs if roles[name] == "measured"])

    def channel(name: str, role: str) -> Channel:
        traits = columns.traits[name]
        # An angle that never wraps is in no known unit, and degrees are then harmless.
        unit = traits.angle_unit() if role == "angle" else None
        return Channel(
            kind=role,  # type: ignore[arg-type]
            unit=unit if unit and (traits.unit or unit == "rad") else traits.unit,
            rate=None if 0.9 < rates[name] / rate < 1.1 else rates[name],
            sensor=sensors.get(name),
        )

    lengths = sorted(round((each.duration or 0) * rate) + 1 for each in summaries)
    vibration = any(roles[name] == "vibration" for name in inputs)
    window, hop = choose_window(rate, lengths[len(lengths) // 10], vibration=vibration)
    return Survey(
        labels=Counter(recording.label for recording in recordings),
        time=summaries[0].time,
        rate=rate,
        window=window,
        hop=hop,
        channels={name: channel(name, roles[name]) for name in inputs},
        constants={
            name: (channel(name, "command"), columns.traits[name].low)
            for name in left_out.get("constant", ())
        },
        left_out=left_out,
        notes=list(_doubts(recordings, summaries)),
    )


def choose_window(rate: float, length: int, *, vibration: bool) -> tuple[int, int]:
    """A window and a hop, in rows, for logs of which few are shorter than `length` rows."""
    if length < 2 * MIN_WINDOW:
        raise KeelwatchError(f"the logs are too short to learn from: {length} rows at {rate:g} Hz")
    most = max(MIN_WINDOW, length // 3)
    if vibration:
        window = 1 << max(2, min(round(math.log2(0.17 * rate)), most.bit_length() - 1, 20))
        return window, window // 2
    window = min(20 if rate <= 2 else 60, most)
    return window, max(1, round(window / 12))


def _check_count(inputs: list[str], left_out: dict[str, list[str]]) -> None:
    if not inputs:
        reasons = [f"{', '.join(names[:6])}: {_REASONS[why]}" for why, names in left_out.items()]
        raise KeelwatchError(f"no column is left for a model ({'; '.join(reasons)})")
    if len(inputs) + len(left_out.get("constant", ())) > MAX_CHANNELS:
        raise KeelwatchError(f"a pipeline can have at most {MAX_CHANNELS} channels")


def _doubts(recordings: Sequence[Recording], summaries: Sequence[Summary]) -> Iterator[str]:
    rates = {
        each.rate: one.path for one, each in zip(recordings, summaries, strict=True) if each.rate
    }
    low, high = min(rates), max(rates)
    if high > 1.25 * low:
        yield f"The rates differ, from {low:g} Hz in {rates[low]} to {high:g} Hz in {rates[high]}."
    if high < 0.5 and summaries[0].time_unit == "s" and not summaries[0].utc:
        yield "The time column was read as seconds. If it counts something else, give --rate."
    if not any(is_healthy(recording.label) for recording in recordings):
        yield "No label is `normal`, so every class counts as a fault. Rename the healthy one."


class _Columns:
    """Every column of every log, under the spelling in which it first came."""

    def __init__(self) -> None:
        self.traits: dict[str, Traits] = {}
        self.rates: dict[str, list[float]] = {}
        self._seen = Counter[str]()
        self._levels: dict[str, set[tuple[str, float | None]]] = {}
        self._alike = Counter[tuple[str, str]]()
        self._blocks = 0

    def read(self, recording: Recording, rate: float | None) -> Summary:
        log, timed = open_anyhow(recording.path, rate)
        if not timed:
            raise KeelwatchError(f"{log.path}: it has no time column; give its rate with --rate HZ")
        known = {key(name): name for name in self.traits if name not in log.channels}
        names = [n if n in self.traits else known.pop(key(n), n) for n in log.channels]
        for name, unit in zip(names, log.units, strict=True):
            self.traits.setdefault(name, Traits(name, unit))
        summary = summarize(log, self._watched(recording.crop(log.blocks()), names))
        self._seen.update(names)
        for name, channel in zip(names, summary.channels, strict=True):
            self._levels.setdefault(name, set()).add((recording.label, channel.min))
            if channel.rate:
                self.rates.setdefault(name, []).append(channel.rate)
        return summary

    def _watched(self, blocks: Iterable[Block], names: list[str]) -> Iterator[Block]:
        for number, block in enumerate(blocks):
            for name, values in zip(names, np.ascontiguousarray(block.values.T), strict=True):
                self.traits[name].add(values)
            if number == 0:
                self._compare(block, names)
            yield block

    def _compare(self, block: Block, names: list[str]) -> None:
        """Two readings of one sensor move together, and share their noise as well."""
        values = block.values[:4096]
        if len(values) < 16:
            return
        with np.errstate(all="ignore"):
            level, noise = (
                np.abs(np.atleast_2d(np.corrcoef(np.nan_to_num(each), rowvar=False)))
                for each in (values - np.fmax.reduce(values), np.diff(values, 2, axis=0))
            )
        self._blocks += 1
        pairs = np.argwhere(np.triu((level > 0.98) & (noise > 0.8), 1))
        self._alike.update((min(names[a], names[b]), max(names[a], names[b])) for a, b in pairs)

    def role(self, name: str, rate: float | None, recordings: Sequence[Recording]) -> Role | str:
        traits, levels = self.traits[name], self._levels[name]
        role = traits.role(rate or 0)
        labels, values = map(set, zip(*levels, strict=True))
        gives_away = not traits.changes and 1 < len(values) == len(labels) == len(levels)
        if role == "label" or (gives_away and None not in values):
            return "label"
        if self._seen[name] < len(recordings):
            return "lacking"
        if not rate or len(self.rates[name]) <= len(recordings) / 2:
            return "empty"
        return "long" if len(name) > _MAX_NAME else role

    def twins(self, names: list[str]) -> dict[str, str]:
        """The sensor of each channel that shares one, named after the first of them."""
        sensors: dict[str, str] = {}
        for first, second in combinations(names, 2):
            if self._alike[min(first, second), max(first, second)] > self._blocks / 2:
                sensors.setdefault(second, sensors.setdefault(first, first))
        return sensors
