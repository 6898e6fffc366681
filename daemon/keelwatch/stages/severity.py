"""How severe the diagnosed fault is, steadied over the last few windows."""

from collections.abc import Sequence

from msgspec import Struct

from keelwatch.config.model import ModelSpec, SeverityScale


class Gauge(Struct):
    """Severities are in the units of the training data, and within its range."""

    label: str = ""
    windows: int = 0
    latest: float = 0.0
    mean: float = 0.0
    escalates_at: dict[str, float | None] = {}
    """For each fault, the severity at which its standing alarm will next escalate."""

    def read(self, label: str, grades: Sequence[float], spec: ModelSpec) -> float | None:
        """Take a window's verdict, and its severity for each class."""
        self.windows = self.windows + 1 if label == self.label else 1
        self.label = label
        scale = spec.severities.get(label)
        if scale is None or (grade := grades[spec.labels.index(label)]) < 0:
            self.windows = 0
            return None
        self.latest = min(max(grade * scale.worst, scale.least), scale.worst)
        # The mean remembers about a window length, or a second if that is longer.
        weight = min(max(1 / self.windows, spec.hop / max(spec.window, spec.rate)), 1)
        self.mean += weight * (self.latest - self.mean)
        return _short(self.mean)

    def announce(self, scale: SeverityScale) -> float | None:
        """Set where the alarm next escalates: nowhere, if that is beyond the scale.

        The mean still holds windows from before the fault had filled them, and its catching up is
        no growth.
        """
        level = _short(max(self.mean, self.latest) + scale.growth)
        self.escalates_at[self.label] = level if level <= scale.worst else None
        return self.escalates_at[self.label]


def _short(severity: float) -> float:
    return float(f"{severity:.4g}")
