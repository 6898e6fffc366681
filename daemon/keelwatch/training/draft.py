"""Writing a survey down as a commented pipeline."""

import tempfile
import textwrap
from collections.abc import Iterator
from pathlib import Path

import yaml

from keelwatch.config.load import parse_pipeline
from keelwatch.config.pipeline import Channel
from keelwatch.training.survey import SLOW_RATE, Survey

_LEGEND = (
    "A `command` holds still in steps, an `angle` wraps, and `vibration` oscillates; any other "
    "channel is `measured`. Channels with the same `sensor` cannot vouch for each other. Add "
    "`range: [low, high]` where you know what a sensor can truly read. Training learns the rest."
)
_RULE_NAMES = {"differs_from": "changed", "above": "high", "below": "low"}


def write_pipeline(survey: Survey, path: Path, model: str) -> None:
    """The file appears whole and known to load, or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as folder:
        scratch = Path(folder, path.name)
        scratch.write_text("\n".join(_lines(survey, model)) + "\n", encoding="utf-8")
        parse_pipeline(scratch)
        scratch.replace(path)


def _lines(survey: Survey, model: str) -> Iterator[str]:
    count = sum(survey.labels.values())
    yield f"# Written by `keelwatch init` from {_counted(count, 'recording')}. Edit it freely."
    yield "version: 1"
    spacing = (
        ""
        if survey.time or survey.of_messages
        else " The logs have no time column, so this spaces their rows."
    )
    yield f"rate: {survey.rate:.10g} # Samples a second.{spacing}"
    if survey.time and not survey.of_messages:
        # Setting `logs: time` would refuse a later log that calls it something else.
        yield from _comment(f"The logs' time column, `{survey.time}`, is recognized by itself.")
    if survey.mavlink:
        yield ""
        yield "adapters: # `keelwatch adapter` listens here. Forward the vehicle's MAVLink to it."
        yield '  autopilot: {mavlink: {url: "udp://127.0.0.1:14560"}}'
    yield ""
    yield from _comment(_LEGEND)
    yield "channels:"
    channels = survey.channels | {name: channel for name, (channel, _) in survey.ruled.items()}
    for name, channel in channels.items():
        yield f"  {_text(name)}: {_channel(channel)}"
    for sentence in survey.omissions():
        yield from _comment(sentence, "  ")
    yield ""
    yield "monitors:"
    yield "  machine:"
    yield f"    model: {_text(model)} # `keelwatch train` writes it, beside this file."
    if survey.ruled:
        yield "    channels: # What the model is given."
        yield from (f"      - {_text(name)}" for name in survey.channels)
    yield f"    window: {survey.window / survey.rate:.7g} # Seconds: {survey.window} rows."
    yield f"    hop: {survey.hop / survey.rate:.7g} # Seconds: {_counted(survey.hop, 'row')}."
    if survey.rate <= SLOW_RATE:
        delay = 3 * survey.window / survey.rate
        yield f"    raise_after: {delay:.7g} # Seconds. A slow process has passing upsets."
    yield "    false_alarms_per_hour: 1 # The budget that training sets its thresholds by."
    yield from _rules(survey)


def _rules(survey: Survey) -> Iterator[str]:
    if survey.ruled:
        yield "    rules: # For what never changed in the logs, and for values far beyond theirs."
    for name, (_, test) in survey.ruled.items():
        bound = next(each for each in _RULE_NAMES if getattr(test, each) is not None)
        yield f"      {_text(f'{name}_{_RULE_NAMES[bound]}')}:"
        number = repr(getattr(test, bound)).removesuffix(".0")
        yield f"        when: [{{channel: {_text(name)}, {bound}: {number}}}]"
        if bound != "differs_from":
            yield "        raise_after: 10"
            yield "        clear_after: 60"


def _channel(channel: Channel) -> str:
    settings = {
        "kind": channel.kind if channel.kind != "measured" else None,
        "unit": channel.unit and _text(channel.unit),
        "rate": channel.rate and f"{channel.rate:.10g}",
        "sensor": channel.sensor and _text(channel.sensor),
        "skip": channel.skip and f"[{', '.join(channel.skip)}]",
    }
    return "{" + ", ".join(f"{key}: {value}" for key, value in settings.items() if value) + "}"


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count > 1)}"


def _text(text: str) -> str:
    """A YAML scalar that reads back as this text anywhere, quoted only if it must be."""
    style = None if text.isprintable() else '"'
    dumped = yaml.safe_dump(
        [text], default_flow_style=True, default_style=style, allow_unicode=True, width=1 << 20
    )
    return dumped.strip()[1:-1]


def _comment(text: str, indent: str = "") -> list[str]:
    text = "".join(each if each.isprintable() else "?" for each in text)
    return textwrap.wrap(text, 100, initial_indent=f"{indent}# ", subsequent_indent=f"{indent}# ")
