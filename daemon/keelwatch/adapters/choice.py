"""Which adapter a command line means."""

import re
import time
from typing import Final

import msgspec
from msgspec.structs import replace

from keelwatch.config.adapters import Adapter
from keelwatch.config.address import Address
from keelwatch.config.pipeline import Pipeline, did_you_mean
from keelwatch.errors import KeelwatchError
from keelwatch.links.streams import open_link
from keelwatch.sources.buses import nmea0183, nmea2000_lines

_BY_SCHEME: Final = {
    "can": "nmea2000",
    **dict.fromkeys(("mqtt", "mqtts"), "mqtt"),
    **dict.fromkeys(("ws", "wss", "http", "https"), "signalk"),
}
_BY_CONTENT: Final = {"nmea2000": nmea2000_lines.SIGNATURE, "nmea0183": nmea0183.SIGNATURE}


def choose(pipeline: Pipeline, name: str | None, url: str | None = None) -> tuple[str, Adapter]:
    """The one named, or else the only one. `url` replaces its own."""
    adapters = pipeline.adapters
    if not adapters:
        raise KeelwatchError("the pipeline has no `adapters:`; docs/buses.md shows how")
    if name is None and len(adapters) == 1:
        name = next(iter(adapters))
    if name not in adapters:
        advice = did_you_mean(name or "", adapters) or f": {', '.join(adapters)}"
        raise KeelwatchError(f"name one of the pipeline's adapters{advice}")
    adapter = adapters[name]
    try:
        source = replace(adapter.source, url=url or adapter.source.url)
        source.__post_init__()
    except ValueError as error:
        raise KeelwatchError(str(error)) from None
    return name, replace(adapter, **{adapter.protocol: source})


def at_url(url: str, patience: float) -> Adapter:
    """An adapter with every default, for whatever is at this address."""
    protocol = _BY_SCHEME.get(url.partition("://")[0])
    try:
        if protocol is None:
            Address.parse(url, ("serial", "tcp", "tcpin", "udp", "can"))
            protocol = _overhear(url, patience)
        return msgspec.convert({protocol: {"url": url}}, Adapter)
    except (ValueError, msgspec.ValidationError) as error:
        raise KeelwatchError(str(error).partition(" - at `")[0]) from None
    except OSError as error:
        raise KeelwatchError(f"{url}: {error.strerror or error}") from None


def _overhear(url: str, patience: float) -> str:
    data, end = b"", time.monotonic() + patience
    with open_link(url) as link:
        while (left := end - time.monotonic()) > 0 and len(data) < 1 << 14:
            data += link.read(left)
            for protocol, signature in _BY_CONTENT.items():
                if len(re.findall(signature, data)) > 1:
                    return protocol
            if _is_mavlink(data):
                return "mavlink"
    if not data:
        raise KeelwatchError(f"{url}: nothing came in {patience:g} s")
    raise KeelwatchError(f"{url}: this is not MAVLink or NMEA; on a serial port, check `baud`")


def _is_mavlink(data: bytes) -> bool:
    """Whether some frame's length leads to the start of another, twice over."""
    for start in re.finditer(rb"[\xfd\xfe]", data):
        at = start.start()
        for _ in range(3):
            if len(data) < at + 3 or data[at] < 0xFD or data[at] == 0xFF:
                break
            at += data[at + 1] + (12 + 13 * (data[at + 2] & 1) if data[at] == 0xFD else 8)
        else:
            return True
    return False
