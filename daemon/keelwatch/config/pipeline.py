"""The pipeline: which channels exist, and which monitors watch them."""

import difflib
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Annotated, Final, Literal

from msgspec import Meta, field

from keelwatch.config.adapters import Adapter
from keelwatch.config.alarms import AlarmPolicy
from keelwatch.config.base import Name, Positive, Seconds, Section
from keelwatch.config.inference import InferenceSettings
from keelwatch.config.logs import LogSettings
from keelwatch.config.outlets import OutletSettings
from keelwatch.config.service import ServiceSettings
from keelwatch.messages import UNKNOWN

type ChannelKind = Literal["measured", "vibration", "angle", "command"]
type Check = Literal[
    "wrong_rate", "out_of_range", "stuck", "spike", "rate_of_change", "clipping",
    "noisy", "quiet", "relations",
]  # fmt: skip

type Rate = Annotated[float, Meta(ge=1e-5, le=1e7)]
type Number = Annotated[float, Meta(ge=-1e30, le=1e30)]
type Marker = Annotated[float, Meta(ge=-3.4028235e38, le=3.4028235e38)]
type Names = Annotated[tuple[Name, ...], Meta(min_length=1, max_length=MAX_CHANNELS)]

VERSION: Final = 1
MAX_CHANNELS: Final = 1024


class Mistake(ValueError):
    """A mistake that only the whole pipeline shows, in a monitor and perhaps in one word of it."""

    def __init__(self, monitor: str, text: str, word: str = "") -> None:
        super().__init__(f"monitor `{monitor}` {text}")
        self.monitor, self.word = monitor, word


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """The end of a message about a misspelt word, if some choice is close to it."""
    by_spelling = {choice.casefold(): choice for choice in choices}
    close = difflib.get_close_matches(word.casefold(), by_spelling, n=1)
    return f"; did you mean `{by_spelling[close[0]]}`?" if close else ""


class Channel(Section, frozen=True):
    """One signal. Each limit that is left out is learned in training."""

    kind: ChannelKind = "measured"
    """An `angle` wraps, a `command` (or a switch) holds still, and `vibration` has impacts."""
    unit: str = ""
    """An angle is in degrees unless this is `rad`."""
    field: Name | Annotated[tuple[Name, ...], Meta(min_length=1, max_length=16)] | None = None
    """What buses and logs call it, if not by the channel's name. Its unit is converted."""
    scale: Number | None = None
    offset: Number | None = None
    """With either of these the channel is `field * scale + offset`, whatever the units."""
    unavailable: Annotated[tuple[Marker, ...], Meta(max_length=16)] = ()
    """Values of the field that mean "no reading", beside those that its protocol defines."""
    optional: bool = False
    """Some vessels lack it, so it raises no alarm until it has reported."""
    rate: Rate | None = None
    """Samples a second, where that is not the pipeline's rate."""
    sensor: Name | None = None
    """Channels that give the same name here come from one physical sensor."""
    range: tuple[float, float] | None = None
    """What the sensor can truly read. Samples outside it are discarded."""
    stale_after: Positive | None = None
    stuck_after: Positive | None = None
    spike: Positive | None = None
    max_change: Positive | None = None
    """Units a second."""
    noise: tuple[float, float] | None = None
    """The least and the most mean change from one sample to the next."""
    skip: tuple[Check, ...] = ()

    def __post_init__(self) -> None:
        for name, pair in (("range", self.range), ("noise", self.noise)):
            if pair and not pair[0] < pair[1]:
                raise ValueError(f"`{name}` must be [low, high] with low below high")

    def fields(self, name: str) -> tuple[str, ...]:
        """Every spelling under which the channel of this name is looked for."""
        return (self.field,) if isinstance(self.field, str) else self.field or (name,)


class Comparison(Section, frozen=True):
    """A test of one channel's value. It holds when every bound that is given does."""

    channel: Name
    above: Number | None = None
    below: Number | None = None
    differs_from: Number | None = None
    hysteresis: Annotated[float, Meta(ge=0, le=1e30)] = 0.0
    """How far the value must come back past the bound to end an alarm or a mode."""

    def __post_init__(self) -> None:
        if self.above is None and self.below is None and self.differs_from is None:
            raise ValueError("give at least one of `above`, `below` and `differs_from`")
        if self.above is not None and self.below is not None and self.above >= self.below:
            raise ValueError("no value is both `above` and `below` these; write two rules")


