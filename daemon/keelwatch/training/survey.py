"""What `init` learns from a set of logs: their rate, their channels, and a window that suits."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import combinations
from statistics import median_low

import numpy as np
from msgspec import Struct

from keelwatch.config.pipeline import MAX_CHANNELS, Channel, ChannelKind
from keelwatch.errors import KeelwatchError
from keelwatch.messages import Block, is_healthy
from keelwatch.sources.columns import key
from keelwatch.sources.logs import Log
from keelwatch.sources.summary import Summary, summarize
from keelwatch.training.dataset import Recording
from keelwatch.training.traits import Traits

MIN_WINDOW = 4
_MAX_NAME = 120
_REASONS = {
    "label": "they look like labels",
    "counter": "they only count",
    "constant": "they never change, so a rule watches each for a change",
    "empty": "they are empty in most logs",
    "lacking": "some logs lack them",
    "text": "they are not numbers",
    "long": f"their names are over {_MAX_NAME} characters",
}

SLOW_RATE = 2.0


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
    kinds, left_out = columns.sort(len(recordings))
    _check_count(kinds, left_out)
    fastest = max(map(columns.rate, kinds))
    if rate and rate > 1.25 * fastest:
        raise KeelwatchError(f"--rate is {rate:g} Hz, but the logs themselves give {fastest:g} Hz")
    rate = rate or fastest
    lengths = sorted(round((each.duration or 0) * rate) + 1 for each in summaries)
    vibration = "vibration" in kinds.values()
    window, hop = choose_window(rate, lengths[len(lengths) // 10], vibration=vibration)
    sensors = columns.twins([name for name, kind in kinds.items() if kind == "measured"])
    return Survey(
        labels=Counter(recording.label for recording in recordings),
        time=summaries[0].time,
        rate=rate,
        window=window,
        hop=hop,
        channels={n: columns.channel(n, kind, rate, sensors.get(n)) for n, kind in kinds.items()},
        constants={
            name: (columns.channel(name, "command", rate), columns.traits[name].low)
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
    window = min(20 if rate <= SLOW_RATE else 60, most)
    return window, max(1, round(window / 12))


def _check_count(inputs: Collection[str], left_out: dict[str, list[str]]) -> None:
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
        self._rates: dict[str, list[float]] = {}
        self._seen = Counter[str]()
        self._text = Counter[str]()
        self._levels: dict[str, set[tuple[str, float | None]]] = {}
        self._alike = Counter[tuple[str, str]]()
        self._blocks = 0

    def read(self, recording: Recording, rate: float | None) -> Summary:
        log = Log(recording.path, rate=rate)
        if not log.timed:
            raise KeelwatchError(f"{log.path}: it has no time column; give its rate with --rate HZ")
        first = next(Log(recording.path, rate=rate).blocks())
        known = {key(name): name for name in self.traits if name not in first.channels}
        names = [n if n in self.traits else known.pop(key(n), n) for n in first.channels]
        for name, unit in zip(names, first.units or [""] * len(names), strict=True):
            self.traits.setdefault(name, Traits(name, unit))
        summary = summarize(self._watched(recording.crop(log.blocks()), names), log)
        self._seen.update(names)
        self._text.update(log.text)
        for name, channel in zip(names, summary.channels, strict=True):
            self._levels.setdefault(name, set()).add((recording.label, channel.min))
            if channel.rate:
                self._rates.setdefault(name, []).append(channel.rate)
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

    def rate(self, name: str) -> float:
        return median_low(self._rates.get(name, [0.0]))

    def sort(self, logs: int) -> tuple[dict[str, ChannelKind], dict[str, list[str]]]:
        """The kind of each column that a model should see, and the others by reason."""
        kinds: dict[str, ChannelKind] = {}
        left_out: dict[str, list[str]] = {}
        for name, traits in self.traits.items():
            if reason := self._reason_against(name, logs):
                left_out.setdefault(reason, []).append(name)
            else:
                kinds[name] = traits.kind(self.rate(name))
        if text := [name for name in self._text if name not in self.traits]:
            left_out["text"] = text
        return kinds, left_out

    def _reason_against(self, name: str, logs: int) -> str | None:
        traits, levels = self.traits[name], self._levels[name]
        labels, values = map(set, zip(*levels, strict=True))
        # One still value for each label, whatever the column is called, gives the answer away.
        telling = 1 < len(values) == len(labels) == len(levels) and None not in values
        reasons = {
            "label": traits.is_label() or (telling and not traits.changes),
            "lacking": self._seen[name] < logs,
            "empty": len(self._rates.get(name, ())) <= logs / 2,
            "long": len(name) > _MAX_NAME,
            "constant": traits.low == traits.high,
            "counter": traits.is_counter(),
        }
        return next((reason for reason, holds in reasons.items() if holds), None)

    def channel(
        self, name: str, kind: ChannelKind, rate: float, sensor: str | None = None
    ) -> Channel:
        unit, own_rate = self.traits[name].unit, self.rate(name)
        # An angle with no unit and no wrap gets none, and is then harmlessly taken as degrees.
        if (
            kind == "angle"
            and (angle := self.traits[name].angle_unit())
            and (unit or angle == "rad")
        ):
            unit = angle
        differs = not 0.9 < own_rate / rate < 1.1
        return Channel(kind=kind, unit=unit, rate=own_rate if differs else None, sensor=sensor)

    def twins(self, names: list[str]) -> dict[str, str]:
        """The sensor of each channel that shares one, named after the first of them."""
        sensors: dict[str, str] = {}
        for first, second in combinations(names, 2):
            if self._alike[min(first, second), max(first, second)] > self._blocks / 2:
                sensors.setdefault(second, sensors.setdefault(first, first))
        return sensors
