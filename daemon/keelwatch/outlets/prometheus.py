"""Metrics for Prometheus to scrape."""

import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Final

from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from keelwatch.config.outlets import PrometheusOutlet
from keelwatch.messages import PRIORITIES, Alarm
from keelwatch.outlets.board import STATES, Board, is_announced
from keelwatch.outlets.outlet import Outlet
from keelwatch.transport.protocol import Status

STALE: Final = 10.0
"""Seconds after which the server's thread stops believing a loop that may be stuck."""

_HEALTH: Final = {
    "host.cpu": ("host_cpu_ratio", 0.01, "Share of the computer's CPU in use."),
    "host.memory": ("host_memory_ratio", 0.01, "Share of the computer's memory in use."),
    "host.disk_free": ("host_disk_free_bytes", 1e6, "Room on the state directory's disk."),
    "host.temperature": ("host_temperature_celsius", 1, "At the hottest sensor."),
    "service.cpu": ("service_cpu_ratio", 0.01, "Share of one core that the service uses."),
    "service.memory": ("service_memory_bytes", 1e6, "Memory that the service holds."),
    "service.lag": ("service_lag_seconds", 1, "Age of live samples when they are read."),
}


class Metrics(Outlet):
    def __init__(self, settings: PrometheusOutlet, board: Board) -> None:
        self.board = board
        self.show()
        registry = CollectorRegistry()
        registry.register(self)
        self._server, _ = start_http_server(settings.port, settings.host, registry)

    def show(self) -> None:
        self._seen = time.monotonic(), self.board.status, list(self.board.alarms.values())

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def collect(self) -> Iterator[Metric]:
        when, status, alarms = self._seen
        status = status if time.monotonic() - when < STALE else None
        yield _single("up", "1 while the service answers.", status is not None)
        yield from _of_alarms(alarms, silent=status is None)
        if status:
            yield from _of_service(status)
            yield from _of_sources(status)


def _of_alarms(alarms: Sequence[Alarm], *, silent: bool) -> Iterator[Metric]:
    ranks = (PRIORITIES.index(each.priority) + 1 for each in alarms if is_announced(each))
    yield _single(
        "worst_priority",
        "Of the alarms that are active, unshelved and unsuppressed: 0 none, 1 low, to 4 critical.",
        max(ranks, default=PRIORITIES.index("high") + 1 if silent else 0),
    )
    yield _family(
        "alarm_active",
        "For each standing alarm: 1 while active, 0 once over.",
        ("id", "kind", "priority", "state"),
        (((each.id, each.kind, each.priority, each.state), each.active) for each in alarms),
    )


def _of_service(status: Status) -> Iterator[Metric]:
    monitors, states = status.monitors.items(), [each for each in STATES if each != "silent"]
    yield _family(
        "monitor_state",
        "1 for the state that each monitor is in.",
        ("monitor", "state"),
        (((name, state), state == now) for name, now in monitors for state in states),
    )
    late = (((name,), rows) for name, rows in status.late_rows.items())
    yield _family("late_rows_total", "Rows that came too late to use.", ("monitor",), late)
    yield _single("alarm_changes_total", "Changes of alarms in the journal.", status.seq)
    yield _single("alarm_flood", "1 during a flood of alarms.", status.flood)
    yield _single("journal_durable", "1 while the journal can be written.", status.durable)
    yield _single("bad_frames_total", "Frames that were refused.", status.bad_frames)
    yield _single("shed_windows_total", "Windows shed under overload.", status.shed_windows)
    yield _single("uptime_seconds", "Since the service started.", status.uptime)
    for channel, (name, scale, meaning) in _HEALTH.items():
        if channel in status.health:
            yield _single(name, meaning, status.health[channel] * scale)


def _of_sources(status: Status) -> Iterator[Metric]:
    for name, field, meaning in (
        ("source_rows_total", "rows", "Rows of samples received."),
        ("source_lost_blocks_total", "lost", "Blocks that the adapter had to drop."),
        ("source_quiet_seconds", "quiet_for", "Since the last block."),
    ):
        samples = (((key,), getattr(each, field)) for key, each in status.sources.items())
        yield _family(name, meaning, ("source",), samples)


def _single(name: str, meaning: str, value: float) -> Metric:
    return _family(name, meaning, (), [((), value)])


def _family(
    name: str, meaning: str, labels: Sequence[str], samples: Iterable[tuple[Sequence[str], float]]
) -> Metric:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"keelwatch_{name}", meaning, labels=labels)
    for values, value in samples:
        family.add_metric(values, float(value))
    return family
