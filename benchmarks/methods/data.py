"""The public recordings as takes, and windows of the simulated power supply."""

from functools import cache

from benchmarks.diagnosis import cwru as bearings
from benchmarks.diagnosis.common import drafted, takes_of
from benchmarks.methods.windows import Windows, cut
from benchmarks.recordings import data
from keelwatch.simulation import power_supply
from keelwatch.training.dataset import Recording
from keelwatch.training.takes import Take

DRIVE_END, FAN_END = "DE_time", "FE_time"
UNSEEN_LOADS = ("0", "1", "3")
"""One for each seed. Settings were chosen on the 2 hp load."""


@cache
def cwru() -> list[Take]:
    """Ten classes such as `inner 0.007`, grouped by load, and all low-passed alike."""
    recordings = list(bearings.recordings())
    takes = takes_of(recordings, drafted(recordings, bearings.RATE))
    return [bearings.changed(take, bearings.low_passed) for take in takes]


@cache
def inverter() -> list[Take]:
    """One take for each of nine classes."""
    recordings = [
        Recording(path, "normal" if path.stem == "NORMAL_OP" else path.stem)
        for path in sorted(data("inverter").glob("*.csv"))
    ]
    return takes_of(recordings, drafted(recordings))


def boards(seeds: range, rows: int, lengths: int, overlap: int = 1) -> Windows:
    """A board of each class for each seed, recorded for so many `lengths` of a window."""
    takes = [
        Take(label, label, f"{label} {seed}", (power_supply.simulate(label, lengths * rows, seed),))
        for label in power_supply.LABELS
        for seed in seeds
    ]
    return cut(takes, power_supply.CHANNELS, rows, hop=rows // overlap)
