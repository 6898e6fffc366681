"""Trials that are remembered, and the pieces from which a method builds its part of the page."""

import inspect
import json
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from functools import wraps
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
CACHE = ROOT / "build" / "methods"
SEEDS = (0, 1, 2)

may_run = ContextVar("may_run", default=True)


class NotRun(Exception):
    """A trial has no result yet, and this call may not run it."""


class Headline(NamedTuple):
    """One row of the first table. Each cell is text, such as `spread` gives."""

    measure: str
    """What was measured, and on which data."""
    published: str
    paper_protocol: str
    leak_free: str
    default: str
    """The default model, under the protocol without leakage."""
    leaks: bool = True
    """Whether the paper's protocol leaks."""


class Problem(NamedTuple):
    """The shape at which a method's size and latency are measured, beside the default model's."""

    channels: int
    rows: int
    classes: int
    options: dict | None = None
    """The trained network's, if they are not the architecture's defaults."""


class Report(NamedTuple):
    """What each method's file gives, from a function called `report`."""

    headlines: Sequence[Headline]
    problem: Problem
    text: str
    """Its section in Markdown, without the heading."""


def trial[**P, R](run: Callable[P, R]) -> Callable[P, R]:
    """Keeps each result under build/methods/, by the arguments, so that a run can be resumed.

    Arguments are numbers and words. The result is what JSON makes of it, the first time too.
    """

    @wraps(run)
    def remembered(*args: P.args, **kwargs: P.kwargs) -> R:
        bound = inspect.signature(run).bind(*args, **kwargs)
        bound.apply_defaults()
        name = re.sub(r"[^\w.+-]+", "_", " ".join(map(str, (run.__name__, *bound.args))))
        name += "".join(f"_{key}={value}" for key, value in bound.kwargs.items())
        path = CACHE / Path(inspect.getfile(run)).stem / f"{name}.json"
        if not path.exists():
            if not may_run.get():
                raise NotRun(name)
            start, result = time.process_time(), run(*args, **kwargs)
            seconds = round(time.process_time() - start, 1)
            print(f"{path.parent.name}: {name} took {seconds} s: {result}", file=sys.stderr)
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = path.with_suffix(".draft")
            draft.write_text(json.dumps({"result": result, "cpu_seconds": seconds}))
            draft.replace(path)
        return json.loads(path.read_text())["result"]

    return remembered


def spread(shares: Iterable[float]) -> str:
    """Shares from 0 to 1 as a percentage: the mean, and the deviation if there are several."""
    percents = [100 * share for share in shares]
    deviation = f" ± {statistics.stdev(percents):.1f}" if len(percents) > 1 else ""
    return f"{statistics.fmean(percents):.1f}{deviation}"


def table(heading: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    lines = [f"| {' | '.join(map(str, cells))} |" for cells in (heading, *rows)]
    return "\n".join([lines[0], "|" + "---|" * len(heading), *lines[1:]])
