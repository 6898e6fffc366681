"""What each protocol provides to the listener."""

from abc import ABC, abstractmethod
from typing import ClassVar

from keelwatch.messages import Block
from keelwatch.sources.buses.sink import Sink


class Feed(ABC):
    """One connection, opened by making it. Any trouble is an OSError, and a new one is made."""

    may_be_quiet: ClassVar[bool] = False
    """Whether to keep it through silence, because it knows a dead peer or must not be closed."""

    def __init__(self, sink: Sink) -> None:
        self.sink = sink

    @abstractmethod
    def poll(self, timeout: float) -> None:
        """Put what comes into the sink, at `time.monotonic_ns()`. EOFError ends it for good."""

    @abstractmethod
    def close(self) -> None: ...

    def take(self) -> list[Block]:
        return self.sink.take()
