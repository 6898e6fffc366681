"""Replays logs one after another, onto standard output."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import typer

from keelwatch.cli.events import print_event, printable
from keelwatch.config.pipeline import Pipeline
from keelwatch.engine.replay import replay
from keelwatch.errors import KeelwatchError
from keelwatch.inference.backends import open_scorers
from keelwatch.messages import Alarm, Event, Verdict
from keelwatch.service.playback import recorded_blocks, replay_recording
from keelwatch.sources.logs import read_log
from keelwatch.sources.pacing import paced
from keelwatch.storage.recording import is_recording

if TYPE_CHECKING:
    from keelwatch.reports.part import Part
    from keelwatch.reports.scribe import Scribe


class Replayed(NamedTuple):
    read: bool
    """A log that cannot be read does not stop the rest."""
    parts: list[Part]
    """Of the report, if one is wanted."""


class Replayer:
    def __init__(
        self,
        pipeline: Pipeline,
        *,
        speed: float | None,
        verdicts: bool,
        json: bool,
        rescore: bool,
        reported: int = 0,
    ) -> None:
        """`reported` is how many logs share the report, if one is wanted."""
        self._pipeline, self._speed, self._rescore = pipeline, speed, rescore
        self._verdicts, self._json, self._reported = verdicts, json, reported
        self._scorers = open_scorers(pipeline)

    def run(self, log: str) -> Replayed:
        scribe, trouble = self._scribe(log), ""
        try:
            self._show(log, self._events(Path(log), scribe), scribe)
        except KeelwatchError as error:
            typer.echo(f"keelwatch: {(trouble := str(error))}", err=True)
        return Replayed(not trouble, scribe.finish(trouble) if scribe else [])

    def _scribe(self, log: str) -> Scribe | None:
        if not self._reported:
            return None
        from keelwatch.reports.scribe import Scribe

        return Scribe(log, self._reported)

    def _events(self, path: Path, scribe: Scribe | None) -> Iterator[Event]:
        if not is_recording(path):
            blocks = read_log(path, self._pipeline)
        elif self._rescore:
            blocks = recorded_blocks(path)
        elif scribe:
            return replay_recording(path, scribe.tap, scribe.segment)
        else:
            return replay_recording(path)
        blocks = paced(blocks, self._speed) if self._speed else blocks
        return replay(self._pipeline, self._scorers, blocks, scribe.tap if scribe else None)

    def _show(self, log: str, events: Iterator[Event], scribe: Scribe | None) -> None:
        self._say(typer.style(printable(log), bold=True))
        last: dict[str, Verdict] = {}
        raised = 0
        for event in events:
            if scribe:
                scribe.note(event)
            if isinstance(event, Alarm):
                raised += event.change == "raised"
            else:
                last[event.monitor] = event
            if self._verdicts or isinstance(event, Alarm):
                print_event(event, json=self._json, log=log)
        self._say(f"{raised or 'No'} alarm{'' if raised == 1 else 's'} raised.")
        for name in self._scorers:
            if verdict := last.get(name):
                sure = verdict.reason or f"{verdict.confidence:.0%}"
                self._say(printable(f"Last verdict of {name}: {verdict.label} ({sure})."))
            else:
                self._say(printable(f"No verdict from {name}: the log fills none of its windows."))

    def _say(self, text: str) -> None:
        if not self._json:
            typer.echo(text)
