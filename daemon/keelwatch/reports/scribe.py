"""Follows the replay of one log, and makes its parts of a report."""

from typing import Final

from keelwatch.engine.tap import Tap
from keelwatch.messages import Event
from keelwatch.reports.output import readable
from keelwatch.reports.part import Part, part_of
from keelwatch.reports.run import Run
from keelwatch.storage.recording import Header

POINTS: Final = 480_000
EPISODES: Final = 600
"""For all logs together. With these two, a report stays under 10 MB."""


class Scribe:
    """Give `tap` to the log's engine, `note` each event, and `finish`."""

    def __init__(self, log: str, logs: int) -> None:
        """`logs` is how many share the report."""
        self.tap = Tap(lambda traces: self._runs[-1].add(traces))
        self._log, self._logs, self._service = readable(log), logs, ""
        self._runs = [Run(self._log, POINTS // logs)]

    def note(self, event: Event) -> None:
        self._runs[-1].note(event)

    def segment(self, header: Header) -> None:
        """In a black box, each start of the service is a run of its own."""
        before, self._service = self._service, header.run
        if before not in ("", header.run):
            self._end_run()
            name = f"{self._log}, after restart {len(self._runs)}"
            self._runs.append(Run(name, POINTS // self._logs // (len(self._runs) + 1)))

    def finish(self, error: str = "") -> list[Part]:
        self._runs[-1].error = readable(error)
        self._end_run()
        shares = self._logs * len(self._runs)
        for run in self._runs:
            run.points = POINTS // shares
        return [part_of(run, max(EPISODES // shares, 2)) for run in self._runs]

    def _end_run(self) -> None:
        self.tap.detach()
        self._runs[-1].finish()
