"""The public recordings, as takes."""

from functools import cache

from benchmarks.diagnosis import cwru as bearings
from benchmarks.diagnosis.common import data, drafted, takes_of
from keelwatch.training.dataset import Recording
from keelwatch.training.takes import Take

DRIVE_END, FAN_END = "DE_time", "FE_time"
LOADS = ("0", "1", "2", "3")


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
