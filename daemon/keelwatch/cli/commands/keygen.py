"""`keelwatch keygen`."""

from pathlib import Path
from typing import Annotated

import typer


def keygen(
    name: Annotated[Path, typer.Argument(metavar="NAME", help="Such as `keys/bridge`.")],
) -> None:
    """Make a CURVE key pair, for a service or for a client on another computer."""
    from keelwatch.transport.keys import create_keys

    public, secret = create_keys(name)
    typer.echo(f"{public}: the public key, to copy to the other side")
    typer.echo(f"{secret}: the secret key, which never leaves this computer")
