"""Where a port or a peer is, written as a URL."""

from collections.abc import Collection
from typing import Final, Self
from urllib.parse import parse_qsl, urlsplit

from msgspec import Struct

STREAMS: Final = ("serial", "tcp", "tcpin", "udp", "udpout")
"""The schemes that carry plain bytes."""

_EXAMPLES = {
    "serial": "serial:///dev/ttyUSB0?baud=4800",
    "can": "can://can0",
    "pipe": "pipe:///run/samples",
}
_OPTIONS = {"serial": ("baud", "parity", "stop_bits"), "can": ("interface", "bitrate")}
_CHOICES = {"parity": ("N", "E", "O"), "stop_bits": ("1", "2")}


class Address(Struct, frozen=True):
    scheme: str
    place: str
    """A host, a device's path or a CAN channel."""
    port: int = 0
    options: dict[str, str] = {}

    @classmethod
    def parse(cls, text: str, schemes: Collection[str] = STREAMS) -> Self:
        if "@" in text:  # Not repeated, as it may hold a password.
            raise ValueError("this kind of address takes no user or password")
        scheme = text.partition("://")[0]
        if scheme not in schemes:
            forms = ", ".join(map(_example, schemes))
            raise ValueError(f"`{text}` is not an address; write one like {forms}")
        try:
            parts = urlsplit(text)
            local = scheme in _EXAMPLES
            place = parts.netloc + parts.path if local else parts.hostname
            port = 0 if local else parts.port or None
            if not local and place:
                place.encode("idna")
        except ValueError:
            place = port = None
        if not place or port is None or not text.isprintable():
            raise ValueError(f"`{text}` is incomplete; write it like {_example(scheme)}")
        options = dict(parse_qsl(parts.query, keep_blank_values=True))
        for name, value in options.items():
            _check_option(scheme, name, value)
        if scheme == "serial" and "baud" not in options:
            raise ValueError(f"`{text}` needs its speed, as in {_example(scheme)}")
        return cls(scheme, place, port, options)


def _example(scheme: str) -> str:
    return _EXAMPLES.get(scheme, f"{scheme}://HOST:PORT")


def _check_option(scheme: str, name: str, value: str) -> None:
    known = _OPTIONS.get(scheme, ())
    if name not in known:
        advice = f"; use {', '.join(known)}" if known else ""
        raise ValueError(f"a {scheme} address has no option `{name}`{advice}")
    if name in ("baud", "bitrate") and not (value.isdecimal() and 0 < float(value) < 1e8):
        raise ValueError(f"`{name}` must be a whole number, not `{value}`")
    if name in _CHOICES and value not in _CHOICES[name]:
        raise ValueError(f"`{name}` must be one of {', '.join(_CHOICES[name])}, not `{value}`")
