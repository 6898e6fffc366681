"""The report of `replay`: one log, or many side by side."""

import math
import re
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from keelwatch.reports.output import Output, readable
from keelwatch.reports.part import Part
from keelwatch.reports.wear import FEWEST_LOGS, trends


def write_report(output: Output, pipeline: str, parts: Iterable[Part]) -> None:
    """`parts` come in the order in which their logs were named."""
    runs = _in_order(list(parts))
    subject = Path(runs[0].name).name if len(runs) == 1 else f"{len(runs)} logs"
    data = {
        "pipeline": readable(pipeline),
        "trends": trends([dict(run.measures) for run in runs])
        if len(runs) >= FEWEST_LOGS
        else None,
        "runs": [replace(run, measures=[]) for run in runs],
    }
    output.write(f"{subject} · Keelwatch report", data)


def _in_order(runs: list[Part]) -> list[Part]:
    """By date, or else as given, though a shell's `*` puts dive 10 before dive 2."""
    if all(run.began or run.error for run in runs):
        return sorted(runs, key=lambda run: run.began.timestamp() if run.began else math.inf)
    names = [run.name for run in runs]
    if names not in (sorted(names), sorted(names, key=_collated)):
        return runs
    return sorted(runs, key=lambda run: re.sub(r"\d+", lambda it: it[0].zfill(20), run.name))


def _collated(name: str) -> str:
    """Roughly as most locales sort."""
    return re.sub(r"[\W_]", "", name).casefold()
