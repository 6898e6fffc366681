"""How an alarm is presented and handled."""

from collections.abc import Mapping
from fnmatch import fnmatchcase

from msgspec.structs import asdict

from keelwatch.config.base import Name, Positive, Seconds, Section
from keelwatch.messages import Priority


class AlarmPolicy(Section, frozen=True):
    """An entry of `alarms:`, whose key is an alarm's id or a pattern such as `sensor/*`."""

    priority: Priority | None = None
    action: str | None = None
    """What the operator is advised to do."""
    latch: bool | None = None
    """Stay active after the condition ends, until someone acknowledges it."""
    escalate_after: Positive | None = None
    """Seconds after which a condition that lasts goes up one priority and sounds again."""
    remind_after: Positive | None = None
    """Seconds after which an acknowledged alarm that is still active sounds again."""
    suppressed_by: tuple[Name, ...] | None = None
    """Ids or patterns of known causes. While one is active, this is recorded but does not sound."""
    max_shelve: Seconds | None = None
    """The longest time for which it can be shelved. Default: a day."""


def matches(alarm_id: str, pattern: str) -> bool:
    # An id such as `sensor/IMU[0]` is not a pattern for itself.
    return alarm_id == pattern or fnmatchcase(alarm_id, pattern)


def policy_for(alarm_id: str, policies: Mapping[str, AlarmPolicy]) -> AlarmPolicy:
    """Each setting comes from the alarm's own entry, or else the longest pattern that has it."""
    keys = [key for key in policies if matches(alarm_id, key)]
    keys.sort(key=lambda key: (key == alarm_id, len(key)))
    settings = (item for key in keys for item in asdict(policies[key]).items())
    return AlarmPolicy(**{name: value for name, value in settings if value is not None})
