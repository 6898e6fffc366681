"""`keelwatch console`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from keelwatch.cli.connection import Connect, Key, ServerKey, StateDir, remote


def console(
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Beyond loopback, it needs --token-file.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any that is free.")] = 7400,
    token_file: Annotated[
        Path | None,
        Option(metavar="FILE", help="Holds the password. It is made if it does not exist."),
    ] = None,
    name: Annotated[
        list[str] | None, Option(metavar="HOST", help="Another name by which browsers reach it.")
    ] = None,
    state_dir: StateDir = None,
    connect: Connect = None,
    key: Key = None,
    server_key: ServerKey = None,
) -> None:
    """Serve a live web page for the running service."""
    import typer

    from keelwatch.cli.logs import start_logging
    from keelwatch.console.server import serve
    from keelwatch.transport.notify import Notifier

    def started(url: str) -> None:
        typer.echo(f"The console is at {url}")
        if token_file:
            typer.echo(f"Sign in with your name, and the token in {token_file} as the password.")
        Notifier().ready(url)

    start_logging()
    serve(
        state_dir,
        remote(connect, key, server_key),
        host=host,
        port=port,
        token_file=token_file,
        names=name or [],
        started=started,
    )
