"""From each window's scores to a verdict, with evidence that builds up from window to window."""

import math
from collections.abc import Collection, Sequence
from typing import Final

from msgspec import Struct

from keelwatch.config.model import ModelSpec
from keelwatch.messages import CANNOT_ASSESS, UNKNOWN, is_healthy

STANDBY: Final = "not in its operating mode"

SWITCH: Final = 1e-3
"""The chance that the condition changes within one window length. It bounds how sure the past
can make us, so a fault after an hour of health is seen as soon as one after a minute."""

STRONGEST: Final = 18.0
"""The most, in nats, that one window length can say against a class."""

OPENING: Final = 0.4
"""What the first window counts for. The start of a run is seldom like the rest of it."""

FAMILIAR: Final = 0.7
"""The share of its limit below which novelty must fall to end an `unknown`."""


class Opinion(Struct, frozen=True):
    label: str
    confidence: float = 0.0
    probabilities: dict[str, float] = {}
    novelty: float | None = None
    reason: str = ""
    severity: float | None = None


def cannot_assess(reason: str) -> Opinion:
    return Opinion(CANNOT_ASSESS, reason=reason)


class Belief(Struct):
    """A hidden Markov filter over the classes."""

    probabilities: list[float] = []
    skipped: int = 0
    """Steps without a window since the last one."""
    strange: bool = False
    """Whether the last verdict was `unknown`."""

    def update(self, logits: Sequence[float], spec: ModelSpec) -> list[float]:
        classes = len(logits)
        # Windows overlap, so each counts for the share of it that is new.
        lengths = (self.skipped + 1) * spec.hop / spec.window if self.probabilities else OPENING
        weight, best = min(lengths, 1.0), max(logits) - spec.dead_zone
        forgotten = 1 - math.exp(-SWITCH * lengths - max(lengths - 1, 0))
        posterior = [
            ((1 - forgotten) * prior + forgotten / classes)
            * math.exp(weight * -min(spec.evidence_weight * max(best - logit, 0), STRONGEST))
            for prior, logit in zip(self.probabilities or [1.0] * classes, logits, strict=True)
        ]
        total = sum(posterior)
        self.probabilities, self.skipped = [each / total for each in posterior], 0
        return self.probabilities


def decide(
    belief: Belief,
    logits: Sequence[float],
    novelty: float,
    spec: ModelSpec,
    hidden: Collection[str],
) -> Opinion:
    """`hidden` names classes that are failures of a sensor that is now masked.

    Without that sensor they cannot be told from health, so neither is claimed.
    """
    by_label = dict(zip(spec.labels, belief.update(logits, spec), strict=True))
    label = max(by_label, key=by_label.__getitem__)
    ratio = novelty / spec.novelty_limit if spec.novelty_limit else None
    belief.strange = ratio is not None and ratio > (FAMILIAR if belief.strange else 1)
    if ratio is not None and belief.strange:
        return Opinion(UNKNOWN, _sureness(ratio), by_label, ratio)
    if hidden:
        alike = sum(p for name, p in by_label.items() if name in hidden or is_healthy(name))
        if alike >= by_label[label]:
            return cannot_assess(f"health cannot be told from {' or '.join(hidden)}")
    if len(by_label) == 1 and ratio is not None:
        return Opinion(label, 1 - _sureness(ratio), by_label, ratio)
    return Opinion(label, by_label[label], by_label, ratio)


def _sureness(ratio: float) -> float:
    """A half at the novelty limit, rising with the score. It ranks, but is not a probability."""
    return 1 - 1 / (1 + max(ratio, 0) ** 2)
