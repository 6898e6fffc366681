"""Failed sensors on HaiZhe, by 5-fold cross-validation over dives.

    python -m benchmarks.diagnosis.sensors [--seed N] [--all] [--channels]

By default only the dead, stuck and half-gain sensors and the missing values are run. `--all` adds
the rest of `keelwatch evaluate --stress`, and `--channels` lists every channel.
"""

import argparse
from collections import defaultdict

from benchmarks.diagnosis.common import header, row, shipped
from benchmarks.recordings import data
from keelwatch.training.evaluate import cross_validate
from keelwatch.training.stress import Stress
from keelwatch.training.takes import load_takes

MAIN = {"none", "dead", "stuck", "half gain", "30% missing", "50% missing"}


def worst(rows, field, pick):
    chosen = pick(rows, key=lambda each: getattr(each, field))
    return f"{getattr(chosen, field):.1%} ({'+'.join(chosen.channels)})"


def mean(rows, field):
    return f"{sum(getattr(each, field) for each in rows) / len(rows):.1%}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=10)
    parser.add_argument("--all", action="store_true")
    parser.add_argument("--channels", action="store_true")
    arguments = parser.parse_args()
    recipe = shipped("haizhe", seed=arguments.seed)
    stress = Stress(recipe.pipeline, recipe.monitor, arguments.seed)
    for scorer, takes in cross_validate(recipe, load_takes(data("haizhe"), recipe.pipeline), 5):
        cases = [c for c in stress.cases(scorer.spec) if arguments.all or c.failure in MAIN]
        stress.run(scorer, takes, cases)

    header("All channels", "Right", "Sensor alarm", "Healthy dives with a fault alarm")
    failures = defaultdict(list)
    for each in stress.rows():
        if each.channels:
            failures[each.failure, each.onset].append(each)
        else:
            row(
                each.failure,
                *(f"{x:.1%}" for x in (each.accuracy, each.blamed_other, each.false_fault)),
            )
    header(
        "One sensor",
        "Onset",
        "Right, worst",
        "Right, mean",
        "Named in 3 s, mean",
        "Other blamed, worst",
        "Healthy with a fault alarm, worst",
        "The same, mean",
    )
    for (failure, onset), rows in failures.items():
        row(
            failure,
            onset,
            worst(rows, "accuracy", min),
            mean(rows, "accuracy"),
            mean(rows, "named"),
            worst(rows, "blamed_other", max),
            worst(rows, "false_fault", max),
            mean(rows, "false_fault"),
        )
    if arguments.channels:
        header(
            "Failure",
            "Onset",
            "Channel",
            "Right",
            "Cannot assess",
            "Named",
            "Other blamed",
            "False fault",
        )
        for each in (each for rows in failures.values() for each in rows):
            shares = (
                each.accuracy,
                each.cannot_assess,
                each.named,
                each.blamed_other,
                each.false_fault,
            )
            row(each.failure, each.onset, "+".join(each.channels), *(f"{x:.1%}" for x in shares))


if __name__ == "__main__":
    main()
