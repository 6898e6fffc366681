"""Where a decoder puts its messages, and how those of several senders are told apart."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final

from msgspec.structs import replace

from keelwatch.messages import SECOND, Block
from keelwatch.sources.series import Fields, Gatherer, Wanted

MAX_KINDS: Final = 4096
"""Of message, counting each instance and each sender apart."""
SUCCESSION: Final = 5 * SECOND
"""How long a sender must be silent before a newcomer is taken for it at a new address."""
_APART: Final = 1000  # Nanoseconds between messages that came together.
_NEVER: Final = -(1 << 62)

type Values = Sequence[float | None]

log = logging.getLogger(__name__)


@dataclass(slots=True)
class _Sender:
    name: str
    first: int
    last: int = _NEVER
    """When it last gave a value."""


@dataclass(slots=True)
class Kind:
    """One sender's message. Of its two names, those that nobody wants are None."""

    message: str
    sender: _Sender
    plain: Fields | None
    """As in `rudder.position`."""
    addressed: Fields | None
    """As in `rudder@26.position`."""


class Sink:
    """One sender of each message has its plain name. `MESSAGE@SENDER` names any of them."""

    def __init__(self, skipped: Counter[str], wanted: Wanted, *, warn: bool = False) -> None:
        self.skipped, self.wanted = skipped, wanted
        self.time = 0
        """Of the messages that are put from now on."""
        self.heard = 0
        """How many whole messages have come, wanted or not."""
        self.utc: int | None = None
        self.full = False
        self._gatherer = Gatherer(skipped)
        self._last = _NEVER
        self._kinds: dict[tuple[str, str, Fields], Kind] = {}
        self._senders: dict[tuple[str, str], _Sender] = {}
        self._leaders: dict[str, _Sender] = {}
        # No field begins so. Whoever wants even this is listing them all, and wants each once.
        self._listing = wanted("@")
        self._warned: set[str] | None = set() if warn and not self._listing else None

    def kind(self, message: str, sender: str, layout: Fields) -> Kind | None:
        """`layout` names the fields without the message. A lone one may have no name at all."""
        if kind := self._kinds.get((message, sender, layout)):
            return kind
        if len(self._kinds) >= MAX_KINDS:
            self.skipped[f"message beyond the first {MAX_KINDS} kinds"] += 1
            return None
        who = self._senders.setdefault((message, sender), _Sender(sender, self.time))
        plain, addressed = (self._named(each, layout) for each in (message, f"{message}@{sender}"))
        kind = self._kinds[message, sender, layout] = Kind(message, who, plain, addressed)
        return kind

    def put(self, message: str, sender: str, layout: Fields, values: Values) -> None:
        if kind := self.kind(message, sender, layout):
            self.add(kind, values, leads=self._leads(kind, values))

    def add(self, kind: Kind, values: Values, *, leads: bool) -> None:
        """For a decoder that knows for itself whose messages have the plain names."""
        time = self._last = max(self.time, self._last + _APART)
        if leads and kind.plain:
            self.full |= self._gatherer.add(kind.plain, time, values)
        if kind.addressed and not (leads and self._listing):
            self.full |= self._gatherer.add(kind.addressed, time, values)

    def take(self) -> list[Block]:
        self.full, self._gatherer.utc = False, self.utc
        return self._gatherer.take()

    def _named(self, message: str, layout: Fields) -> Fields | None:
        names = tuple(f"{message}.{name}" if name else message for name in layout.names)
        return replace(layout, names=names) if self.wanted(message) else None

    def _leads(self, kind: Kind, values: Values) -> bool:
        """The first to give a value leads. One heard beside it is another sensor, so it never
        stands in: that would hide the failure of the first."""
        sender, leader = kind.sender, self._leaders.setdefault(kind.message, kind.sender)
        if values.count(None) == len(values):
            return sender is leader
        sender.last = self.time
        if sender is leader:
            return True
        if sender.first > leader.last:
            if self.time - leader.last > SUCCESSION:
                self._leaders[kind.message] = sender
                return True
        elif self._warned is not None and kind.plain and kind.message not in self._warned:
            self._warned.add(kind.message)
            text = "%s comes from both %s and %s, and the first is used; name the other as %s@%s"
            log.warning(text, kind.message, leader.name, sender.name, kind.message, sender.name)
        return False
