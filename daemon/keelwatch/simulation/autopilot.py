"""A random mission, and the controllers that fly it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from keelwatch.simulation.vehicle import BUOYANCY, MAX_THRUST, RATE, STEP, Vehicle

SHALLOWEST, DEEPEST = 3.0, 30.0  # m
TIDE = 0.25  # m/s through the water, to hover over one spot.


class Leg(NamedTuple):
    speed: float
    depth: float
    heading: float
    steps: int


def mission(random: np.random.Generator) -> Iterator[Leg]:
    """Endless legs of 10 to 40 s. A fifth of them hover; the rest may turn, dive or climb."""
    depth, heading = random.uniform(SHALLOWEST, DEEPEST), random.uniform(0, math.tau)
    while True:
        hover, turn, dive = random.random(3) < (0.2, 0.7, 0.6)
        if turn and not hover:
            heading += random.uniform(-2.0, 2.0)
        if dive and not hover:
            depth = random.uniform(max(SHALLOWEST, depth - 5), min(DEEPEST, depth + 5))
        speed = TIDE if hover else random.uniform(0.5, 1.3)
        yield Leg(speed, depth, heading, int(random.integers(10 * RATE, 40 * RATE)))


@dataclass(slots=True)
class Loop:
    """A proportional and integral controller. The integral is what makes up for a fault."""

    gain: float
    integral_gain: float
    limit: float
    integral: float = 0.0

    def __call__(self, error: float) -> float:
        effort = self.gain * error + self.integral
        if abs(effort) < self.limit:  # Integrating while saturated would overshoot.
            self.integral += self.integral_gain * error * STEP
        return _clip(effort, self.limit)


class Autopilot:
    """Turns errors of position into rates, rates into forces, and forces into commands."""

    def __init__(self) -> None:
        self._surge = Loop(30.0, 8.0, limit=22.0)
        self._heave = Loop(60.0, 15.0, limit=14.0, integral=BUOYANCY / 2)
        self._pitch = Loop(14.0, 3.0, limit=6.0)
        self._yaw = Loop(45.0, 15.0, limit=9.0)
        self._speed = TIDE

    def steer(self, vehicle: Vehicle, leg: Leg) -> tuple[float, float, float, float]:
        """The commands for the port, starboard, bow and stern thrusters."""
        self._speed += _clip(leg.speed - self._speed, 0.08 * STEP)
        sink = _clip(0.3 * (leg.depth - vehicle.depth), 0.25)
        # It points its bow along the path, and the vertical thrusters do the rest.
        pitch = -0.5 * sink * vehicle.speed
        ahead = self._surge(self._speed - vehicle.speed)
        down = self._heave(sink + vehicle.speed * vehicle.pitch - vehicle.heave)
        tilt = self._pitch(pitch - vehicle.pitch - vehicle.pitch_rate)
        turn = self._yaw(_clip(0.5 * (leg.heading - vehicle.heading), 0.2) - vehicle.yaw_rate)
        return (
            _command(ahead + turn),
            _command(ahead - turn),
            _command(down - tilt),
            _command(down + tilt),
        )


def _command(force: float) -> float:
    """Thrust goes as the square of a propeller's speed."""
    return math.copysign(math.sqrt(abs(force) / MAX_THRUST), force)


def _clip(value: float, limit: float) -> float:
    return limit if value > limit else -limit if value < -limit else value
