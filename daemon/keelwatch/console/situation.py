"""What the top of the page says. It is green only on fresh evidence that all is well."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from keelwatch.console.watch import PATIENCE, Watch
from keelwatch.messages import (
    PRIORITIES,
    UNKNOWN,
    Alarm,
    MonitorState,
    Priority,
    Verdict,
    is_healthy,
)
from keelwatch.stages.flags import REASONS, Flag
from keelwatch.stages.transitions import TRANSITIONS
from keelwatch.traces import Sensor
from keelwatch.transport.protocol import Status

type Trust = Literal["trusted", "doubted", "failed", "stale", "waiting"]

_ANNOUNCED = ("unacknowledged", "acknowledged", "latched")


class Headline(Struct, frozen=True):
    tone: Priority | Literal["good", "doubt", "idle", "lost"]
    title: str
    detail: str


class Standing(Struct, frozen=True):
    alarm: Alarm
    commands: list[str]
    """Those that its state allows."""


class SensorView(Struct, frozen=True):
    name: str
    unit: str
    kind: str
    trust: Trust
    reasons: list[str]
    value: float | None
    """The latest, unless that is stale."""


class MonitorView(Struct, frozen=True):
    name: str
    state: MonitorState
    has_model: bool
    verdict: Verdict | None
    """The latest, unless that is stale."""


class Situation(Struct, frozen=True):
    version: int
    headline: Headline
    status: Status | None = None
    alarms: list[Standing] = []
    monitors: list[MonitorView] = []
    sensors: list[SensorView] = []


def situation(watch: Watch) -> Situation:
    status = watch.status
    if status is None:
        detail = watch.trouble or "Connecting."
        return Situation(watch.version, Headline("lost", "No contact with the service", detail))
    alarms = sorted(status.alarms, key=_urgency)
    sensors = [_sensor(watch, name, each) for name, each in watch.plots.sensors.items()]
    monitors = [_monitor(watch, name, status) for name in status.monitors]
    headline = next(_headlines(alarms, monitors, sensors, status.health.get("service.lag", 0)))
    if watch.trouble or watch.quiet_for > PATIENCE:
        detail = f"Last heard {watch.quiet_for:.0f} s ago. Nothing below is current."
        headline = Headline("lost", "No contact with the service", detail)
    standing = [Standing(alarm, _commands(alarm)) for alarm in alarms]
    return Situation(watch.version, headline, status, standing, monitors, sensors)


def _urgency(alarm: Alarm) -> tuple[bool, int, bool, int]:
    return (
        alarm.state not in _ANNOUNCED,
        -PRIORITIES.index(alarm.priority),
        alarm.state != "unacknowledged",
        -alarm.seq,
    )


def _commands(alarm: Alarm) -> list[str]:
    if alarm.state == "shelved":
        return ["unshelve"]
    return [command for command in ("ack", "shelve") if (alarm.state, command) in TRANSITIONS]


def _sensor(watch: Watch, name: str, sensor: Sensor) -> SensorView:
    now, line = watch.plots.now, watch.plots.lines.get(("sensor", name))
    value = float(line.y[-1]) if line and now - line.x[-1] <= sensor.patience else None
    judged = sensor.judged is not None and now - sensor.judged <= sensor.patience
    reasons = sensor.reasons if judged else []
    trust: Trust
    if judged and not sensor.trusted:
        trust = "failed"
    elif line and value is None:
        trust, reasons = "stale", [f"last sample {now - line.x[-1]:.0f} s ago"]
    elif not judged:
        trust = "waiting"
    else:
        trust = "doubted" if set(reasons) - {REASONS[Flag.FILLED].words} else "trusted"
    return SensorView(name, sensor.unit, sensor.kind, trust, reasons, value)


def _monitor(watch: Watch, name: str, status: Status) -> MonitorView:
    verdict, plots = watch.verdicts.get(name), watch.plots
    own = (each.patience for each in plots.sensors.values() if name in each.monitors)
    if verdict and plots.now - verdict.elapsed > min(own, default=0):
        verdict = None
    return MonitorView(name, status.monitors[name], name in status.devices, verdict)


def _headlines(
    alarms: list[Alarm], monitors: list[MonitorView], sensors: list[SensorView], lag: float
) -> Iterator[Headline]:
    """All that could be said, the gravest first."""
    if announced := [alarm for alarm in alarms if alarm.state in _ANNOUNCED]:
        worst, more = announced[0], f", and {len(announced) - 1} more" * (len(announced) > 1)
        title = f"{worst.priority.capitalize()} alarm: {worst.id}{more}"
        yield Headline(worst.priority, title, worst.action or worst.message)
    if blind := [each.name for each in monitors if each.state == "blind"]:
        yield Headline("doubt", "Cannot assess", f"No good data for {_some(blind)}.")
    if lag > PATIENCE:
        yield Headline("doubt", "Running behind", f"The samples in hand are {lag:.0f} s old.")
    if hidden := [alarm.id for alarm in alarms if alarm.active]:
        yield Headline("doubt", "Alarm set aside", f"Still active: {_some(hidden)}.")
    for each in monitors:
        if each.verdict and each.verdict.probabilities and not is_healthy(each.verdict.label):
            seen = "something unfamiliar" if each.verdict.label == UNKNOWN else each.verdict.label
            yield Headline("doubt", "Possible fault", f"{each.name} sees {seen}. No alarm yet.")
    if doubted := [each.name for each in sensors if each.trust in ("doubted", "failed", "stale")]:
        yield Headline("doubt", "Sensors in doubt", f"Not fully trusted: {_some(doubted)}.")
    waiting = [
        each.name
        for each in monitors
        if each.state == "waiting" or (each.has_model and not each.verdict)
    ]
    if waiting := waiting or [each.name for each in sensors if each.trust == "waiting"]:
        yield Headline("idle", "Waiting for data", f"Nothing current from {_some(waiting)}.")
    if idle := [each.name for each in monitors if each.state == "standby"]:
        yield Headline("idle", "Standing by", f"Not in its operating mode: {_some(idle)}.")
    yield Headline("good", "All normal", "No alarm is active, and every sensor is trusted.")


def _some(names: list[str]) -> str:
    return ", ".join(names[:3]) + f" and {len(names) - 3} more" * (len(names) > 3)