type Comparisons = Annotated[tuple[Comparison, ...], Meta(max_length=16)]


class Rule(Section, frozen=True):
    """A plain limit: an alarm while all of its comparisons hold."""

    when: Annotated[Comparisons, Meta(min_length=1)]
    raise_after: Seconds = 0.0
    clear_after: Seconds = 2.0


class Monitor(Section, frozen=True):
    """A group of channels on one time grid, with their checks, rules and at most one model."""

    model: str | None = None
    """A bundle: a path from the pipeline's folder, or the name of a shipped one."""
    channels: Names | None = None
    """What `train` gives to the model, or what a monitor with no model checks. Default: all."""
    sources: Names | None = None
    """Listen to these adapters only. Default: all."""

    # `train` copies these three into the bundle, and from then on the bundle's are used.
    rate: Rate | None = None
    window: Positive = 3.0
    hop: Positive = 0.5

    wait: Seconds = 1.0
    """For the slowest source, and for samples that come out of order."""
    max_gap: Seconds | None = None
    """The longest gap that is filled. Default: a quarter of the window."""
    when: Comparisons = ()
    """The model applies only while all of these hold, and have for `settle` seconds."""
    settle: Seconds = 0.0

    confidence: Annotated[float, Meta(ge=0.5, lt=1)] = 0.7
    raise_after: Seconds | None = None
    clear_after: Seconds | None = None
    false_alarms_per_hour: Positive = 1.0
    sensor_faults: dict[Name, Name] = {}
    """Classes that are themselves the failure of a sensor, and the channel of each."""
    rules: Annotated[dict[Name, Rule], Meta(max_length=256)] = {}


class Pipeline(Section, frozen=True):
    channels: Annotated[dict[Name, Channel], Meta(min_length=1, max_length=MAX_CHANNELS)]
    monitors: Annotated[dict[Name, Monitor], Meta(min_length=1, max_length=1024)]
    rate: Rate
    """Samples a second: of each channel and monitor, and of a log with no usable times."""
    version: Literal[1] = 1
    silence: Positive = 3.0
    """Seconds of real time without a block after which a source is silent."""
    startup_grace: Seconds = 30.0
    """Seconds of real time that the first data may take."""
    logs: LogSettings = field(default_factory=LogSettings)
    alarms: dict[str, AlarmPolicy] = {}
    inference: InferenceSettings = field(default_factory=InferenceSettings)
    service: ServiceSettings = field(default_factory=ServiceSettings)
    adapters: Annotated[dict[Name, Adapter], Meta(max_length=64)] = {}
    outlets: Annotated[dict[Name, OutletSettings], Meta(max_length=64)] = {}

    def __post_init__(self) -> None:
        for name in self.monitors:
            for mistake in self._mistakes(name):
                raise mistake

    def inputs(self, monitor: str) -> tuple[str, ...]:
        """The channels that a monitor's model is trained on."""
        return self.monitors[monitor].channels or tuple(self.channels)

    def compared(self, monitor: str) -> tuple[str, ...]:
        """The channels that a monitor's rules and operating mode read."""
        settings = self.monitors[monitor]
        tests = [*settings.when, *(test for rule in settings.rules.values() for test in rule.when)]
        return tuple(dict.fromkeys(test.channel for test in tests))

    def _mistakes(self, name: str) -> Iterator[Mistake]:
        monitor, inputs = self.monitors[name], self.inputs(name)
        for channel in (*inputs, *self.compared(name), *monitor.sensor_faults.values()):
            if channel not in self.channels:
                advice = did_you_mean(channel, self.channels)
                text = f"uses `{channel}`, which is not among `channels`{advice}"
                yield Mistake(name, text, channel)
        for channel, count in Counter(inputs).items():
            if count > 1:
                yield Mistake(name, f"lists `{channel}` twice", channel)
        if monitor.hop > monitor.window:
            yield Mistake(name, f"has a `hop` ({monitor.hop:g} s) longer than its `window`", "hop")
        if name in ("sensor", "source", "system"):
            yield Mistake(name, "has a name that Keelwatch's own alarms use; choose another")
        if UNKNOWN in monitor.rules:
            yield Mistake(
                name, f"has a rule called `{UNKNOWN}`, like a verdict; rename it", UNKNOWN
            )
