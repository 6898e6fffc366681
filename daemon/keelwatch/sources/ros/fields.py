"""Which numbers a ROS message holds, and what they are called."""

from collections.abc import Callable, Mapping
from operator import attrgetter
from typing import Any, Final

MAX_ELEMENTS: Final = 64
"""A longer array is an image, a scan or the like, and is left out."""
_MAX_DEPTH = 16
_HEADER = "std_msgs/msg/Header"

# The units that the standard messages document. A field passes its own on to those inside it.
_UNITS: Final = {
    "Accel": {"linear": "m/s2", "angular": "rad/s2"},
    "BatteryState": {
        "voltage": "V", "cell_voltage": "V", "current": "A", "temperature": "degC",
        "cell_temperature": "degC", "charge": "Ah", "capacity": "Ah", "design_capacity": "Ah",
        "percentage": "ratio",
    },
    "FluidPressure": {"fluid_pressure": "Pa"},
    "Imu": {"angular_velocity": "rad/s", "linear_acceleration": "m/s2"},
    "MagneticField": {"magnetic_field": "T"},
    "NavSatFix": {"latitude": "deg", "longitude": "deg", "altitude": "m"},
    "Pose": {"position": "m"},
    "Range": {"range": "m", "min_range": "m", "max_range": "m"},
    "RelativeHumidity": {"relative_humidity": "ratio"},
    "Temperature": {"temperature": "degC"},
    "Twist": {"linear": "m/s", "angular": "rad/s"},
    "Wrench": {"force": "N", "torque": "N.m"},
}  # fmt: skip


class Flattener:
    """Lists the numbers in messages of one type, apart from their headers."""

    def __init__(self, kind: str, types: Mapping[str, Any], unit: str = "", depth: int = 0) -> None:
        self._types = types
        self._scalars: dict[str, str] = {}
        self._arrays: list[tuple[str, str, Callable[[Any], Any], Flattener | None]] = []
        self._plan(kind, "", unit, depth)
        self._get: Any = attrgetter(*self._scalars) if self._scalars else lambda _: ()
        self.empty = not self._scalars and not self._arrays

    def flatten(self, message: Any, values: list[float], shape: list[int]) -> None:
        """Adds its numbers to `values`, and the length of each of its arrays to `shape`."""
        if len(self._scalars) == 1:
            values.append(self._get(message))
        else:
            values += self._get(message)
        for _, _, get, inner in self._arrays:
            elements = get(message)
            shape.append(length if (length := len(elements)) <= MAX_ELEMENTS else 0)
            if not shape[-1]:
                continue
            if inner is None:
                values += elements.tolist()
            else:
                for element in elements:
                    inner.flatten(element, values, shape)

    def units(self, prefix: str, shape: list[int]) -> dict[str, str]:
        """The name and the unit of each number in a message of this shape, which is used up."""
        units = {f"{prefix}.{path}": unit for path, unit in self._scalars.items()}
        for path, unit, _, inner in self._arrays:
            for name in [f"{prefix}.{path}[{index}]" for index in range(shape.pop(0))]:
                units |= inner.units(name, shape) if inner else {name: unit}
        return units

    def _plan(self, kind: str, prefix: str, inherited: str, depth: int) -> None:
        from rosbags.interfaces import Nodetype
        from rosbags.typesys.base import normalize_fieldname

        if depth > _MAX_DEPTH:
            raise ValueError("it is nested too deeply")
        package, _, short = kind.partition("/msg/")
        known = _UNITS.get(short, {}) if package in ("sensor_msgs", "geometry_msgs") else {}
        for name, (node, detail) in self._types[kind][1]:
            path, unit = prefix + normalize_fieldname(name), known.get(name, inherited)
            many = node in (Nodetype.ARRAY, Nodetype.SEQUENCE)
            node, detail = detail[0] if many else (node, detail)
            if node == Nodetype.BASE:
                if detail[0].endswith("string") or name == "structure_needs_at_least_one_member":
                    continue
                if many:
                    self._arrays.append((path, unit, attrgetter(path), None))
                else:
                    self._scalars[path] = unit
            elif many:
                if not (inner := Flattener(detail, self._types, unit, depth + 1)).empty:
                    self._arrays.append((path, unit, attrgetter(path), inner))
            elif detail != _HEADER:
                self._plan(detail, f"{path}.", unit, depth + 1)
