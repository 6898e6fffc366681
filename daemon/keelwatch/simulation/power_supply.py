"""A simulated power supply: eight regulated rails and their returns, sampled at 100 kHz.

It stands in for the circuit board of the HAAMTCN paper, whose data are private. Its constants are
plausible but fitted to no real board.
"""

import zlib
from typing import Literal, NamedTuple

import numpy as np

from keelwatch.errors import KeelwatchError
from keelwatch.messages import SECOND, Block, Floats

SOURCE = "simulated-power-supply"
RATE = 100_000
NOISE = 0.001  # V, of the converter that samples each channel.
RETURN_SHARE = 0.2  # Of a rail's ripple, which its return carries too.


class Rail(NamedTuple):
    volts: float
    switching: float
    """In Hz, like `ringing`."""
    ringing: float
    """The resonance of its output filter, which each change of load excites."""


RAILS = {
    "core": Rail(1.05, 21_000, 4_200),
    "memory": Rail(1.5, 17_000, 3_600),
    "phy": Rail(2.5, 13_000, 2_900),
    "logic": Rail(3.3, 11_000, 2_400),
    "flash": Rail(3.3, 11_000, 2_600),
    "sensors": Rail(5.0, 9_000, 1_900),
    "sonar": Rail(12.0, 7_000, 1_500),
    "lights": Rail(24.0, 5_000, 1_100),
}
CHANNELS = (*RAILS, *(f"{rail}_return" for rail in RAILS))

type FaultKind = Literal["worn_capacitor", "leak", "interference", "poor_ground"]

_AFFECTED: dict[FaultKind, tuple[str, ...]] = {
    "worn_capacitor": ("core", "memory", "sonar"),
    "leak": ("core", "memory", "sensors"),
    "interference": ("core", "memory", "phy"),
    "poor_ground": ("core", "memory", "flash", "logic"),
}
FAULTS = {f"{rail}_{kind}": (rail, kind) for kind, rails in _AFFECTED.items() for rail in rails}
LABELS = ("normal", *FAULTS)


def simulate(label: str, rows: int, seed: int) -> Block:
    """One board in one condition. Each seed and label has its own tolerances and severity."""
    if label not in LABELS:
        raise KeelwatchError(f"no label `{label}`; use {', '.join(LABELS)}")
    random = np.random.default_rng([seed, zlib.crc32(label.encode())])
    faulty, kind = FAULTS.get(label, (None, None))
    severity = random.uniform(0.4, 1)
    # The rails feed one computer, so their loads rise and fall partly together.
    activity = _steps(rows, random)
    pairs = [
        _rail(rail, activity, {kind: severity} if kind and name == faulty else {}, random)
        for name, rail in RAILS.items()
    ]
    volts = np.stack(pairs, axis=1).reshape(len(CHANNELS), rows).T
    return Block(
        source=SOURCE,
        channels=CHANNELS,
        units=("V",) * len(CHANNELS),
        times=np.arange(rows) * (SECOND // RATE),
        values=(volts + random.normal(0, NOISE, volts.shape)).round(4),
    )


def _rail(
    rail: Rail, activity: Floats, faults: dict[FaultKind, float], random: np.random.Generator
) -> Floats:
    """The voltages of a buck converter's output and of its return."""
    rows, swing = len(activity), 0.01 * rail.volts**0.5
    seconds = np.arange(rows) / RATE
    wear, leak = faults.get("worn_capacitor", 0), faults.get("leak", 0)
    load = (activity + _steps(rows, random)) / 2 + 4 * leak
    capacitance = random.normal(1, 0.04) * (1 - 0.6 * wear)
    phase = (seconds * rail.switching * random.normal(1, 0.02) + random.random()) % 1
    ripple = swing * (2 * np.abs(2 * phase - 1) - 1) / capacitance
    droop = swing * _rung(load, rail.ringing / capacitance**0.5)
    square = np.sign(np.sin(2 * np.pi * (seconds * random.uniform(2_000, 5_000) + random.random())))
    intruder = 1.5 * swing * faults.get("interference", 0) * square
    ground = RETURN_SHARE * (ripple + swing * load)
    ground += 0.8 * swing * faults.get("poor_ground", 0) * random.standard_normal(rows)
    return np.stack([rail.volts * random.normal(1, 0.001) + ripple - droop + intruder, ground])


def _steps(rows: int, random: np.random.Generator) -> Floats:
    """A load from 0 to 1 that jumps about once a millisecond."""
    return random.random(rows + 1)[(random.random(rows) < 1_000 / RATE).cumsum()]


def _rung(load: Floats, resonance: float) -> Floats:
    """The load through an underdamped filter of the second order."""
    ratio = np.fft.rfftfreq(len(load), 1 / RATE) / resonance
    return np.fft.irfft(np.fft.rfft(load) / (1 - ratio**2 + 0.4j * ratio), len(load))
