"""How an alarm is presented and handled."""

from keelwatch.config.base import Section
from keelwatch.messages import Priority


class AlarmPolicy(Section, frozen=True):
    """An entry of `alarms:`, whose key is an alarm's id or a pattern such as `sensor/*`."""

    priority: Priority | None = None
    action: str | None = None
