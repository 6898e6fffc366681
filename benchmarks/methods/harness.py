"""Trials that are remembered, and the pieces from which a method builds its part of the page."""

import inspect
import json
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from functools import wraps
from pathlib import Path
from typing import NamedTuple

RESULTS = Path(__file__).with_name("results")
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
    """Keeps each result under results/, by the arguments, so that none is paid for twice.

    Arguments are numbers and words. The result is what JSON makes of it, the first time too.
    """
    path = RESULTS / f"{Path(inspect.getfile(run)).stem}.json"

    @wraps(run)
    def remembered(*args: P.args, **kwargs: P.kwargs) -> R:
        bound = inspect.signature(run).bind(*args, **kwargs)
        bound.apply_defaults()
        keywords = (f"{key}={value}" for key, value in bound.kwargs.items())
        name = f"{run.__name__}({', '.join([*map(str, bound.args), *keywords])})"
        if name not in _load(path):
            if not may_run.get():
                raise NotRun(name)
            start, result = time.process_time(), run(*args, **kwargs)
            seconds = round(time.process_time() - start, 1)
            print(f"{path.stem}: {name} took {seconds} s: {result}", file=sys.stderr)
            _save(path, _load(path) | {name: {"result": result, "cpu_seconds": seconds}})
        return _load(path)[name]["result"]

    return remembered


def forget(stem: str, prefix: str = "") -> None:
    """Drops the results of one file's trials, or of those whose names begin so."""
    path = RESULTS / f"{stem}.json"
    _save(path, {name: each for name, each in _load(path).items() if not name.startswith(prefix)})


def _load(path: Path) -> dict:
    return json.loads(path.read_text()) if path.exists() else {}


def _save(path: Path, trials: dict) -> None:
    """A line for each trial, so that a diff shows which ones changed."""
    lines = (f"{json.dumps(name)}: {json.dumps(trials[name])}" for name in sorted(trials))
    draft = path.with_suffix(".draft")
    draft.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    draft.replace(path)


def spread(shares: Iterable[float]) -> str:
    """Shares from 0 to 1 as a percentage: the mean, and the deviation if there are several."""
    percents = [100 * share for share in shares]
    deviation = f" ± {statistics.stdev(percents):.1f}" if len(percents) > 1 else ""
    return f"{statistics.fmean(percents):.1f}{deviation}"


def spreads(runs: Iterable[Sequence[float]]) -> list[str]:
    """One for each figure that every run gives."""
    return [spread(each) for each in zip(*runs, strict=True)]


def table(heading: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    lines = [f"| {' | '.join(map(str, cells))} |" for cells in (heading, *rows)]
    return "\n".join([lines[0], "|" + "---|" * len(heading), *lines[1:]])
