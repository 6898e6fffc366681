"""`keelwatch adapter`."""

from typing import Annotated

import typer

from keelwatch.cli.connection import Connect, Key, ServerKey, StateDir, remote
from keelwatch.cli.options import PipelineName


def adapter(
    pipeline: PipelineName,
    name: Annotated[
        str | None, typer.Argument(metavar="NAME", help="Which of its `adapters:`, if several.")
    ] = None,
    url: Annotated[
        str | None, typer.Option("--url", metavar="URL", help="Use this in place of its own.")
    ] = None,
    state_dir: StateDir = None,
    connect: Connect = None,
    key: Key = None,
    server_key: ServerKey = None,
) -> None:
    """Listen to a bus or a server, and send the pipeline's channels to the service."""
    import signal
    import sys

    # Unwinding, from wherever it waits, lets the publisher deliver what it still holds.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: sys.exit(0))

    from keelwatch.adapters.choice import choose
    from keelwatch.adapters.relay import Relay
    from keelwatch.cli.logs import start_logging
    from keelwatch.config.load import load_pipeline
    from keelwatch.transport.publisher import Publisher

    start_logging()
    settings = load_pipeline(pipeline)
    name, chosen = choose(settings, name, url)
    relay = Relay(chosen, settings.channels)
    with Publisher(name, state_dir=state_dir, remote=remote(connect, key, server_key)) as publisher:
        relay.run(publisher)
