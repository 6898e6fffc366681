"""`keelwatch subscribe`."""

from typing import Annotated

from typer import Option

from keelwatch.cli.connection import Connect, Key, ServerKey, StateDir, remote
from keelwatch.cli.options import Json


def subscribe(
    since: Annotated[
        int | None,
        Option(min=0, max=1 << 62, metavar="SEQ", help="Every alarm after this one; 0 for all."),
    ] = None,
    follow: Annotated[bool, Option(help="Wait for more once caught up.")] = True,
    verdicts: Annotated[bool, Option("--verdicts", help="Print each window's verdict.")] = False,
    heartbeats: Annotated[
        bool, Option("--heartbeats", help="Print heartbeats and notices as events too.")
    ] = False,
    json: Json = False,
    state_dir: StateDir = None,
    connect: Connect = None,
    key: Key = None,
    server_key: ServerKey = None,
) -> None:
    """Print the active alarms and then live ones, each once and in order."""
    import signal
    import sys

    import typer

    from keelwatch.cli.events import print_event, print_json, printable
    from keelwatch.cli.status import summary
    from keelwatch.messages import Alarm, Verdict
    from keelwatch.transport.protocol import Notice
    from keelwatch.transport.subscriber import Subscriber

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: sys.exit(0))
    far = remote(connect, key, server_key)
    with Subscriber(state_dir, since=since, verdicts=verdicts, remote=far) as subscriber:
        for message in subscriber if follow else subscriber.backlog():
            if isinstance(message, Alarm | Verdict):
                print_event(message, json=json)
            elif heartbeats and json:
                print_json(message)
            elif isinstance(message, Notice):
                typer.echo(f"keelwatch: {printable(message.message)}", err=True)
            elif heartbeats:
                typer.echo(summary(message))
