"""How well each monitor's machine did over a run, in one figure that moves before an alarm does."""

from collections import Counter
from dataclasses import dataclass, field

from keelwatch.messages import CANNOT_ASSESS, Verdict, is_healthy


@dataclass(slots=True)
class Tally:
    """One monitor's verdicts."""

    labels: Counter[str] = field(default_factory=Counter)
    reasons: Counter[str] = field(default_factory=Counter)
    _health: float = 0.0

    def add(self, verdict: Verdict) -> None:
        self.labels[verdict.label] += 1
        if verdict.label == CANNOT_ASSESS:
            self.reasons[verdict.reason] += 1
        else:
            self._health += health(verdict)

    @property
    def assessed(self) -> int:
        return self.labels.total() - self.labels[CANNOT_ASSESS]

    @property
    def score(self) -> float | None:
        """Silence is not health, so a monitor that assessed nothing has no score."""
        return round(100 * self._health / self.assessed, 1) if self.assessed else None


def health(verdict: Verdict) -> float:
    """The probability of health, discounted by novelty: by half at the limit for `unknown`.

    The probability alone stays at 1 until a fault is plain, while novelty grows with the wear.
    """
    healthy = sum(p for label, p in verdict.probabilities.items() if is_healthy(label))
    return healthy / (1 + min(verdict.novelty or 0, 1e6) ** 2)
