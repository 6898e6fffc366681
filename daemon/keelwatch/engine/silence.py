"""Sources that have stopped sending. Only real time can tell, so only ticks decide this."""

from collections.abc import Iterator

from msgspec import Struct

from keelwatch.messages import SECOND, Finding


class Silence(Struct):
    started: int | None = None
    """The first tick."""
    due: dict[str, int] = {}
    """When each source that is not silent will be."""
    silent: set[str] = set()

    def hear(self, source: str, until: int) -> Iterator[Finding]:
        self.due[source] = until
        if source in self.silent:
            self.silent.remove(source)
            yield source_finding(source, f"Source {source} is back.", active=False)

    def tick(self, time: int) -> Iterator[Finding]:
        if self.started is None:
            self.started = time
        for source in [source for source, due in self.due.items() if due < time]:
            del self.due[source]
            self.silent.add(source)
            yield source_finding(source, f"Source {source} has gone silent.", active=True)

    def running_for(self, time: int) -> float:
        return 0.0 if self.started is None else (time - self.started) / SECOND


def source_finding(source: str, message: str, *, active: bool) -> Finding:
    return Finding(
        id=f"source/{source}",
        active=active,
        kind="sensor",
        label="silent",
        message=message,
        priority="high",
    )
