"""The reasons for doubting a channel, and what follows from each."""

import enum
from functools import cache
from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

type Flags = NDArray[np.uint16]


class Flag(enum.IntEnum):
    """One bit for each reason. A sensor alarm is named after the first that applies."""

    OUT_OF_RANGE = 1 << 0
    STALE = 1 << 1
    MISSING = 1 << 2
    STUCK = 1 << 3
    WRONG_RATE = 1 << 4
    CLIPPING = 1 << 5
    GAIN = 1 << 6
    OFFSET = 1 << 7
    DRIFT = 1 << 8
    NOISY = 1 << 9
    QUIET = 1 << 10
    SPIKE = 1 << 11
    RATE_OF_CHANGE = 1 << 12
    UNUSUAL = 1 << 13
    FILLED = 1 << 14

    def where(self, condition: NDArray[np.bool_]) -> Flags:
        return condition * np.uint16(self)


class Reason(NamedTuple):
    name: str
    words: str
    qartod: int
    alarm_after: float | None
    """How many window lengths the flag must last to raise an alarm. One bad sample keeps it up
    for one length, so more than that asks for a repeat."""
    certain: bool = False
    """Whether only the sensor, and not the machine, can be the cause."""


GOOD, SUSPECT, FAIL, ABSENT = 1, 3, 4, 9

REASONS: Final = {
    Flag.OUT_OF_RANGE: Reason("out_of_range", "reads outside its range", FAIL, 2, certain=True),
    Flag.STALE: Reason("stale", "has stopped reporting", ABSENT, 0, certain=True),
    Flag.MISSING: Reason("missing", "has gaps too long to fill", ABSENT, 2, certain=True),
    Flag.STUCK: Reason("stuck", "is stuck at one value", FAIL, 1 / 6, certain=True),
    Flag.WRONG_RATE: Reason("wrong_rate", "reports too seldom", SUSPECT, 1, certain=True),
    Flag.CLIPPING: Reason("clipping", "is clipping", SUSPECT, 1),
    Flag.GAIN: Reason("gain", "reads at the wrong gain", SUSPECT, 1 / 12),
    Flag.OFFSET: Reason("offset", "is offset from the other channels", SUSPECT, 1 / 12),
    Flag.DRIFT: Reason("drift", "has drifted away from the other channels", SUSPECT, 1 / 12),
    Flag.NOISY: Reason("noisy", "is far noisier than usual", SUSPECT, 1),
    Flag.QUIET: Reason("quiet", "has lost its usual noise", SUSPECT, 1),
    Flag.SPIKE: Reason("spike", "keeps spiking", SUSPECT, 2),
    Flag.RATE_OF_CHANGE: Reason("rate_of_change", "keeps jumping", SUSPECT, 2),
    # QARTOD's range test has two spans: what the sensor can read, and what is expected of it.
    Flag.UNUSUAL: Reason("out_of_range", "is far outside its range in training", SUSPECT, None),
    Flag.FILLED: Reason("filled", "had short gaps filled", GOOD, None),
}

NO_DATA: Final = Flag.STALE | Flag.MISSING
RELATION: Final = Flag.GAIN | Flag.OFFSET | Flag.DRIFT
CERTAIN: Final = sum(flag for flag, reason in REASONS.items() if reason.certain)
ALARMING: Final = sum(flag for flag, reason in REASONS.items() if reason.alarm_after is not None)


@cache
def reasons(bits: int) -> tuple[Reason, ...]:
    return tuple(reason for flag, reason in REASONS.items() if bits & flag)


def names(bits: int) -> list[str]:
    return list(dict.fromkeys(reason.name for reason in reasons(bits)))


@cache
def qartod(bits: int) -> int:
    """The worst flag, which is not the largest: a failure outranks missing data."""
    found = {reason.qartod for reason in reasons(bits)}
    return next((code for code in (FAIL, ABSENT, SUSPECT) if code in found), GOOD)
