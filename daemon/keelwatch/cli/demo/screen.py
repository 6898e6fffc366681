"""The story beside what the service made of it."""

import os
import shutil
import subprocess
import sys
from collections import deque
from collections.abc import Iterable

import msgspec
import numpy as np
from typer import echo, secho, style

from keelwatch.cli.demo import story
from keelwatch.cli.events import print_event, print_json
from keelwatch.messages import Alarm, Event, Verdict, is_healthy
from keelwatch.simulation.sensors import CHANNELS, SENSORS
from keelwatch.simulation.vehicle import RATE

INTRODUCTION = """\
The vehicle and its faults are simulated; the rest is what runs on board. An
adapter sends {channels} channels over ZeroMQ to the service, and this third process
subscribes to it. The dive lasts {length:g} s and plays at {speed:g} times real time."""
NEXT_STEPS = """\
To replay a dive:     keelwatch replay PIPELINE LOG
For your own logs:    keelwatch init DATA -o vehicle.yaml"""
GAUGES = {"depth": "5.1f", "speed": "4.2f", "heading": "3.0f"}
BAR = 10


class Screen:
    """With `json`, standard output has only events, and the narration goes to standard error."""

    def __init__(self, *, json: bool, laps: int) -> None:
        self._json, self._length = json, laps * story.LENGTH
        self._live = sys.stdout.isatty() and not json
        self._cues = deque(story.cues(laps))
        self._readings = np.concatenate([block.values for block in story.dive(laps)])
        self._believed: tuple[str, tuple[str, ...]] | None = None

    def introduce(self, speed: float) -> None:
        secho("Keelwatch demo: a simulated AUV dive", bold=True, err=self._json)
        text = INTRODUCTION.format(channels=len(CHANNELS), length=self._length, speed=speed)
        echo(text, err=self._json)

    def open_console(self, url: str) -> None:
        secho(f"\nThe console is at {url} (Ctrl-C ends the demo).", bold=True, err=self._json)
        # With no terminal, a text browser cannot take this one over, nor any other print on it.
        subprocess.Popen(
            [sys.executable, "-P", "-m", "webbrowser", url],
            env={key: value for key, value in os.environ.items() if key != "TERM"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def show(self, events: Iterable[Event]) -> None:
        alarms = []
        try:
            for event in events:
                self._erase_gauges()
                self._narrate(event.elapsed)
                self._print(event)
                if isinstance(event, Alarm):
                    alarms.append(event)
                elif self._live:
                    echo(self._gauges(event), nl=False)
        finally:
            self._erase_gauges()
        self._conclude(alarms)

    def _narrate(self, elapsed: float) -> None:
        while self._cues and self._cues[0].time <= elapsed:
            time, text = self._cues.popleft()
            secho(f"\n{time:9.2f} s  > {text}", fg="cyan", bold=True, err=self._json)

    def _print(self, event: Event) -> None:
        """People get a verdict only when it says something new."""
        if self._json:
            print_json(msgspec.to_builtins(event) | {"simulated": True})
        elif isinstance(event, Alarm):
            print_event(event, json=False)
        elif self._believed != (believed := (event.label, event.without)):
            self._believed = believed
            print_event(event, json=False)

    def _gauges(self, verdict: Verdict) -> str:
        row = dict(zip(CHANNELS, self._readings[round(verdict.elapsed * RATE)], strict=True))
        done = round(BAR * verdict.elapsed / self._length)
        parts = [f"{verdict.elapsed:9.2f} s", "#" * done + "." * (BAR - done)]
        parts += (f"{row[name]:{form}} {SENSORS[name].unit}" for name, form in GAUGES.items())
        line = "  ".join([*parts, f"{verdict.label} {verdict.confidence:.0%}"])
        # A line that wrapped could not be erased.
        line = line.replace("nan", "---")[: shutil.get_terminal_size().columns - 1]
        return style(line, fg="green" if is_healthy(verdict.label) else "yellow", dim=True)

    def _erase_gauges(self) -> None:
        if self._live:
            echo("\r\x1b[K", nl=False)

    def _conclude(self, alarms: list[Alarm]) -> None:
        raised = sum(alarm.change == "raised" for alarm in alarms)
        active = sum({alarm.id: alarm.active for alarm in alarms}.values())
        text = f"\nThe simulated dive is over. Alarms raised: {raised}. Still active: {active}."
        secho(text, bold=True, err=self._json)
        echo(NEXT_STEPS, err=self._json)
