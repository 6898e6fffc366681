"""The service's own troubles, as findings of kind `system`."""

import math
from collections.abc import Iterable
from typing import Final, Literal

from msgspec.structs import replace

from keelwatch.messages import SECOND, Finding, Priority

type Trouble = Literal[
    "bad_frames", "clock", "cpu", "disk", "engine", "fallback", "flood", "gap", "journal",
    "journal_loss", "lag", "memory", "recorder", "reload", "restart", "temperature",
]  # fmt: skip

TROUBLES: Final[dict[Trouble, tuple[Priority, str]]] = {
    "bad_frames": ("low", "Find the adapter that sends them in the service's log."),
    "clock": ("low", "None is needed. UTC stamps before and after this do not compare."),
    "cpu": ("medium", "Find what else is running on this computer."),
    "disk": ("medium", "Free some space on the disk of the state directory."),
    "engine": ("high", "Keep the recording and report this as a bug."),
    "fallback": ("medium", "Check the GPU and its driver, then reload the service."),
    "flood": ("medium", "Have the adapter send more rows in each block."),
    "gap": ("medium", "Check the adapter's link to the service, or enlarge its ring buffer."),
    "journal": ("high", "Free or repair the disk. Until then a reboot forgets new alarms."),
    "journal_loss": ("medium", "Check the disk. Earlier alarms may be missing from the journal."),
    "lag": ("high", "Lighten the pipeline or the computer's other load."),
    "memory": ("medium", "Find what is using this computer's memory."),
    "recorder": ("medium", "Free or repair the disk. Until then nothing is recorded."),
    "reload": ("medium", "Correct the pipeline, run `keelwatch check`, and reload again."),
    "restart": ("low", "See the adapter's log for why it stopped."),
    "temperature": ("high", "Check the computer's cooling."),
}
HOLD: Final = 10 * SECOND
"""How long a passing trouble stays raised, so that one that recurs is one alarm."""


class Conditions:
    """Collects reports from all over the service, and gives the changes as findings."""

    def __init__(self) -> None:
        self._reported: dict[str, tuple[Finding, float]] = {}
        self._raised: dict[str, Finding] = {}

    def resume(self, active: Iterable[Finding]) -> None:
        """Take over those that were raised before. They clear unless they are reported again."""
        self._raised = {
            each.id: each for each in active if each.id.startswith(_id(each.label))
            if each.label in TROUBLES
        }  # fmt: skip

    def report(self, trouble: Trouble, message: str, now: int | None, *, of: str = "") -> None:
        """A trouble that holds for a while from `now`, or with no time, until it is `ended`."""
        priority, action = TROUBLES[trouble]
        finding = Finding(
            id=_id(trouble, of),
            active=True,
            kind="system",
            label=trouble,
            message=message,
            priority=priority,
            action=action,
        )
        self._reported[finding.id] = finding, math.inf if now is None else now + HOLD

    def ended(self, trouble: Trouble) -> None:
        self._reported.pop(_id(trouble), None)

    def changes(self, now: int) -> list[Finding]:
        new = {key: finding for key, (finding, _) in self._reported.items()}
        changes = [finding for key, finding in new.items() if key not in self._raised]
        changes += [replace(each, active=False) for k, each in self._raised.items() if k not in new]
        self._raised = new
        self._reported = {key: each for key, each in self._reported.items() if now < each[1]}
        return changes


def _id(trouble: str, of: str = "") -> str:
    return f"system/{trouble}/{of}" if of else f"system/{trouble}"
