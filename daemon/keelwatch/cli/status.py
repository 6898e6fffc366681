"""The service's status, for people."""

from datetime import timedelta

from keelwatch.cli.events import printable
from keelwatch.messages import Alarm
from keelwatch.transport.protocol import Heartbeat, SourceStatus, Status

_HEALTH = {
    "host.cpu": "CPU {:.0f}%",
    "host.memory": "memory {:.0f}%",
    "host.disk_free": "{:,.0f} MB of disk free",
    "host.temperature": "{:.0f} °C",
    "service.memory": "the service holds {:.0f} MB",
    "service.lag": "lags {:.2f} s",
}


def summary(beat: Heartbeat) -> str:
    monitors = ", ".join(f"{name} {state}" for name, state in beat.monitors.items())
    worst = f"worst alarm {beat.worst}" if beat.worst else "no active alarm"
    return printable(f"up {timedelta(seconds=round(beat.uptime))}; {monitors}; {worst}")


def describe(status: Status) -> str:
    journal = f"epoch {status.epoch}, up to alarm {status.seq}"
    sections = {
        "Pipeline": [f"{status.pipeline}, up {timedelta(seconds=round(status.uptime))}"],
        "Monitors": [_monitor(status, name) for name in status.monitors],
        "Alarms": [*map(_alarm, status.alarms), *(["(a flood)"] if status.flood else [])],
        "Sources": [_source(name, source) for name, source in status.sources.items()],
        "Journal": [journal if status.durable else f"{journal}; CANNOT BE WRITTEN"],
        "Host": [
            ", ".join(
                text.format(status.health[key])
                for key, text in _HEALTH.items()
                if key in status.health
            )
        ],
    }
    if status.bad_frames:
        sections["Refused"] = [f"{status.bad_frames} bad frames, last from {status.last_bad_frame}"]
    if status.shed_windows:
        sections["Shed"] = [f"{status.shed_windows} windows"]
    return "\n".join(
        f"{'' if index else title:10}{printable(line)}"
        for title, lines in sections.items()
        for index, line in enumerate(lines or ["none"])
    )


def _monitor(status: Status, name: str) -> str:
    device = f", model on {status.devices[name]}" if name in status.devices else ""
    late = f", {status.late_rows[name]} rows came too late" if status.late_rows[name] else ""
    return f"{name}: {status.monitors[name]}{device}{late}"


def _alarm(alarm: Alarm) -> str:
    advice = f" {alarm.action}" if alarm.active else ""
    return f"{alarm.id}: {alarm.priority}, {alarm.state}.{advice}".strip()


def _source(name: str, source: SourceStatus) -> str:
    lost = f", {source.lost} blocks lost" if source.lost else ""
    return f"{name}: {source.rows} rows, the last {source.quiet_for:.1f} s ago{lost}"
