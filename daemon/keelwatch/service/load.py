"""Tells overload, under which windows are shed, from a backlog, which is worked off."""

from typing import Final

from keelwatch.messages import SECOND

PATIENCE: Final = 3
"""Reviews in a row, a second apart, that must agree before the state changes."""


class Load:
    """Both leave live samples old when they are read. Only in a backlog does that improve."""

    def __init__(self) -> None:
        self.overloaded = False
        self.lag = 0.0
        """The age in seconds of the oldest live block that was read in the last review's time."""
        self._worst: int | None = None
        self._kept_up = False
        self._votes = 0

    def read(self, lag: int | None) -> None:
        if lag is not None:
            self._worst = max(self._worst or 0, lag)

    def caught_up(self) -> None:
        """There was a moment with nothing to read and nothing to score."""
        self._kept_up = True

    def review(self, max_lag: float) -> None:
        if self._worst is None and not self._kept_up:
            return  # Nothing live was read, so nothing is known.
        before, self.lag = self.lag, (self._worst or 0) / SECOND
        if self.overloaded:
            change = self._kept_up
        else:
            change = not self._kept_up and self.lag > max(max_lag, before)
        self._votes = self._votes + 1 if change else 0
        if self._votes >= PATIENCE:
            self.overloaded, self._votes = not self.overloaded, 0
        self._worst, self._kept_up = None, False
