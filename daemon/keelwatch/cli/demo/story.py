"""What is done to the simulated vehicle, and when. The service is told none of it."""

from collections.abc import Iterator
from typing import NamedTuple

from keelwatch.messages import Block
from keelwatch.simulation.dive import simulate
from keelwatch.simulation.faults import Dropout, Fault

PIPELINE = "simulated-auv"
SEED = 3
LENGTH = 72.0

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


def dive() -> Iterator[Block]:
    # It runs on a little, so that there is a verdict at `LENGTH` to end on.
    return simulate(LENGTH + 3, SEED, [DROPOUT, DAMAGE])
