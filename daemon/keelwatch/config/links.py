"""How to reach a server. A pipeline gets copied and recorded, so it never holds a secret.

For the same reason no message here repeats a value: it may be a password in the wrong place.
"""

import re
from collections.abc import Collection
from typing import Final
from urllib.parse import urlsplit

from keelwatch.config.base import Name, Section

CREDENTIAL: Final = "credential:"
"""What begins the name of a systemd credential, where a secret's file is asked for."""


def check_secret_file(key: str, value: str | None) -> None:
    if value is not None and not re.fullmatch(rf"/[^\0]+|{CREDENTIAL}[\w.-]+", value):
        raise ValueError(
            f"`{key}` must be the full path of a file that holds the secret, "
            f"or `{CREDENTIAL}NAME` for a systemd credential"
        )


def check_url(url: str, schemes: Collection[str], instead: str) -> None:
    """`instead` is the key that takes what must not be in the URL."""
    if re.search(r"[@?#]", url):
        raise ValueError(f"`url` must hold no user, password or query; use `{instead}`")
    if not is_url(url, schemes):
        forms = " or ".join(f"{scheme}://HOST:PORT" for scheme in schemes)
        raise ValueError(f"`url` must look like {forms}")


def is_url(url: str, schemes: Collection[str]) -> bool:
    try:
        parts = urlsplit(url)
        whole = (parts.hostname or "").encode("idna") and parts.port != 0
    except ValueError:
        return False
    return bool(whole) and parts.scheme in schemes and url.isprintable() and " " not in url


class MqttServer(Section, frozen=True, kw_only=True):
    url: str = "mqtt://127.0.0.1:1883"
    username: Name | None = None
    password_file: str | None = None
    ca_file: str | None = None
    """Trust this certificate authority in place of the system's."""

    def __post_init__(self) -> None:
        check_url(self.url, ("mqtt", "mqtts"), "username` and `password_file")
        check_secret_file("password_file", self.password_file)
        if self.password_file and not self.username:
            raise ValueError("`password_file` needs a `username`")
        if self.ca_file and urlsplit(self.url).scheme != "mqtts":
            raise ValueError("`ca_file` needs a `url` that begins mqtts://")


class SignalKServer(Section, frozen=True, kw_only=True):
    url: str = "ws://127.0.0.1:3000"
    """The address of the server's own web page will do."""
    token_file: str | None = None
    ca_file: str | None = None

    def __post_init__(self) -> None:
        check_url(self.url, ("ws", "wss", "http", "https"), "token_file")
        check_secret_file("token_file", self.token_file)
        if self.ca_file and urlsplit(self.url).scheme not in ("wss", "https"):
            raise ValueError("`ca_file` needs a `url` that begins wss://")
