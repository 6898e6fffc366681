"""The service's look at itself and its host, once a second."""

import secrets
from pathlib import Path
from typing import Final

import numpy as np

from keelwatch.messages import Block
from keelwatch.service.core import Core
from keelwatch.service.host import Host
from keelwatch.service.load import Load
from keelwatch.storage.recording import Health
from keelwatch.transport.frames import pack
from keelwatch.transport.publisher import boot_id

SOURCE: Final = "keelwatch"
"""The source of the channels `host.*` and `service.*`."""


class Review:
    def __init__(self, core: Core, load: Load, state: Path) -> None:
        self._core, self._load = core, load
        self._host = Host(state, core.conditions)
        self._run, self._clock = secrets.token_hex(8), boot_id()

    def health(self, now: int) -> dict[str, float]:
        """Measure, record, and report whatever is wrong."""
        core, settings = self._core, self._core.setup.pipeline.service
        self._load.review(settings.host.max_lag)
        values = self._host.read(now) | {
            "service.lag": self._load.lag,
            "service.shed_windows": core.scoring.shed,
            "service.lost_blocks": sum(source.lost for _, source in core.intake.sources(now)),
            "service.late_rows": sum(monitor.late for monitor in core.engine.monitors.values()),
            "service.bad_frames": core.intake.bad_frames,
            "service.on_gpu": sum(device != "cpu" for device in core.setup.devices.values()),
        }
        values = {name: round(float(value), 3) for name, value in values.items()}
        core.record(Health(now, values))
        self._host.judge(values, settings, now)
        self._report(now)
        return values

    def block(self, values: dict[str, float], now: int) -> Block | None:
        """The health channels that the pipeline declares, for its rules and models."""
        channels = tuple(name for name in values if name in self._core.setup.pipeline.channels)
        if not channels:
            return None
        row = np.array([[values[name] for name in channels]])
        block = Block(source=SOURCE, channels=channels, times=np.array([now]), values=row)
        frame = pack(block, run=self._run, seq=0, clock=self._clock)
        return self._core.intake.own(frame, now).block

    def _report(self, now: int) -> None:
        core, report = self._core, self._core.conditions.report
        if self._load.overloaded:
            report("lag", f"{self._load.lag:.0f} s behind, so windows are being shed", now)
        if core.journal.trouble:
            report("journal", f"alarms cannot be saved: {core.journal.trouble}", now)
        if core.journal.loss:
            report("journal_loss", core.journal.loss, now)
            core.journal.loss = ""
        if core.recorder.trouble:
            report("recorder", f"samples cannot be recorded: {core.recorder.trouble}", now)
        for name, scorer in core.setup.scorers.items():
            if scorer.fallback:
                report("fallback", f"{name} runs on the CPU, since {scorer.fallback}", now)
