"""Passwords, tokens and certificates. Each is read when it is used, so it can be replaced."""

import os
import ssl
from pathlib import Path
from typing import Final

from keelwatch.config.links import CREDENTIAL
from keelwatch.errors import KeelwatchError

MAX_BYTES: Final = 8192


def secret_path(name: str) -> Path:
    """`name` is a file's path, or `credential:NAME`."""
    if not name.startswith(CREDENTIAL):
        return Path(name)
    if not (folder := os.environ.get("CREDENTIALS_DIRECTORY")):
        raise KeelwatchError(f"{name}: there are no credentials; the unit needs `LoadCredential=`")
    return Path(folder) / name.removeprefix(CREDENTIAL)


def read_secret(name: str) -> str:
    """The one line of a file, as any editor would save it."""
    try:
        with secret_path(name).open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise KeelwatchError(f"{name}: cannot read this secret: {error.strerror}") from None
    secret = data.decode("utf-8-sig", "surrogateescape").strip("\r\n")
    # Libraries quote what they refuse, so nothing that they might refuse gets past here.
    if not secret or not secret.isprintable() or len(data) > MAX_BYTES:
        raise KeelwatchError(f"{name}: must be one line of UTF-8 text, at most {MAX_BYTES} bytes")
    return secret


def bearer(name: str | None) -> dict[str, str]:
    """The HTTP header for the token in a file, if there is a file."""
    if name is None:
        return {}
    if not (token := read_secret(name).strip()).isascii():
        raise KeelwatchError(f"{name}: a token must be ASCII")
    return {"Authorization": f"Bearer {token}"}


def tls(ca_file: str | None) -> ssl.SSLContext:
    """Checks the server's certificate and name, always."""
    try:
        return ssl.create_default_context(cafile=ca_file and secret_path(ca_file))
    except OSError as error:
        raise KeelwatchError(f"{ca_file}: cannot read certificates: {error.strerror}") from None
