"""Verdicts and alarms on standard output, for people or for programs."""

import msgspec
import typer

from keelwatch.messages import Alarm, Event, SensorFlags, Verdict

_COLOURS = {"low": "cyan", "medium": "yellow", "high": "red", "critical": "bright_red"}
_DETAIL = " " * 13


def print_event(event: Event, *, json: bool) -> None:
    typer.echo(worded(event, json=json))


def worded(event: Event, *, json: bool, log: str | None = None) -> str | bytes:
    """JSON is bytes, so that it is UTF-8 whatever the locale."""
    if json:
        return msgspec.json.encode(msgspec.to_builtins(event) | ({"log": log} if log else {}))
    return _alarm(event) if isinstance(event, Alarm) else _verdict(event)


def print_json(value: object) -> None:
    typer.echo(msgspec.json.encode(value))


def printable(text: str) -> str:
    """Users' text with no control characters left to drive the terminal."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def _verdict(verdict: Verdict) -> str:
    severity = "" if verdict.severity is None else f"severity {verdict.severity:.3g}"
    parts = [verdict.reason or f"{verdict.confidence:.0%}", severity, _flags(verdict.sensor_flags)]
    text = f"{verdict.monitor}: {verdict.label} ({'; '.join(filter(None, parts))})"
    return f"{verdict.elapsed:9.2f} s  {printable(text)}"


def _alarm(alarm: Alarm) -> str:
    colour = _COLOURS[alarm.priority] if alarm.active else "green"
    change = typer.style(alarm.change.upper(), fg=colour, bold=True)
    head = printable(f"{alarm.id} [{alarm.kind}, {alarm.priority}] #{alarm.seq}")
    notes = [
        f"{alarm.elapsed:9.2f} s  {change} {head}",
        "" if alarm.shelved_for is None else f"on the shelf for {alarm.shelved_for:g} s",
        alarm.by and f"by {printable(alarm.by)}",
        "" if alarm.durable else "(not saved)",
    ]
    lines = [" ".join(filter(None, notes))]
    if alarm.state == "unacknowledged":
        flags = _flags(alarm.sensor_flags)
        details = [alarm.message, flags and f"Sensor flags: {flags}", alarm.action]
        lines += [_DETAIL + printable(detail) for detail in details if detail]
    return "\n".join(lines)


def _flags(flags: SensorFlags) -> str:
    channels: dict[str, list[str]] = {}
    for channel, reasons in flags.items():
        channels.setdefault(" and ".join(reasons), []).append(channel)
    return "; ".join(f"{', '.join(names)} {reasons}" for reasons, names in channels.items())
