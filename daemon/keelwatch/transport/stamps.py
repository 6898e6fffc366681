"""Times for samples that come with none."""

from typing import Final

import numpy as np
from numpy.typing import NDArray

from keelwatch.errors import KeelwatchError
from keelwatch.messages import SECOND

DRIFT: Final = 1e-3
"""How far a sensor's own clock may be from its stated rate."""


class Stamper:
    """Spaces rows evenly at the sensor's rate, and keeps them in step with the computer's clock.

    When a read returns says little about when each row was sampled, so small delays only steer
    the spacing. A delay longer than the block means that rows are missing, and leaves a gap.
    """

    def __init__(self, rate: float | None, patience: int = 0) -> None:
        """`patience` is a further delay, in nanoseconds, that still leaves no gap."""
        self._patience = patience
        if rate is not None and not 0 < rate <= 1e9:
            raise KeelwatchError(f"the rate must be above zero, not {rate}")
        self._period = None if rate is None else SECOND / rate
        self._last: int | None = None

    def stamp(self, rows: int, now: int) -> NDArray[np.int64]:
        if self._period is None:
            if rows > 1:
                raise KeelwatchError("to send several rows at once, give `rate` or `times`")
            return np.array([now])
        span = rows * self._period
        if self._last is None or now - self._last > 2 * span + self._patience:
            self._last = now - round(span)
        span = min(max(now - self._last, span * (1 - DRIFT)), span * (1 + DRIFT))
        times = self._last + round(span / rows) * np.arange(1, rows + 1)
        self._last = int(times[-1])
        return times
