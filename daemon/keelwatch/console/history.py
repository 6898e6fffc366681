"""Past alarms: filtered, as CSV, and by episode."""

import csv
import io
from collections.abc import Iterable
from typing import Final

from msgspec import Struct

from keelwatch.errors import KeelwatchError
from keelwatch.messages import Alarm
from keelwatch.pages.episodes import episodes
from keelwatch.service.export import as_text

COLUMNS: Final = (
    "epoch", "seq", "utc", "elapsed", "id", "change", "state", "priority", "kind", "label",
    "monitor", "channel", "confidence", "message", "action", "by",
)  # fmt: skip


class Filter(Struct, frozen=True):
    """What is left empty lets everything through."""

    text: str = ""
    priority: str = ""
    kind: str = ""
    change: str = ""

    def __call__(self, alarm: Alarm) -> bool:
        chosen = (self.priority, alarm.priority), (self.kind, alarm.kind)
        if any(wanted not in ("", own) for wanted, own in (*chosen, (self.change, alarm.change))):
            return False
        words = f"{alarm.id} {alarm.label} {alarm.message} {alarm.by} {alarm.utc}".casefold()
        return all(word in words for word in self.text.casefold().split())


class Change(Struct, frozen=True):
    """Names one change of an alarm."""

    epoch: str
    seq: int


def as_csv(alarms: Iterable[Alarm]) -> bytes:
    rows = ([getattr(alarm, column) for column in COLUMNS] for alarm in alarms)
    writer = csv.writer(text := io.StringIO(), quoting=csv.QUOTE_STRINGS)
    writer.writerow(COLUMNS)
    writer.writerows([as_text(it) if isinstance(it, str) else it for it in row] for row in rows)
    return text.getvalue().encode("utf-8-sig")  # Without the mark, Excel guesses the encoding.


def episode_of(change: Change, alarms: Iterable[Alarm]) -> list[Alarm]:
    for episode in episodes(alarms):
        if any(Change(each.epoch, each.seq) == change for each in episode):
            return episode
    raise KeelwatchError(f"alarm {change.seq} is no longer in the console's history")
