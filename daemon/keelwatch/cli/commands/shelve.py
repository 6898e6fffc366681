"""`keelwatch shelve`."""

import re
from typing import Annotated

from typer import Argument, Option

from keelwatch.cli.connection import By, Connect, Key, ServerKey, StateDir, operator, remote
from keelwatch.cli.options import Json
from keelwatch.errors import KeelwatchError

_UNITS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400}


def shelve(
    alarm_id: Annotated[str, Argument(metavar="ID", help="As `status` shows it.")],
    duration: Annotated[
        str, Option("--for", metavar="TIME", help="Such as 90s, 30m or 8h.")
    ] = "1h",
    end: Annotated[bool, Option("--end", help="Take it off the shelf now.")] = False,
    by: By = None,
    json: Json = False,
    state_dir: StateDir = None,
    connect: Connect = None,
    key: Key = None,
    server_key: ServerKey = None,
) -> None:
    """Silence an alarm for a time. It is still recorded, and sounds again if it escalates."""
    from keelwatch.cli.events import print_event
    from keelwatch.transport.client import Client

    client = Client(state_dir, remote=remote(connect, key, server_key))
    if end:
        alarms = client.unshelve(alarm_id, by=operator(by))
    else:
        alarms = client.shelve(alarm_id, _seconds(duration), by=operator(by))
    for alarm in alarms:
        print_event(alarm, json=json)


def _seconds(text: str) -> float:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([a-z]*)", text.strip().lower())
    if not match or match[2] not in _UNITS:
        raise KeelwatchError(f"--for takes a time such as 90s, 30m or 8h, not `{text}`")
    return float(match[1]) * _UNITS[match[2]]
