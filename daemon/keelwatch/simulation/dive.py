"""A simulated dive of any length, as blocks of samples."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from keelwatch.messages import SECOND, Block, Bools, Floats
from keelwatch.simulation.autopilot import Autopilot, mission
from keelwatch.simulation.faults import FAULT_KINDS, Dropout, Fault
from keelwatch.simulation.sensors import CHANNELS, UNITS, measure, truth
from keelwatch.simulation.vehicle import RATE, STEP, Vehicle

SOURCE = "simulated-auv"
BLOCK_ROWS = 10 * RATE
EDDIES = np.array([0.8, 0.8, 0.15, 0.1])  # RMS, in N on surge and heave, in N m on pitch and yaw.
EDDY_LIFE = 2.0  # s


def simulate(
    seconds: float,
    seed: int,
    faults: Sequence[Fault | Dropout] = (),
    *,
    charge: float | None = None,
) -> Iterator[Block]:
    """Fly random manoeuvres. A seed gives the same mission whatever the length and the faults.

    `charge` is the battery's at the start, from 0 to 1. By default it is enough for ten hours.
    """
    plan, water, electronics = np.random.default_rng(seed).spawn(3)
    flight = _Flight(plan, water, charge)
    # The log begins under way, with the controllers already settled to any fault at time zero.
    flight.fly(_severities(faults, np.zeros(2 * BLOCK_ROWS)))
    total = round(seconds * RATE)
    for first in range(0, total, BLOCK_ROWS):
        rows = np.arange(first, min(first + BLOCK_ROWS, total))
        values = measure(flight.fly(_severities(faults, rows / RATE)), electronics)
        for fault in faults:
            if isinstance(fault, Dropout):
                values[_during(fault, rows / RATE), CHANNELS.index(fault.channel)] = np.nan
        times = rows * (SECOND // RATE)
        yield Block(source=SOURCE, channels=CHANNELS, units=UNITS, times=times, values=values)


class _Flight:
    """The vehicle, its autopilot and the water, stepped together."""

    def __init__(
        self, plan: np.random.Generator, water: np.random.Generator, charge: float | None
    ) -> None:
        usual_charge, temperature = plan.uniform(0.8, 1.0), plan.uniform(6.0, 20.0)
        legs = mission(plan)
        start = next(legs)
        self._legs = (leg for each in legs for leg in itertools.repeat(each, each.steps))
        self._vehicle = Vehicle(
            start.depth, start.heading, usual_charge if charge is None else charge, temperature
        )
        self._autopilot = Autopilot()
        self._water = water
        self._eddies = [0.0] * len(EDDIES)

    def fly(self, severities: Floats) -> Floats:
        """A row of `truth` for each row of severities."""
        vehicle, port, rows = self._vehicle, self._vehicle.port, []
        decay = math.exp(-STEP / EDDY_LIFE)
        kicks = self._water.normal(size=(len(severities), 4)) * EDDIES * math.sqrt(1 - decay**2)
        for severity, kick in zip(severities.tolist(), kicks.tolist(), strict=True):
            port.damaged, port.weak, port.fouled, vehicle.weight = severity
            self._eddies = [decay * old + new for old, new in zip(self._eddies, kick, strict=True)]
            commands = self._autopilot.steer(vehicle, next(self._legs))
            vehicle.step(commands, self._eddies)
            rows.append(truth(vehicle, commands))
        return np.array(rows)


def _severities(faults: Sequence[Fault | Dropout], seconds: Floats) -> Floats:
    """Rows by `FAULT_KINDS`. Of two faults of one kind, the worse counts."""
    table = np.zeros((len(seconds), len(FAULT_KINDS)))
    for fault in faults:
        if isinstance(fault, Fault):
            column = table[:, FAULT_KINDS.index(fault.kind)]
            np.maximum(column, fault.severity * _during(fault, seconds), out=column)
    return table


def _during(fault: Fault | Dropout, seconds: Floats) -> Bools:
    return (fault.start <= seconds) & (seconds < fault.end)
