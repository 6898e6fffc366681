"""Telling from its name and its behaviour what a column is: a sensor, a command, a label..."""

import math
import re

import numpy as np

from keelwatch.config.pipeline import ChannelKind
from keelwatch.messages import Floats
from keelwatch.sources.columns import is_time_name, key

VIBRATION_RATE = 200
_LEVELS = 64
_LABEL = re.compile(
    "(is|has|true)?(class|anomaly|anomalous|changepoint|fault|faulty|failure|target|condition"
    "|outlier|attack|groundtruth|severity|category)(id|code|type|class|flag)?|.*labels?(id)?"
)
_COUNTER = re.compile(
    r"(sample|row|frame|record|packet|msg)?(index|idx|id|seq|sequence|n|no|nr|num|number)?"
    r"|#|unnamed:\d+|.*(count|counter|cnt|hours|odometer|uptime|runtime)"
)
_COMMAND = re.compile(r"(?<![a-z])(pwm|cmd|command|setpoint|demand|throttle|servo)(?![a-z])")
_ANGLE = re.compile(r"(yaw|heading|hdg|course|cog|azimuth|roll|pitch)(angle)?(deg|rad)?")
_ANGLE_UNITS = dict.fromkeys(("deg", "degree", "degrees", "°"), "deg")
_ANGLE_UNITS |= dict.fromkeys(("rad", "radian", "radians"), "rad")
_TURNS = {"deg": 360.0, "rad": math.tau}


class Traits:
    """How one column behaves, added up over the blocks of every log."""

    def __init__(self, name: str, unit: str) -> None:
        self.name, self.unit = name, unit
        self.low, self.high = math.inf, -math.inf
        self.changes = 0
        self._steps = self._rises = self._even = self._smallest = self._crossings = 0
        self._whole = True
        self._levels: set[float] = set()
        self._wraps = dict.fromkeys(_TURNS, 0)
        self._leaps = dict.fromkeys(_TURNS, 0)

    def add(self, values: Floats) -> None:
        values = values[~np.isnan(values)]
        if not len(values):
            return
        self.low = min(self.low, float(values.min()))
        self.high = max(self.high, float(values.max()))
        self._whole = self._whole and bool((values % 1 == 0).all())
        if len(self._levels) <= _LEVELS:
            self._levels.update(np.unique(values)[: _LEVELS + 1].tolist())
        self._steps += len(values) - 1
        self._crossings += int(np.diff(values > values.mean()).sum())
        changes = np.diff(values)
        changes = changes[changes != 0]
        if not len(changes):
            return
        sizes = np.abs(changes)
        self.changes += len(changes)
        self._rises += int((changes > 0).sum())
        self._even += int((np.abs(changes / changes[len(changes) // 2] - 1) < 1e-6).sum())
        self._smallest += int((sizes < 1.5 * sizes.min()).sum())
        for unit, turn in _TURNS.items():
            self._wraps[unit] += int((sizes > 0.75 * turn).sum())
            self._leaps[unit] += int((sizes > 0.25 * turn).sum())

    def is_label(self) -> bool:
        return bool(_LABEL.fullmatch(key(self.name))) and len(self._levels) <= _LEVELS

    def kind(self, rate: float) -> ChannelKind:
        """`rate` is the column's own."""
        if self.angle_unit() and self._is_named_angle():
            return "angle"
        if self._commands(rate):
            return "command"
        if rate >= VIBRATION_RATE and self._crossings * rate > 20 * self._steps:
            return "vibration"
        return "angle" if self.angle_unit() else "measured"

    def angle_unit(self) -> str | None:
        """`deg` or `rad` for an angle: one that wraps, or is called one and stays within a turn."""
        for unit, turn in _TURNS.items():
            within = self.low >= -0.501 * turn and self.high <= 1.001 * turn
            spans = 0.9 * turn < self.high - self.low < 1.002 * turn
            # A wrap is rare, and nothing else is nearly as large.
            wraps = 0.9 * self._leaps[unit] < self._wraps[unit] < 0.25 * self.changes
            if within and spans and wraps and _ANGLE_UNITS.get(key(self.unit), unit) == unit:
                return unit
        if self._is_named_angle() and max(-self.low, self.high) <= 360:
            return _ANGLE_UNITS.get(key(self.unit), "deg")
        return None

    def _is_named_angle(self) -> bool:
        if self.unit:
            return key(self.unit) in _ANGLE_UNITS and "temp" not in key(self.name)
        return bool(_ANGLE.fullmatch(key(self.name)))

    def is_counter(self) -> bool:
        if self._is_named_angle() or not self.changes:
            return False
        named = _COUNTER.fullmatch(key(self.name)) or is_time_name(self.name)
        if named and self._rises >= 0.9 * self.changes:
            return True
        # One that wraps still goes up by the same step nearly every time.
        even = min(self._even, self._rises) > 0.9 * self._steps
        return even or self._rises == self.changes >= (0.5 if self._whole else 1) * self._steps

    def _commands(self, rate: float) -> bool:
        if _COMMAND.search(re.sub("(?<=[a-z])(?=[A-Z])", " ", self.name).lower()):
            return True
        if self._whole and self.low >= -1 and self.high <= 1:
            return True
        holds = self.changes * max(20, min(2 * rate, self._steps / 100)) <= self._steps
        # A slow sensor holds still too, but then moves by its last digit.
        creeps = self._smallest > 0.8 * self.changes and len(self._levels) > 2
        mode = self._whole and self.low >= 0 and self.high <= 10
        return holds and (mode or not creeps)
