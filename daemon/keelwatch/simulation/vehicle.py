"""The physics of a 40 kg hovering AUV with two thrusters for driving and two for depth and pitch.

Each step depends on the last, so this works on plain floats: they are faster than tiny arrays.
"""

import math
from dataclasses import dataclass, field

RATE = 20
STEP = 1 / RATE

# The hull. Masses and inertias include the water that moves with it.
SURGE_MASS, HEAVE_MASS, INERTIA = 45.0, 70.0, 9.0  # kg, kg, kg m2
SURGE_DRAG, HEAVE_DRAG, TURN_DRAG = 16.0, 90.0, 14.0  # For each unit of speed squared.
BUOYANCY = 6.0  # N, so that it surfaces if the power fails.
RIGHTING = 8.0  # N m for each radian of pitch.
SIDE_ARM, END_ARM = 0.2, 0.5  # m from the centre to the thrusters.
WEIGHT, WEIGHT_ARM = 14.0, 0.1  # N and m: the added weight at full severity, ahead of the centre.

# A thruster. Its speed and torque are fractions of what it would reach with no load.
MAX_RPM, MAX_THRUST, MAX_POWER = 3600.0, 50.0, 330.0  # rpm, N, W
LAG = 0.25  # s
SLIP = 0.25  # The speed that a motor loses for each unit of torque.

# A seven-cell lithium battery, and the heating of the port motor.
CAPACITY = 55 * 3600.0  # A s
NOMINAL_VOLTS, RESISTANCE, HOTEL_LOAD = 26.0, 0.06, 24.0  # V, ohm, W
WARM_UP, HEATING = 900.0, 450.0  # s, and K for each unit of torque squared.


@dataclass(slots=True)
class Thruster:
    """A motor and its propeller. The three kinds of wear run from 0 (none) to 1."""

    damaged: float = 0.0
    weak: float = 0.0
    fouled: float = 0.0
    speed: float = 0.0
    torque: float = 0.0
    power: float = 0.0

    def step(self, command: float, supply: float) -> float:
        """Follow a command from -1 to 1 at a fraction of the nominal voltage; return newtons."""
        drive = command * supply * (1 - 0.35 * self.weak)
        bite = self.speed * abs(self.speed) * (1 - 0.4 * self.damaged)
        self.torque = bite + self.fouled * (0.7 * self.speed + bite)
        self.speed += (drive - SLIP * self.torque - self.speed) * STEP / LAG
        self.power = MAX_POWER * abs(drive * self.torque)
        return MAX_THRUST * bite

    def shake(self) -> float:
        """The RMS acceleration that it gives the hull. A broken blade is out of balance."""
        return abs(self.speed) * (0.12 + 1.6 * self.damaged)


@dataclass(slots=True)
class Vehicle:
    """The true state, in SI units. Depth and heave are positive down, and pitch is bow up."""

    depth: float
    heading: float
    charge: float
    water_temperature: float
    motor_warmth: float = 0.0
    weight: float = 0.0
    speed: float = 0.0
    heave: float = 0.0
    pitch: float = 0.0
    pitch_rate: float = 0.0
    yaw_rate: float = 0.0
    voltage: float = NOMINAL_VOLTS
    current: float = 0.0
    port: Thruster = field(default_factory=Thruster)
    starboard: Thruster = field(default_factory=Thruster)
    bow: Thruster = field(default_factory=Thruster)
    stern: Thruster = field(default_factory=Thruster)

    def step(self, commands: tuple[float, float, float, float], eddies: list[float]) -> None:
        """Advance one step. The eddies push on surge, heave, pitch and yaw."""
        supply = self.voltage / NOMINAL_VOLTS
        port = self.port.step(commands[0], supply)
        starboard = self.starboard.step(commands[1], supply)
        bow = self.bow.step(commands[2], supply)
        stern = self.stern.step(commands[3], supply)
        weight = WEIGHT * self.weight
        self._move(
            ahead=port + starboard + eddies[0],
            down=bow + stern + weight - BUOYANCY + eddies[1],
            bow_up=(stern - bow) * END_ARM - weight * WEIGHT_ARM + eddies[2],
            turn=(port - starboard) * SIDE_ARM + eddies[3],
        )
        self._draw_power()

    def shake(self) -> float:
        return math.hypot(
            self.port.shake(), self.starboard.shake(), self.bow.shake(), self.stern.shake()
        )

    def _move(self, ahead: float, down: float, bow_up: float, turn: float) -> None:
        bow_up -= RIGHTING * math.sin(self.pitch)
        self.speed += (ahead - _drag(self.speed, SURGE_DRAG)) * STEP / SURGE_MASS
        self.heave += (down - _drag(self.heave, HEAVE_DRAG)) * STEP / HEAVE_MASS
        self.pitch_rate += (bow_up - _drag(self.pitch_rate, TURN_DRAG)) * STEP / INERTIA
        self.yaw_rate += (turn - _drag(self.yaw_rate, TURN_DRAG)) * STEP / INERTIA
        sinking = self.heave * math.cos(self.pitch) - self.speed * math.sin(self.pitch)
        self.depth += sinking * STEP
        self.pitch += self.pitch_rate * STEP
        self.heading += self.yaw_rate * STEP

    def _draw_power(self) -> None:
        power = self.port.power + self.starboard.power + self.bow.power + self.stern.power
        self.current = (HOTEL_LOAD + power) / self.voltage
        self.charge = max(0.0, self.charge - self.current * STEP / CAPACITY)
        # A lithium cell's voltage falls steadily, then drops away when it is nearly flat.
        resting = 24.2 + 5.0 * self.charge - 3.0 * math.exp(-15 * self.charge)
        self.voltage = resting - RESISTANCE * self.current
        self.motor_warmth += (HEATING * self.port.torque**2 - self.motor_warmth) * STEP / WARM_UP


def _drag(speed: float, coefficient: float) -> float:
    """Quadratic drag, plus the skin friction that is all that is left at low speed."""
    return coefficient * speed * (abs(speed) + 0.25)
