"""`keelwatch status`."""

from keelwatch.cli.connection import Connect, Key, ServerKey, StateDir, remote
from keelwatch.cli.options import Json


def status(
    json: Json = False,
    state_dir: StateDir = None,
    connect: Connect = None,
    key: Key = None,
    server_key: ServerKey = None,
) -> None:
    """Show the running service's monitors, alarms, sources and health."""
    import typer

    from keelwatch.cli.events import print_json
    from keelwatch.cli.status import describe
    from keelwatch.transport.client import Client

    snapshot = Client(state_dir, remote=remote(connect, key, server_key)).snapshot()
    if json:
        print_json(snapshot)
    else:
        typer.echo(describe(snapshot))
