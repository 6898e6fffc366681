"""`keelwatch ack`."""

from typing import Annotated

from typer import Argument, Option

from keelwatch.cli.connection import By, Connect, Key, ServerKey, StateDir, operator, remote
from keelwatch.cli.options import Json
from keelwatch.errors import KeelwatchError


def ack(
    ids: Annotated[
        list[str] | None, Argument(metavar="ID...", help="As `status` shows them.")
    ] = None,
    every: Annotated[bool, Option("--all", help="Every alarm that awaits it.")] = False,
    by: By = None,
    json: Json = False,
    state_dir: StateDir = None,
    connect: Connect = None,
    key: Key = None,
    server_key: ServerKey = None,
) -> None:
    """Acknowledge alarms."""
    from keelwatch.cli.events import print_event
    from keelwatch.stages.transitions import TRANSITIONS
    from keelwatch.transport.client import Client

    if bool(ids) == every:
        raise KeelwatchError("give either the ids of alarms, as `status` shows them, or --all")
    client = Client(state_dir, remote=remote(connect, key, server_key))
    ids = ids or [
        each.id for each in client.snapshot().alarms if (each.state, "ack") in TRANSITIONS
    ]
    for alarm_id in ids:
        for alarm in client.ack(alarm_id, by=operator(by)):
            print_event(alarm, json=json)
