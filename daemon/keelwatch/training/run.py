"""All that one fit is told apart from its examples, and what it has to say back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class Run:
    seed: int = 0
    epochs: int | None = None
    """None leaves it to the architecture."""
    progress: Callable[[float], None] = lambda share: None
    checkpoint: Path | None = None
    """The file in which this very run keeps its state, and from which it goes on."""
    position: Mapping[str, float] = field(default_factory=dict)
    """Where each setting lies in its range, from -1 to 1. Without an entry it is at 0."""
    settings: dict[str, float] = field(default_factory=dict)
    """Filled by `tune`, which is how a search finds out what there is to search."""
    notes: list[str] = field(default_factory=list)
    """Sentences for the user, such as that a loss was dropped."""

    def tune(self, name: str, usual: float, factor: float) -> float:
        """A setting that a search may multiply or divide by up to `factor`."""
        self.settings[name] = usual * factor ** self.position.get(name, 0.0)
        return self.settings[name]
