"""What a field of a message is about, told from the words in its name and from its unit."""

import re
from typing import Final, NamedTuple

from keelwatch.sources.units import quantity


class Subject(NamedTuple):
    name: str
    pattern: str
    """Searched for in `message words . field words : quantity of its unit`."""
    most: int = 0
    """How many such channels a model gets. None of a subject that says nothing about health."""
    repeated: bool = False
    """Whether several messages report it, so that the best of them is enough."""


def _anywhere(words: str) -> str:
    return rf"\b({'|'.join(words.split())})\b(?=.*:)"


def _in_message(words: str) -> str:
    return rf"\b({'|'.join(words.split())})\b(?=.*\.)"


def _in_field(words: str) -> str:
    return rf"\..*\b({'|'.join(words.split())})\b(?=.*:)"


_WARNINGS = _anywhere("leak alarm fault warning bilge") + r"|\bdiscrete status\b"
_SOFTWARE = (
    _in_message(
        r"ekf [xn]k[a-z]* estimator ahrs? pid[a-z]? psc[a-z]? ctun ctrl motb ftn pm dsf mavc? "
        "radio rssi telemetry meminfo mcu cpuload timesync ping param mission nav "
        "rc(?!.out) rcin rci manual input setpoint target mount gimbal camera "
        "rosout statistics clock preflight du"
    )
    + r"|^(control state|rate|sys status \. load)\b"
)
_BOOKKEEPING = _in_field(
    "time timestamp stamp usec nanosec sms dt date day month year hours uptime seq sequence sid "
    "count cnt counter id instance index type mode state status flags? health valid fix clip "
    "clipping err errors? drop sensors consumed used tot total remaining rem trip capacity "
    "covariance variance var ofs offset bias min max noutputs ghz ahz integral filtered average"
)
_PLACE = _anywhere(
    "gps gnss gpa lat lon lng latitude longitude waypoint wind yaw(?!.(speed|rate)) heading hdg "
    "course cog sog bearing(?!.*temp) track variation deviation rudder q quaternion "
    "orientation mag [xyz]mag magnetic magnetometer compass position pose pos transforms? "
    "satellites depth mwv mwd vwr vwt vpw rsa"
)
_MACHINERY = _anywhere(
    "engine transmission gearbox bearing pump hydraulic oil coolant exhaust fuel boost"
)

SUBJECTS: Final = (
    Subject("warning", _WARNINGS),
    Subject("software", _SOFTWARE),
    Subject("bookkeeping", _BOOKKEEPING + r"|:(charge|energy)$"),
    Subject("software", _in_field("des desired target")),
    Subject("place", _PLACE),
    Subject(
        "command",
        r"\bservo \d+ raw\b|^rcou \. c \d|\brc out \.|^actuator (outputs|motors)\b|"
        + _anywhere("pwm cmd command throttle demand"),
        most=12,
    ),
    Subject("bookkeeping", ":time$"),
    Subject("shaft speed", _anywhere("rpm revolutions") + r"|^engine.*\. speed\b", most=8),
    Subject("current", _in_field("curr current amps") + "|:current$", most=10),
    Subject("voltage", _in_field("volts? voltages? potential vcc") + "|:voltage$", most=3),
    Subject("vibration", _anywhere("vibe vibration"), most=3, repeated=True),
    Subject("temperature", _in_field("temp temperature") + "|:temperature$", most=6),
    Subject("pressure", _in_field("press pressure baro") + "|:pressure$", most=5),
    Subject("load", _in_field("load torque fuel flow power") + "|:(flow|power)$", most=4),
    Subject(
        "turn rate",
        _in_field("gyro? [xyz]gyro (roll|pitch|yaw)speed angular") + "|:rate of turn$",
        most=3,
        repeated=True,
    ),
    Subject(
        "acceleration",
        _in_field("[xyz]?acc accel acceleration accelerometer") + "|:acceleration$",
        most=3,
        repeated=True,
    ),
    Subject("tilt", _anywhere("roll pitch heel"), most=2, repeated=True),
)
"""The first that matches counts. Those with a `most` come in the order of their worth."""
OTHER: Final = Subject("other", "", most=32)


def subject_of(name: str, unit: str) -> Subject:
    text = _words(name, unit)
    return next((each for each in SUBJECTS if re.search(each.pattern, text)), OTHER)


def is_ambient(name: str, subject: Subject) -> bool:
    """Whether its level is set by the day, the depth or the charge, and not by a machine."""
    steady = subject.name in ("voltage", "temperature", "pressure")
    return steady and not is_machinery(name)


def is_machinery(name: str) -> bool:
    return bool(re.search(_MACHINERY, _words(name, "")))


def _words(name: str, unit: str) -> str:
    split = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=\D)(?=\d)", " ", name)
    message, _, field = split.lower().partition(".") if "." in name else ("", "", split.lower())
    words = (" ".join(re.findall(r"[^\W_]+", part)) for part in (message, field))
    return f"{' . '.join(words)} :{quantity(unit) or ''}"


def message_of(name: str) -> str:
    return name.partition(".")[0]
