"""HaiZhe, by 5-fold cross-validation over dives.

python -m benchmarks.diagnosis.haizhe [default] [init] [no-pwm] [unseen] [ae-drsn] [--seeds 0 1]
"""

import argparse
import dataclasses

from msgspec.structs import replace

from benchmarks.diagnosis.common import drafted, fitted, header, outcomes, percent, row, shipped
from benchmarks.recordings import data
from keelwatch.messages import CANNOT_ASSESS, is_healthy
from keelwatch.training.dataset import list_recordings
from keelwatch.training.evaluate import cross_validate, judge
from keelwatch.training.outcomes import share
from keelwatch.training.takes import labels_of, load_takes


def without_pwm(recipe):
    pipeline = recipe.pipeline
    kept = tuple(name for name in pipeline.channels if not name.startswith("pwm"))
    monitors = {recipe.monitor: replace(pipeline.monitors[recipe.monitor], channels=kept)}
    return dataclasses.replace(recipe, pipeline=replace(pipeline, monitors=monitors))


SEEDS = (10, 11, 12)
"""The design was tuned on 0 to 2."""
RECIPES = {
    "default": lambda: shipped("haizhe"),
    "init": lambda: drafted(list_recordings(data("haizhe"))),
    "no-pwm": lambda: without_pwm(shipped("haizhe")),
    "ae-drsn": lambda: shipped("haizhe", arch="ae-drsn"),
}


def cross_validated(name, recipe, seeds):
    takes = load_takes(data("haizhe"), recipe.pipeline)
    runs = (cross_validate(dataclasses.replace(recipe, seed=seed), takes, 5) for seed in seeds)
    results = [judge(recipe.pipeline, recipe.monitor, trials).summary for trials in runs]
    row(
        name,
        percent([each.accuracy for each in results]),
        percent([each.alarm_accuracy for each in results]),
        percent([each.calibration_error for each in results]),
        percent([each.with_sensor_alarm / each.recordings for each in results]),
        percent([each.false_alarms / (each.recordings - each.events) for each in results]),
    )


def unseen(seed):
    """Leave one fault out of training, and see what its dives are called."""
    recipe = shipped("haizhe", seed=seed)
    takes = load_takes(data("haizhe"), recipe.pipeline)
    header("Left out", "Called `unknown` or a fault", "Called `unknown`")
    noticed = []
    for label in labels_of(takes)[1:]:
        scorer = fitted(recipe, [take for take in takes if take.label != label])
        said = [o.last for o in outcomes(recipe, scorer, (t for t in takes if t.label == label))]
        noticed.append(share(not is_healthy(it) and it != CANNOT_ASSESS for it in said))
        row(label, percent(noticed[-1:]), percent([share(it == "unknown" for it in said)]))
    row("Mean", f"{sum(noticed) / len(noticed):.1%}", "")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=[*RECIPES, "unseen"])
    parser.add_argument("--seeds", nargs="+", type=int, default=SEEDS)
    arguments = parser.parse_args()
    parts = arguments.parts or [*RECIPES, "unseen"]
    header(
        "Model",
        "Last verdict",
        "Right alarm alone",
        "Calibration error",
        "Sensor alarm",
        "Healthy dives alarmed",
    )
    for name in (part for part in parts if part in RECIPES):
        cross_validated(name, RECIPES[name](), arguments.seeds)
    if "unseen" in parts:
        unseen(arguments.seeds[0])


if __name__ == "__main__":
    main()
