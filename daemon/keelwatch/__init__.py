"""Keelwatch: onboard condition monitoring for ships and AUVs.

The names here are the public API. Each is imported on first use, so that importing any one part
of the package costs only what that part needs.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from keelwatch.errors import KeelwatchError as KeelwatchError
    from keelwatch.messages import Alarm as Alarm
    from keelwatch.messages import Block as Block
    from keelwatch.messages import Verdict as Verdict
    from keelwatch.transport.addresses import Remote as Remote
    from keelwatch.transport.client import Client as Client
    from keelwatch.transport.notify import Notifier as Notifier
    from keelwatch.transport.protocol import Heartbeat as Heartbeat
    from keelwatch.transport.protocol import Notice as Notice
    from keelwatch.transport.publisher import Publisher as Publisher
    from keelwatch.transport.subscriber import Subscriber as Subscriber

_HOMES = {
    "Alarm": "messages",
    "Block": "messages",
    "Client": "transport.client",
    "Heartbeat": "transport.protocol",
    "KeelwatchError": "errors",
    "Notice": "transport.protocol",
    "Notifier": "transport.notify",
    "Publisher": "transport.publisher",
    "Remote": "transport.addresses",
    "Subscriber": "transport.subscriber",
    "Verdict": "messages",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(_HOMES)
