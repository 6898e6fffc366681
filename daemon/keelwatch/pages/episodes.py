"""Alarms grouped by the spell of trouble that they belong to."""

from collections.abc import Iterable

from keelwatch.messages import Alarm


def episodes(alarms: Iterable[Alarm]) -> list[list[Alarm]]:
    """Each holds the changes of one alarm, from when it became active until it next did."""
    found: list[list[Alarm]] = []
    latest: dict[str, list[Alarm]] = {}
    for alarm in alarms:
        own = latest.get(alarm.id)
        if own is None or (alarm.active and not own[-1].active):
            found.append(own := [])
            latest[alarm.id] = own
        own.append(alarm)
    return found
