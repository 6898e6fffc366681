"""What `init` learns from a set of logs: their rate, their channels, and a window that suits."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from statistics import fmean

from msgspec import Struct
from msgspec.structs import replace

from keelwatch.config.pipeline import MAX_CHANNELS, Channel, ChannelKind, Comparison
from keelwatch.errors import KeelwatchError
from keelwatch.messages import is_healthy
from keelwatch.sources.summary import Summary
from keelwatch.sources.units import conversion, quantity
from keelwatch.training.census import Census
from keelwatch.training.dataset import Recording
from keelwatch.training.shortlist import MOST_RULES, WAVEFORM_RATE, Candidate, is_warning, shortlist
from keelwatch.training.subjects import message_of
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
    "still": "they never change",
    "sporadic": "they are not sent all the time",
    "bookkeeping": "they are clocks, counts, totals or states",
    "software": "they are about software, links or the pilot",
    "place": "they depend on the place, the course or the weather",
    "warning": "they are warnings that come and go, for which you may want a rule",
    "ambient": "they differ from day to day and dive to dive, so they suit a plain limit",
    "other": "their meaning is not known",
    "copy": "they repeat a channel that it has",
    "slow": "they are too slow for its rate",
    "surplus": "it has enough of their kind",
}
_MOST_NAMED = 12
_REGULAR = 0.8  # The share of the time for which a message must be sent.
_COARSE = 0.5  # A sensor that changes at fewer of its samples may rest on one value for long.
_HOTTER = 25  # Kelvins above the hottest in the logs: more than a season makes.
_SAGGED = 0.75  # Of the lowest voltage in the logs: a full battery is flat at about that.
_LEAST_SUPPLY = 3  # Volts. Less is a signal, or an input with nothing on it.

SLOW_RATE = 2.0


class Survey(Struct, frozen=True, kw_only=True):
    labels: dict[str, int]
    """How many recordings each label has."""
    time: str | None
    of_messages: bool
    rate: float
    window: int
    """In rows, like `hop`."""
    hop: int
    channels: dict[str, Channel]
    """Those that the model is given."""
    ruled: dict[str, tuple[Channel, Comparison]]
    """Those that a rule watches instead."""
    mavlink: bool
    left_out: dict[str, list[str]]
    """Columns by the reason why the model is not given them."""
    notes: list[str]

    def omissions(self) -> list[str]:
        return [
            f"Left out of the model, as {_REASONS[reason]}: {_listed(names)}."
            for reason, names in self.left_out.items()
        ]

    def report(self) -> list[str]:
        labels = ", ".join(f"{label} ({count})" for label, count in self.labels.items())
        timing = f"timed by `{self.time}`" if self.time else "with no time column"
        timing = "which most of its channels reach" if self.of_messages else timing
        kinds = Counter(channel.kind for channel in self.channels.values())
        return [
            f"Recordings: {labels}.",
            f"Rate: {self.rate:g} Hz, {timing}. Windows: {self.window} rows, every {self.hop}.",
            f"Channels: {', '.join(f'{count} {kind}' for kind, count in kinds.items())}.",
            *self.omissions(),
            *self.notes,
        ]


def survey(recordings: Sequence[Recording], rate: float | None = None) -> Survey:
    census = Census()
    for recording in recordings:
        census.read(recording, rate)
    reasons = {name: why for name in census.traits if (why := _reason_against(name, census))}
    kinds, suited = (_of_messages if census.of_messages else _of_columns)(census, reasons)
    reasons |= {name: "text" for name in census.text if name not in census.traits}
    left_out = {why: [n for n in reasons if reasons[n] == why] for why in reasons.values()}
    _check_count(kinds, left_out)
    fastest = max(map(census.rate, kinds))
    if rate and rate > 1.25 * fastest:
        raise KeelwatchError(f"--rate is {rate:g} Hz, but the logs themselves give {fastest:g} Hz")
    rate = rate or suited
    lengths = sorted(round((each.duration or 0) * rate) + 1 for each in census.summaries)
    vibration = "vibration" in kinds.values()
    # A ground station starts a new log at each reconnection, so the briefest ones are not typical.
    length = lengths[len(lengths) // (2 if census.of_messages else 10)]
    window, hop = choose_window(rate, length, vibration=vibration)
    sensors = census.twins([name for name, kind in kinds.items() if kind == "measured"])
    return Survey(
        labels=Counter(recording.label for recording in recordings),
        time=census.summaries[0].time,
        of_messages=census.of_messages,
        rate=rate,
        window=window,
        hop=hop,
        channels={n: _channel(n, kind, census, rate, sensors.get(n)) for n, kind in kinds.items()},
        ruled=dict(_ruled(left_out, census, rate)),
        mavlink="HEARTBEAT.base_mode" in census.traits,
        left_out=left_out,
        notes=list(_doubts(recordings, census.summaries)),
    )


def _reason_against(name: str, census: Census) -> str | None:
    traits, found, logs = census.traits[name], census.found[name], len(census.summaries)
    if census.of_messages:
        reasons = {"sporadic": census.coverage(name) < _REGULAR}
    else:
        levels = {(label, each.min) for label, each in found}
        labels, values = map(set, zip(*levels, strict=True))
        # One still value for each label, whatever the column is called, gives the answer away.
        telling = 1 < len(values) == len(labels) == len(levels) and None not in values
        reasons = {
            "label": traits.is_label() or (telling and not traits.changes),
            "lacking": len(found) < logs,
            "empty": sum(bool(each.rate) for _, each in found) <= logs / 2,
        }
    reasons |= {
        "long": len(name) > _MAX_NAME,
        "constant": traits.low == traits.high,
        "counter": traits.is_counter(),
    }
    return next((reason for reason, holds in reasons.items() if holds), None)


def _of_columns(census: Census, reasons: dict[str, str]) -> tuple[dict[str, ChannelKind], float]:
    """Someone chose a table's columns, so the model gets all that it can use."""
    rates = {name: census.rate(name) for name in census.traits if name not in reasons}
    kinds = {name: census.traits[name].kind(rate) for name, rate in rates.items()}
    return kinds, max(rates.values(), default=0)


