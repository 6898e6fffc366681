"""What the vehicle reports: its true state, with noise and at each sensor's resolution."""

import math
from typing import NamedTuple

import numpy as np

from keelwatch.messages import Floats
from keelwatch.simulation.vehicle import MAX_RPM, Vehicle

GRAVITY = 9.81


class Sensor(NamedTuple):
    unit: str
    noise: float
    decimals: int
    pickup: float = 0.0
    """The noise that is added for each m/s2 by which the hull shakes."""


SENSORS = {
    "cmd_port": Sensor("%", 0.0, 1),
    "cmd_starboard": Sensor("%", 0.0, 1),
    "cmd_bow": Sensor("%", 0.0, 1),
    "cmd_stern": Sensor("%", 0.0, 1),
    "rpm_port": Sensor("rpm", 8.0, 0),
    "rpm_starboard": Sensor("rpm", 8.0, 0),
    "speed": Sensor("m/s", 0.01, 3),
    "depth": Sensor("m", 0.005, 3),
    "heading": Sensor("deg", 0.2, 1),
    "pitch": Sensor("deg", 0.05, 2),
    "yaw_rate": Sensor("deg/s", 0.05, 2, pickup=1.5),
    "accel_z": Sensor("m/s2", 0.02, 3, pickup=1.0),
    "voltage": Sensor("V", 0.015, 2),
    "current": Sensor("A", 0.03, 2),
    "motor_temp": Sensor("degC", 0.06, 1),
    "leak": Sensor("", 0.0, 0),
}
CHANNELS = tuple(SENSORS)
UNITS = tuple(sensor.unit for sensor in SENSORS.values())

_NOISE, _DECIMALS, _PICKUP = np.array([sensor[1:] for sensor in SENSORS.values()]).T
_HEADING = CHANNELS.index("heading")


def truth(vehicle: Vehicle, commands: tuple[float, float, float, float]) -> tuple[float, ...]:
    """What perfect sensors would read, in the order of `CHANNELS`, then the hull's shaking."""
    return (
        100 * commands[0],
        100 * commands[1],
        100 * commands[2],
        100 * commands[3],
        MAX_RPM * vehicle.port.speed,
        MAX_RPM * vehicle.starboard.speed,
        vehicle.speed,
        vehicle.depth,
        math.degrees(vehicle.heading),
        math.degrees(vehicle.pitch),
        math.degrees(vehicle.yaw_rate),
        GRAVITY * math.cos(vehicle.pitch),
        vehicle.voltage,
        vehicle.current,
        vehicle.water_temperature + vehicle.motor_warmth,
        0.0,
        vehicle.shake(),
    )


def measure(truths: Floats, random: np.random.Generator) -> Floats:
    """Readings for rows of `truth`."""
    exact, shake = truths[:, :-1], truths[:, -1:]
    noisy = exact + random.normal(0.0, np.hypot(_NOISE, _PICKUP * shake))
    steps = np.round(noisy * 10**_DECIMALS)
    steps[:, _HEADING] %= 360 * 10 ** _DECIMALS[_HEADING]
    readings: Floats = steps / 10**_DECIMALS
    return readings
