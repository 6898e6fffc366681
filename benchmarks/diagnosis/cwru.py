"""CWRU bearings, with the pipeline that `init` writes and one load left out at a time.

    python -m benchmarks.diagnosis.cwru [six] [ten] [healthy] [speeds] [--loads 0 1 2 3]

One bearing serves each class at every load, so even an unseen load is an easy test. The healthy
files were resampled by a third party, so all files go through the same 5 kHz low-pass first.
"""

import argparse
import re

import numpy as np
from msgspec.structs import replace
from scipy import signal

from benchmarks.diagnosis.common import drafted, fitted, header, outcomes, percent, row, takes_of
from benchmarks.recordings import data
from keelwatch.messages import SECOND, UNKNOWN, is_healthy
from keelwatch.training.dataset import Recording
from keelwatch.training.outcomes import share, summarize

RATE = 12_000
FIRST_FILES = {
    97: "normal",
    105: "inner 0.007", 169: "inner 0.014", 209: "inner 0.021",
    118: "ball 0.007", 185: "ball 0.014", 222: "ball 0.021",
    130: "outer 0.007", 197: "outer 0.014", 234: "outer 0.021",
}  # fmt: skip
SIX = {"normal", "inner 0.007", "inner 0.021", "ball 0.021", "outer 0.007", "outer 0.021"}


def recordings():
    for folder in ("normal_12k_resampled", "fault_12k"):
        for path in sorted(data("cwru").glob(f"{folder}/*.mat")):
            number, load = int(re.match(r"\d+", path.name)[0]), int(path.stem[-1])
            yield Recording(path, FIRST_FILES[number - load], group=str(load))


def changed(take, change):
    values = change(np.concatenate([block.values for block in take.blocks]))
    times = np.round(np.arange(len(values)) * SECOND / RATE).astype(np.int64)
    return replace(take, blocks=(replace(take.blocks[0], times=times, values=values),))


def low_passed(values):
    return signal.sosfilt(signal.butter(12, 5000, fs=RATE, output="sos"), values, axis=0)


def noisy(takes, decibels):
    rng = np.random.default_rng(0)

    def add(values):
        return values + rng.normal(0, values.std(axis=0) * 10 ** (-decibels / 20), values.shape)

    return takes if decibels is None else [changed(take, add) for take in takes]


def at_speed(takes, percentage):
    return [changed(t, lambda v: signal.resample_poly(v, 100, percentage, axis=0)) for t in takes]


def apart(takes, load):
    return [t for t in takes if t.group != load], [t for t in takes if t.group == load]


def in_noise(recipe, takes, loads):
    results = {None: [], 2: [], -4: []}
    for load in loads:
        training, test = apart(takes, load)
        scorer = fitted(recipe, training)
        for decibels, found in results.items():
            found.append(summarize(outcomes(recipe, scorer, noisy(test, decibels))))
    header(
        f"{len({t.label for t in takes})} classes",
        "All verdicts",
        "Right alarm alone",
        "Files with a sensor alarm",
    )
    for decibels, found in results.items():
        row(
            "clean" if decibels is None else f"{decibels} dB",
            percent([each.verdict_accuracy for each in found]),
            percent([each.alarm_accuracy for each in found]),
            f"{sum(e.with_sensor_alarm for e in found)} of {sum(e.recordings for e in found)}",
        )


def healthy_alone(recipe, takes, loads):
    header("Healthy load left out", "Faulty files raising `unknown`", "Alarms in that healthy file")
    for load in loads:
        training, test = apart([take for take in takes if is_healthy(take.label)], load)
        scorer = fitted(recipe, training)
        faulty = outcomes(recipe, scorer, (take for take in takes if not is_healthy(take.label)))
        raised = share(any(alarm.kind == UNKNOWN for alarm in each.alarms) for each in faulty)
        row(
            load,
            percent([raised]),
            [alarm.id for alarm in outcomes(recipe, scorer, test)[0].alarms],
        )


def between_speeds(recipe, takes, loads):
    """Train at 80% and 120% of the recorded speed, and test between them on another load."""
    training, test = apart(takes, loads[0])
    scorer = fitted(recipe, at_speed(training, 80) + at_speed(training, 120))
    header("Speed", "All verdicts")
    for percentage in (90, 100, 110):
        found = summarize(outcomes(recipe, scorer, at_speed(test, percentage)))
        row(f"{percentage}%", percent([found.verdict_accuracy]))


def main():
    parts = {"six": in_noise, "ten": in_noise, "healthy": healthy_alone, "speeds": between_speeds}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=list(parts))
    parser.add_argument("--loads", nargs="+", default=list("0123"))
    arguments = parser.parse_args()
    recipe = drafted(list(recordings()), RATE)
    takes = [changed(take, low_passed) for take in takes_of(recordings(), recipe)]
    for part in arguments.parts or parts:
        chosen = [take for take in takes if part in ("ten", "healthy") or take.label in SIX]
        parts[part](recipe, chosen, arguments.loads)


if __name__ == "__main__":
    main()