def _of_messages(census: Census, reasons: dict[str, str]) -> tuple[dict[str, ChannelKind], float]:
    """Also adds the reasons against the fields that it passes over."""
    constants = [name for name, why in reasons.items() if why == "constant"]
    warnings = [name for name in constants if is_warning(name, census.traits[name].unit)]
    reasons |= {name: "still" for name in constants if name not in warnings[:MOST_RULES]}
    fields = {name: _candidate(name, census) for name in census.traits if name not in reasons}
    chosen = shortlist(fields, len(census.traits))
    reasons |= chosen.left_out
    kinds: dict[str, ChannelKind] = {}
    for name, subject in chosen.subjects.items():
        # Telemetry is averaged down to a rate at which it no longer oscillates.
        kind = census.traits[name].kind(
            chosen.rate if chosen.rate < WAVEFORM_RATE else census.rate(name)
        )
        known: ChannelKind = "command" if subject == "command" else "measured"
        kinds[name] = (
            known if subject == "command" or (kind == "command" and subject != "other") else kind
        )
    return kinds, chosen.rate


def _ruled(
    left_out: dict[str, list[str]], census: Census, rate: float
) -> Iterator[tuple[str, tuple[Channel, Comparison]]]:
    for name in left_out.get("constant", ()):
        changed = Comparison(name, differs_from=census.traits[name].low)
        yield name, (_channel(name, "command", census, rate), changed)
    for name in left_out.get("ambient", ()):
        if limit := _limit(census.traits[name]):
            yield name, (replace(_channel(name, "measured", census, rate), skip=()), limit)


def _limit(traits: Traits) -> Comparison | None:
    """A pressure gets none, since a hull's cannot be told from the water's."""
    if quantity(traits.unit) == "temperature":
        above = traits.high + _HOTTER * conversion("K", traits.unit)[0]
        return Comparison(traits.name, above=round(above))
    volts = conversion(traits.unit, "V")[0] if quantity(traits.unit) == "voltage" else 0
    if traits.low * volts > _LEAST_SUPPLY:
        return Comparison(traits.name, below=round(_SAGGED * traits.low, 1))
    return None


def _candidate(name: str, census: Census) -> Candidate:
    traits, found = census.traits[name], [each for _, each in census.found[name] if each.samples]
    mean = fmean([each.mean or 0 for each in found], [each.samples for each in found])
    return Candidate(traits.unit, census.rate(name), traits.low, mean, traits.high)


def _channel(
    name: str, kind: ChannelKind, census: Census, rate: float, sensor: str | None = None
) -> Channel:
    traits, own_rate = census.traits[name], census.rate(name)
    unit = traits.unit
    # An angle with no unit and no wrap gets none, and is then harmlessly taken as degrees.
    if kind == "angle" and (angle := traits.angle_unit()) and (unit or angle == "rad"):
        unit = angle
    differs = not 0.9 < own_rate / rate < 1.1
    channel = Channel(kind=kind, unit=unit, rate=own_rate if differs else None, sensor=sensor)
    if not census.of_messages or kind in ("command", "vibration"):
        return channel
    # A message is stamped when it arrives, so two in a burst would look like a sudden change.
    coarse = traits.changes < _COARSE * sum(each.samples for _, each in census.found[name])
    return replace(channel, skip=("rate_of_change", *(("stuck", "quiet", "clipping") * coarse)))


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


def _listed(names: list[str]) -> str:
    """Where there are hundreds, the messages that hold most of them."""
    if len(names) <= _MOST_NAMED:
        return ", ".join(names)
    messages = [name for name, _ in Counter(map(message_of, names)).most_common()]
    more = " and others" if len(messages) > _MOST_NAMED // 2 else ""
    return f"{len(names)} from {', '.join(messages[: _MOST_NAMED // 2])}{more}"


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
    low, high = min(rates, default=1), max(rates, default=1)
    if high > 1.25 * low:
        yield f"The rates differ, from {low:g} Hz in {rates[low]} to {high:g} Hz in {rates[high]}."
    if high < 0.5 and summaries[0].time_unit == "s" and not summaries[0].utc:
        yield "The time column was read as seconds. If it counts something else, give --rate."
    if not any(is_healthy(recording.label) for recording in recordings):
        yield "No label is `normal`, so every class counts as a fault. Rename the healthy one."
