"""The simulated AUV: false alarms in ten hours, faults never taught, and a fault after an hour.

    python -m benchmarks.diagnosis.simulated [healthy] [taught] [--hours 10] [--seed N]

`healthy` trains on three hours of healthy dives alone, and `taught` on what `keelwatch simulate`
writes. Every test dive has a seed that training did not use.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

from benchmarks.diagnosis.common import fitted, header, percent, row, shipped
from keelwatch.engine.replay import replay
from keelwatch.messages import SECOND, UNKNOWN, Alarm
from keelwatch.simulation.dataset import LABELS, write_dataset
from keelwatch.simulation.dive import simulate
from keelwatch.simulation.faults import FAULT_KINDS, Fault
from keelwatch.training.outcomes import share
from keelwatch.training.takes import Take, load_takes

LASTS = 120  # Seconds of each fault.
LEAD = 10  # Seconds watched before an early one.
DIVES = 6


def healthy_takes(recipe):
    names = (f"simulated {seed}" for seed in range(6))
    return [Take(n, "normal", n, tuple(simulate(1800, seed))) for seed, n in enumerate(names)]


def taught_takes(recipe):
    with tempfile.TemporaryDirectory() as folder:
        write_dataset(Path(folder, "dives"), LABELS, dives=10, seconds=300, seed=0)
        return load_takes(Path(folder, "dives"), recipe.pipeline)


TRAINING = {"healthy": healthy_takes, "taught": taught_takes}


def alarms(recipe, scorer, blocks):
    events = replay(recipe.pipeline, {recipe.monitor: scorer}, blocks)
    return [event for event in events if isinstance(event, Alarm)]


def delays(recipe, scorer, kind, dive, start):
    """Seconds to raise the right alarm and to clear it, or None."""
    right = kind if kind in scorer.spec.labels else UNKNOWN
    own = [a for a in alarms(recipe, scorer, dive.blocks) if a.label == right and a.elapsed > start]
    if not own:
        return None
    cleared = own[-1].elapsed - start - LASTS if own[-1].change == "cleared" else float("inf")
    return own[0].elapsed - start, cleared, len(own) // 2


def fault_rows(recipe, scorer, kind, late, seed):
    """A fault shows only while its thruster works, so both rows watch the very same faults."""
    runs = {LEAD: [], late: []}
    for own in range(seed, seed + DIVES):
        blocks = simulate(late + LASTS + 60, own, [Fault(kind, late, late + LASTS)])
        dive = Take("simulated", kind, "", tuple(blocks))
        for start, found in runs.items():
            watched = dive.between(dive.start + (late - start) * SECOND, dive.end)
            found.append(delays(recipe, scorer, kind, watched, start))
    for start, found in runs.items():
        columns = list(zip(*filter(None, found), strict=True)) or [[float("nan")]] * 3
        medians = (f"{statistics.median(column):.1f}" for column in columns[:2])
        row(kind, f"{start:g} s", percent([share(map(bool, found))]), *medians, max(columns[2]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=list(TRAINING))
    parser.add_argument("--hours", type=float, default=10)
    parser.add_argument("--late", type=float, default=3600, help="when the late fault begins")
    parser.add_argument("--seed", type=int, default=9000)
    arguments = parser.parse_args()
    recipe = shipped("simulated-auv")
    for part in arguments.parts or TRAINING:
        scorer = fitted(recipe, TRAINING[part](recipe))
        calm = alarms(recipe, scorer, simulate(arguments.hours * 3600, arguments.seed))
        false = [f"{a.id} at {a.elapsed:.0f} s" for a in calm if a.change == "raised"]
        print(
            f"\n{part}: {len(false)} false alarms in {arguments.hours:g} hours",
            *false[:10],
            sep="\n  ",
        )
        header(
            "Fault",
            "Watched before",
            "Raised",
            "Median s to raise",
            "Median s to clear",
            "Most episodes",
        )
        for kind in FAULT_KINDS:
            fault_rows(recipe, scorer, kind, arguments.late, arguments.seed + 1)


if __name__ == "__main__":
    main()
