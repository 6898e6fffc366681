"""The options with which a command finds a running service."""

import getpass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from keelwatch.errors import KeelwatchError

if TYPE_CHECKING:
    from keelwatch.transport.addresses import Remote

_REMOTE = "A service on another computer"

StateDir = Annotated[
    Path | None,
    Option(
        metavar="DIR",
        envvar="KEELWATCH_STATE_DIR",
        readable=False,
        help="Holds the service's journal and recordings, and locates its sockets.",
        show_default="~/.local/state/keelwatch",
    ),
]
Connect = Annotated[
    str | None,
    Option(metavar="HOST[:PORT]", envvar="KEELWATCH_CONNECT", rich_help_panel=_REMOTE),
]
Key = Annotated[
    Path | None,
    Option(help="Your `.key_secret` file.", envvar="KEELWATCH_KEY", rich_help_panel=_REMOTE),
]
ServerKey = Annotated[
    Path | None,
    Option(help="Its `.key` file.", envvar="KEELWATCH_SERVER_KEY", rich_help_panel=_REMOTE),
]
By = Annotated[
    str | None, Option(metavar="NAME", help="Who does it, for the journal.", show_default="you")
]


def operator(name: str | None) -> str:
    try:
        return name or getpass.getuser()
    except OSError:  # A container's user may have no name.
        return ""


def remote(connect: str | None, key: Path | None, server_key: Path | None) -> Remote | None:
    from urllib.parse import urlsplit

    from keelwatch.transport.addresses import DEFAULT_PORT, Remote

    if connect is None:
        return None
    try:
        parts = urlsplit("//" + connect.removeprefix("tcp://"))
        if parts.hostname:
            return Remote(parts.hostname, parts.port or DEFAULT_PORT, key, server_key)
    except ValueError:
        pass
    raise KeelwatchError(f"--connect takes HOST or HOST:PORT, not `{connect}`")
