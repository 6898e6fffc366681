"""The report of `evaluate`."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter
from typing import Final

from msgspec import Struct

from keelwatch.messages import CANNOT_ASSESS, is_healthy
from keelwatch.reports.output import Output, readable
from keelwatch.reports.tables import figures, stress_tables, verdicts_given
from keelwatch.training.evaluate import Report
from keelwatch.training.outcomes import Outcome, calibration, share

MOST_MISTAKES: Final = 30
_STRIP: Final = 100


class _Mistake(Struct):
    log: str
    label: str
    rank: int
    what: str
    right: float
    """The share of its verdicts that were right."""
    strip: list[tuple[str, int]]
    """The commonest verdict in each equal part of it, and for how many parts in a row."""
    expected: str
    alarms: list[str]


def write_report(output: Output, subject: str, report: Report, warnings: Sequence[str]) -> None:
    summary, subject = report.summary, readable(subject)
    wrong = [_mistake(each, *why) for each in report.outcomes if (why := _what_went_wrong(each))]
    wrong.sort(key=attrgetter("rank", "right"))
    data = {
        "subject": subject,
        "recordings": summary.recordings,
        "warnings": list(map(readable, warnings)),
        "figures": figures(summary),
        "confusion": summary.confusion,
        "verdicts": verdicts_given(summary),
        "expected": {each.label: each.expected for each in report.outcomes},
        "calibration": calibration(report.outcomes),
        "stress": list(stress_tables(report)),
        "wrong": len(wrong),
        "mistakes": wrong[:MOST_MISTAKES],
    }
    output.write(f"{subject} · Keelwatch evaluation", data)


def _what_went_wrong(outcome: Outcome) -> tuple[int, str] | None:
    """With its rank: a fault that passed for health is the worst."""
    healthy, last = is_healthy(outcome.label), outcome.last
    ending = "no verdict" if last == CANNOT_ASSESS else last
    if not healthy and not outcome.machine_alarms and is_healthy(last):
        return 0, "Missed: it passed for healthy"
    if healthy and outcome.alarms:
        return 1, "False alarm"
    if last != outcome.expected:
        return 2, f"Ended on {ending}"
    if outcome.alarmed_rightly:
        return None
    return 3, "Right at the end, but " + ("with another alarm" if outcome.alarms else "no alarm")


def _mistake(outcome: Outcome, rank: int, what: str) -> _Mistake:
    labels = [label for label, _ in outcome.verdicts]
    size = len(labels) // _STRIP + 1
    parts = (Counter(labels[start : start + size]) for start in range(0, len(labels), size))
    commonest = (part.most_common(1)[0][0] for part in parts)
    return _Mistake(
        log=readable(outcome.name),
        label=outcome.label,
        rank=rank,
        what=what,
        right=share(label == outcome.expected for label in labels),
        strip=[(label, len(list(same))) for label, same in groupby(commonest)],
        expected=outcome.expected,
        alarms=list(dict.fromkeys(alarm.id for alarm in outcome.alarms)),
    )
