"""The health of the computer itself, as channels and as troubles."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Final

import psutil

from keelwatch.config.service import ServiceSettings
from keelwatch.messages import SECOND
from keelwatch.service.conditions import Conditions, Trouble

LASTING: Final = 30 * SECOND
"""Other programs come and go, so a limit must be passed for this long."""
CLOCK_STEP: Final = 5 * SECOND
TEMPERATURE_PERIOD: Final = 10 * SECOND
BUSY: Final = 95.0


class Host:
    def __init__(self, state: Path, conditions: Conditions) -> None:
        self._state, self._conditions = state, conditions
        self._process = psutil.Process()
        self._since: dict[Trouble, int] = {}
        self._wall_offset = _wall_offset()
        self._temperature: dict[str, float] = {}
        self._temperature_due = 0

    def read(self, now: int) -> dict[str, float]:
        """What cannot be measured on this computer is left out."""
        if now >= self._temperature_due:  # Some sensors take milliseconds to answer.
            self._temperature_due, self._temperature = now + TEMPERATURE_PERIOD, _temperature()
        values = {
            "host.cpu": psutil.cpu_percent(),
            "host.memory": psutil.virtual_memory().percent,
            "service.cpu": self._process.cpu_percent(),
            "service.memory": self._process.memory_info().rss / 1e6,
        }
        with suppress(OSError):
            values["host.disk_free"] = psutil.disk_usage(str(self._state)).free / 1e6
        return values | self._temperature

    def judge(self, values: dict[str, float], settings: ServiceSettings, now: int) -> None:
        limits, floor = settings.host, settings.recording.min_free_mb
        cpu, memory = values["host.cpu"], values["host.memory"]
        heat, free = values.get("host.temperature", 0), values.get("host.disk_free", floor)
        # A busy computer is no trouble as long as the service keeps up.
        starved = cpu > BUSY and values["service.lag"] > limits.max_lag
        self._lasting("cpu", starved, f"the CPU is {cpu:.0f}% busy and the service lags", now)
        self._lasting("memory", memory > limits.max_memory, f"{memory:.0f}% of memory is used", now)
        self._lasting("temperature", heat > limits.max_temperature, f"{heat:.0f} °C inside", now)
        # Half the floor, because the recorder holds a small disk right at the floor by design.
        self._lasting("disk", free < floor / 2, f"only {free:.0f} MB of disk is free", now)
        before, self._wall_offset = self._wall_offset, _wall_offset()
        if abs(step := self._wall_offset - before) > CLOCK_STEP:
            self._conditions.report("clock", f"the date jumped by {step / SECOND:+,.0f} s", now)

    def _lasting(self, trouble: Trouble, present: bool, message: str, now: int) -> None:
        if not present:
            self._since.pop(trouble, None)
        elif now - self._since.setdefault(trouble, now) >= LASTING:
            self._conditions.report(trouble, message, now)


def _temperature() -> dict[str, float]:
    readings = [each.current for group in psutil.sensors_temperatures().values() for each in group]
    # A sensor that is not connected reads 127 or more.
    readings = [reading for reading in readings if reading < 127]
    return {"host.temperature": max(readings)} if readings else {}


def _wall_offset() -> int:
    return time.time_ns() - time.monotonic_ns()
