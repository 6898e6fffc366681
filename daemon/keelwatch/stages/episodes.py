"""Delays that make one alarm out of a condition that flickers."""

from msgspec import Struct


class Episodes(Struct):
    """Which conditions are active, by alarm id, and since when each has been about to change."""

    active: dict[str, str] = {}
    """For each, what it rests on, such as a channel."""
    turning: dict[str, int] = {}

    def turns(self, alarm: str, time: int, *, begins: bool, ends: bool, delay: int) -> bool:
        """Whether the condition changes now, having asked to for `delay` without a break."""
        if not (ends if alarm in self.active else begins):
            self.turning.pop(alarm, None)
            return False
        if time - self.turning.setdefault(alarm, time) < delay:
            return False
        del self.turning[alarm]
        if self.active.pop(alarm, None) is None:
            self.active[alarm] = ""
        return True

    def keep(self, alarm: str, until: int) -> None:
        """Take over an alarm that stands. A calm before `until` does not end it."""
        self.active[alarm], self.turning[alarm] = "", until
