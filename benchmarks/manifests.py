"""Labels the public recordings for the shipped `bearing`, `pump` and `inverter` bundles.

    python -m benchmarks.manifests FOLDER

It writes NAME.csv for each. The manifests point at the recordings, which are not changed.
"""

import argparse
import csv
from pathlib import Path

import numpy as np
import pyarrow.csv

from benchmarks.diagnosis import cwru
from benchmarks.recordings import data

BEARING_PARTS = {"inner": "inner_race", "outer": "outer_race"}
INVERTER_LABELS = {
    "NORMAL_OP": "normal",
    "HB1_LOW_SIDE_SC": "bridge1_low_short",
    "HB2_HIGH_SIDE_SC": "bridge2_high_short",
    "HB3_HIGH_SIDE_SC": "bridge3_high_short",
    "HB2_HIGH_SIDE_OC": "bridge2_high_open",
    "HB3_LOW_SIDE_OC": "bridge3_low_open",
    "HB1_OVER_TEMP": "bridge1_hot",
    "HB3_OVER_TEMP": "bridge3_hot",
    "HB1&2_OVER_TEMP": "bridges1and2_hot",
}


def bearing():
    """The severity is the fault's diameter in inches, and the group is the load."""
    for each in cwru.recordings():
        part, _, size = each.label.partition(" ")
        label = BEARING_PARTS.get(part, part)
        yield {"file": each.path, "label": label, "severity": size, "group": f"{each.group} hp"}


def pump():
    """The valve runs, which share an operating point. Each is healthy until SKAB marks its anomaly,
    and the recovery after that is left out."""
    options = pyarrow.csv.ParseOptions(delimiter=";")
    for path in sorted(data("skab").glob("valve?/*.csv")):
        table = pyarrow.csv.read_csv(path, parse_options=options)
        stamps = table["datetime"].to_numpy()
        seconds = (stamps - stamps[0]) / np.timedelta64(1, "s")
        start, end = seconds[table["anomaly"].to_numpy() > 0][[0, -1]]
        yield {"file": path, "label": "normal", "end": start}
        yield {"file": path, "label": "throttled", "start": start, "end": end}


def inverter():
    for stem, label in INVERTER_LABELS.items():
        yield {"file": data("inverter") / f"{stem}.csv", "label": label}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for rows in (bearing, pump, inverter):
        with (folder / f"{rows.__name__}.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, ("file", "label", "start", "end", "severity", "group"))
            writer.writeheader()
            writer.writerows(row | {"file": row["file"].resolve()} for row in rows())


if __name__ == "__main__":
    main()
