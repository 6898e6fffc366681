"""Replays logs onto standard output, in the order in which they were named."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import typer

from keelwatch.cli.events import printable, worded
from keelwatch.config.pipeline import Pipeline
from keelwatch.engine.replay import replay
from keelwatch.errors import KeelwatchError
from keelwatch.inference.backends import Scorer, open_scorers
from keelwatch.jobs import Workers
from keelwatch.messages import Alarm, Event, Verdict
from keelwatch.service.playback import recorded_blocks, replay_recording
from keelwatch.sources.logs import read_log
from keelwatch.sources.pacing import paced
from keelwatch.storage.recording import is_recording

if TYPE_CHECKING:
    from keelwatch.reports.part import Part
    from keelwatch.reports.scribe import Scribe


class Replayed(NamedTuple):
    trouble: str
    """Why the log could not be read to its end. That does not stop the rest."""
    parts: list[Part]
    """Of the report, if one is wanted."""
    lines: Sequence[str | bytes] = ()
    """What a worker had to say, which waits for its turn."""


@dataclass
class Replayer:
    pipeline: Pipeline
    speed: float | None
    verdicts: bool
    json: bool
    rescore: bool
    reported: int
    """How many logs share the report, if one is wanted."""

    def run(self, logs: Sequence[str], workers: Workers) -> Iterator[Replayed]:
        replay_one = self._in_worker if workers.parallel else self._aloud
        for each in workers.map(replay_one, logs, self._lost):
            for line in each.lines:
                typer.echo(line)
            if each.trouble:
                typer.echo(f"keelwatch: {each.trouble}", err=True)
            yield each._replace(lines=())

    @cached_property
    def _scorers(self) -> dict[str, Scorer]:
        return open_scorers(self.pipeline)

    def _aloud(self, log: str) -> Replayed:
        return self._replay(log, typer.echo)

    def _in_worker(self, log: str) -> Replayed:
        lines: list[str | bytes] = []
        return self._replay(log, lines.append)._replace(lines=lines)

    def _lost(self, log: str, why: str) -> Replayed:
        return _finish(self._scribe(log), f"{log}: {why}")

    def _replay(self, log: str, say: Callable[[str | bytes], object]) -> Replayed:
        scorers, scribe = self._scorers, self._scribe(log)  # A bad bundle is no fault of this log.
        try:
            for line in self._lines(log, self._events(Path(log), scorers, scribe), scribe):
                if isinstance(line, bytes) or not self.json:
                    say(line)
        except KeelwatchError as error:
            return _finish(scribe, str(error))
        return _finish(scribe, "")

    def _scribe(self, log: str) -> Scribe | None:
        if not self.reported:
            return None
        from keelwatch.reports.scribe import Scribe

        return Scribe(log, self.reported)

    def _events(
        self, path: Path, scorers: dict[str, Scorer], scribe: Scribe | None
    ) -> Iterator[Event]:
        if not is_recording(path):
            blocks = read_log(path, self.pipeline)
        elif self.rescore:
            blocks = recorded_blocks(path)
        elif scribe:
            return replay_recording(path, scribe.tap, scribe.segment)
        else:
            return replay_recording(path)
        blocks = paced(blocks, self.speed) if self.speed else blocks
        return replay(self.pipeline, scorers, blocks, scribe.tap if scribe else None)

    def _lines(
        self, log: str, events: Iterator[Event], scribe: Scribe | None
    ) -> Iterator[str | bytes]:
        yield typer.style(printable(log), bold=True)
        last: dict[str, Verdict] = {}
        raised = 0
        for event in events:
            if scribe:
                scribe.note(event)
            if isinstance(event, Alarm):
                raised += event.change == "raised"
            else:
                last[event.monitor] = event
            if self.verdicts or isinstance(event, Alarm):
                yield worded(event, json=self.json, log=log)
        yield f"{raised or 'No'} alarm{'' if raised == 1 else 's'} raised."
        for name in self.pipeline.monitors:
            if verdict := last.get(name):
                sure = verdict.reason or f"{verdict.confidence:.0%}"
                yield printable(f"Last verdict of {name}: {verdict.label} ({sure}).")
            elif name not in self._scorers:
                yield printable(f"{name} has no model, so only its sensors and rules were checked.")
            else:
                yield printable(f"No verdict from {name}: the log fills none of its windows.")


def _finish(scribe: Scribe | None, trouble: str) -> Replayed:
    return Replayed(trouble, scribe.finish(trouble) if scribe else [])
