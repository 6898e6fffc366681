"""What a live source carries, for `keelwatch inspect`."""

import time
from collections.abc import Iterator

from msgspec.structs import replace

from keelwatch.adapters.listener import Listener
from keelwatch.config.adapters import Adapter
from keelwatch.errors import KeelwatchError
from keelwatch.messages import Block
from keelwatch.sources.summary import Summary, summarize


def survey(adapter: Adapter, seconds: float) -> Summary:
    listener = Listener(adapter, lambda _: True)
    summary = replace(summarize(_series(listener, seconds)), skipped=dict(listener.skipped))
    if not summary.channels:
        reasons = [listener.trouble, *(f"{why}: {n}" for why, n in listener.skipped.items())]
        why = "; ".join(filter(None, reasons)) or "only messages without any came"
        raise KeelwatchError(f"{adapter.source.url}: no numbers in {seconds:g} s ({why})")
    return summary


def _series(listener: Listener, seconds: float) -> Iterator[Block]:
    end = None
    for batch in listener.batches():
        yield from batch
        if time.monotonic() > (end := end or time.monotonic() + seconds):
            return
