"""Which of a message log's hundreds of fields a model should watch, and at what rate."""

from collections import Counter
from collections.abc import Iterator, Mapping
from statistics import median_low
from typing import Final, NamedTuple

from keelwatch.training.subjects import (
    OTHER,
    SUBJECTS,
    Subject,
    is_ambient,
    is_machinery,
    message_of,
    subject_of,
)

MOST_INPUTS: Final = 32
MOST_RULES: Final = 16
FASTEST_TELEMETRY: Final = 25.0
"""Samples a second. A vehicle moves no faster, and the rest is averaged away."""
WAVEFORM_RATE: Final = 1000.0
_SLOWEST = 1 / 12  # Of the monitor's rate.
_RICH = 120  # Fields. So many come from an autopilot, whose unknown ones are its own workings.
_FEW = 3


class Candidate(NamedTuple):
    """A field that is sent all the time."""

    unit: str
    rate: float
    low: float
    mean: float
    high: float


class Shortlist(NamedTuple):
    subjects: dict[str, str]
    """Of the fields for the model."""
    rate: float
    left_out: dict[str, str]
    """The reason against each other field."""


def is_warning(name: str, unit: str) -> bool:
    return subject_of(name, unit).name == "warning"


def shortlist(fields: Mapping[str, Candidate], total: int) -> Shortlist:
    """`total` counts all of the log's fields, and not only these, which change."""
    subjects = {name: subject_of(name, field.unit) for name, field in fields.items()}
    if waveforms := [name for name, field in fields.items() if field.rate >= WAVEFORM_RATE]:
        # An acquisition card records only what someone wired to it, under any name.
        cards = [name for name in waveforms if "." not in name]
        subjects |= dict.fromkeys(cards, OTHER)
    left_out = _unsuited(subjects, total)
    ranks = (*SUBJECTS, OTHER)
    ambient = {name for name in fields if is_ambient(name, subjects[name])}
    names = sorted(
        (name for name in fields if name not in left_out),
        key=lambda n: (n in ambient, ranks.index(subjects[n]), "@" in n, -round(fields[n].rate)),
    )
    left_out |= _surplus(names, fields, subjects)
    names = [name for name in names if name not in left_out]
    if not ambient.issuperset(names):
        left_out |= {name: "ambient" for name in names if name in ambient}
    names = [name for name in names if name not in left_out]
    rate = _rate([fields[name].rate for name in names])
    left_out |= {name: "slow" for name in names if fields[name].rate < _SLOWEST * rate}
    chosen = _in_turns([name for name in names if name not in left_out], subjects)
    left_out |= {name: "surplus" for name in names if name not in chosen and name not in left_out}
    return Shortlist({n: subjects[n].name for n in names if n in chosen}, rate, left_out)


def _unsuited(subjects: dict[str, Subject], total: int) -> dict[str, str]:
    """A log with little else, such as a yacht's instruments, is watched for what it does have."""
    known = sum(each.most > 0 and each is not OTHER for each in subjects.values())
    unknown = OTHER.name if total > _RICH and known >= 2 * _FEW else None
    reasons = {n: s.name for n, s in subjects.items() if not s.most or s.name == unknown}
    useful = {name: each.name for name, each in subjects.items() if name not in reasons}
    # Beside an engine, and with no thrusters to explain it, a hull's motion is only the sea's.
    if any(map(is_machinery, useful)) and "command" not in useful.values():
        reasons |= {name: "place" for name in useful if useful[name] in ("tilt", "turn rate")}
    if len(reasons) == len(subjects):
        reasons = {name: reason for name, reason in reasons.items() if reason != "place"}
        subjects |= {name: OTHER for name in subjects if name not in reasons}
    return reasons


def _surplus(
    names: list[str], fields: Mapping[str, Candidate], subjects: Mapping[str, Subject]
) -> Iterator[tuple[str, str]]:
    kept: dict[Subject, list[str]] = {}
    for name in names:
        subject = subjects[name]
        peers = kept.setdefault(subject, [])
        others = [peer for peer in peers if _kind(peer) != _kind(name)]
        elsewhere = subject.repeated and len(others) > 1
        if elsewhere or any(_alike(fields[peer], fields[name]) for peer in others):
            yield name, "copy"
        elif len(peers) >= subject.most:
            yield name, "surplus"
        else:
            peers.append(name)


def _kind(name: str) -> str:
    """Two engines' messages are of one kind, and may well read alike."""
    return message_of(name).partition("[")[0] if "." in name and name[0] != "/" else ""


def _alike(one: Candidate, other: Candidate) -> bool:
    spread = max(one.high - one.low, other.high - other.low)
    ends = max(abs(one.low - other.low), abs(one.high - other.high))
    return abs(one.mean - other.mean) < 0.02 * spread and ends < 0.25 * spread


def _rate(rates: list[float]) -> float:
    fastest = max(rates, default=0.0)
    return fastest if fastest >= WAVEFORM_RATE else min(median_low(rates or [0]), FASTEST_TELEMETRY)


def _in_turns(names: list[str], subjects: Mapping[str, Subject]) -> set[str]:
    """Where there are too many, each subject gives up its share."""
    taken, shares = Counter[Subject](), {}
    for name in names:
        shares[name] = taken[subjects[name]] / subjects[name].most + (subjects[name] is OTHER)
        taken[subjects[name]] += 1
    return set(sorted(names, key=shares.__getitem__)[:MOST_INPUTS])
