"""SKAB by its own protocol, and false alarms on its healthy run.

    python -m benchmarks.diagnosis.skab [protocol] [healthy] [--folders valve1]

The protocol fits on each run's first 400 rows and pools point-wise counts over the rest. Here
`init` and `train` see only those rows, and each later row takes the newest verdict at its time.
"""

import argparse

import numpy as np
from pyarrow import csv

from benchmarks.diagnosis.common import drafted, fitted, header, outcomes, row, takes_of
from benchmarks.recordings import data
from keelwatch.engine.replay import replay
from keelwatch.messages import UNKNOWN, Verdict
from keelwatch.training.dataset import Recording

FITTED_ROWS = 400


def counts(path):
    """True negatives, false positives, false negatives and true positives."""
    table = csv.read_csv(path, parse_options=csv.ParseOptions(delimiter=";"))
    stamps = table["datetime"].to_numpy()
    seconds = (stamps - stamps[0]) / np.timedelta64(1, "s")
    start = Recording(path, "normal", end=seconds[FITTED_ROWS])
    recipe = drafted([start])
    scorer = fitted(recipe, takes_of([start], recipe))
    events = replay(
        recipe.pipeline, {recipe.monitor: scorer}, Recording(path, "").blocks(recipe.pipeline)
    )
    verdicts = [event for event in events if isinstance(event, Verdict)]
    newest = np.searchsorted([v.elapsed for v in verdicts], seconds[FITTED_ROWS:], "right") - 1
    said = np.array([verdict.label == UNKNOWN for verdict in verdicts])[newest]
    return np.bincount(2 * (table["anomaly"].to_numpy()[FITTED_ROWS:] > 0) + said, minlength=4)


def protocol(folders):
    totals = {
        name: sum(map(counts, sorted(data("skab").glob(f"{name}/*.csv")))) for name in folders
    }
    if len(totals) > 2:
        totals["valve2 and other"] = totals["valve2"] + totals["other"]
        totals["all"] = totals["valve1"] + totals["valve2 and other"]
    header("Runs", "F1", "False alarms", "Missed")
    for name, (calm, false, missed, found) in totals.items():
        f1 = found / (found + (false + missed) / 2)
        row(name, f"{f1:.3f}", f"{false / (false + calm):.1%}", f"{missed / (missed + found):.1%}")


def healthy():
    path = data("skab/anomaly-free/anomaly-free.csv")
    header("Trained on the first", "Hours held out", "Alarms")
    for seconds in (3600, 5400, 7200):
        start = Recording(path, "normal", end=seconds)
        recipe = drafted([start])
        rest = takes_of([Recording(path, "normal", start=seconds + 60)], recipe)
        [outcome] = outcomes(recipe, fitted(recipe, takes_of([start], recipe)), rest)
        raised = [f"{each.id} ({each.label}) at {each.elapsed:.0f} s" for each in outcome.alarms]
        row(f"{seconds / 3600:g} h", f"{outcome.seconds / 3600:.2f}", ", ".join(raised) or "none")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=["protocol", "healthy"])
    parser.add_argument("--folders", nargs="+", default=["valve1", "valve2", "other"])
    arguments = parser.parse_args()
    if "protocol" in (arguments.parts or ["protocol"]):
        protocol(arguments.folders)
    if "healthy" in (arguments.parts or ["healthy"]):
        healthy()


if __name__ == "__main__":
    main()
