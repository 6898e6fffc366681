"""What is done to the simulated vehicle, and when. The service is told none of it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from keelwatch.messages import Block
from keelwatch.simulation.dive import simulate
from keelwatch.simulation.faults import Dropout, Fault

PIPELINE = "simulated-auv"
SEED = 3
LENGTH = 72.0
CONSOLE_LAPS = 25
"""With a console, the story repeats, so that there is time to look around."""

DROPOUT = Dropout("depth", start=14, end=22)
DAMAGE = Fault("damaged_propeller", start=32, end=50)


class Cue(NamedTuple):
    time: float
    text: str


CUES = (
    Cue(0, "The vehicle is healthy, and changes speed, depth and heading as it goes."),
    Cue(DROPOUT.start, "We unplug the depth sensor. The machinery is still sound."),
    Cue(DROPOUT.end, "We plug the depth sensor back in."),
    Cue(DAMAGE.start, "We break a blade off the port propeller."),
    Cue(DAMAGE.end, "We fit a new propeller, as only a simulation can."),
)


def cues(laps: int) -> list[Cue]:
    again = [Cue(time + lap * LENGTH, text) for lap in range(1, laps) for time, text in CUES[1:]]
    return [*CUES, *again]


def dive(laps: int = 1) -> Iterator[Block]:
    mishaps = [
        replace(each, start=each.start + lap * LENGTH, end=each.end + lap * LENGTH)
        for lap in range(laps)
        for each in (DROPOUT, DAMAGE)
    ]
    # It runs on a little, so that there is a verdict at `LENGTH` to end on.
    return simulate(laps * LENGTH + 3, SEED, mishaps)
