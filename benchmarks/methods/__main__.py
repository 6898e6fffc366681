"""Runs the trials that have no result yet, then writes docs/methods.md.

    python -m benchmarks.methods [ARCH ...] [--again]

Results are kept in results/, so an interrupted run goes on where it stopped, and `--again` is what
measures afresh. Given some architectures, it runs only theirs.
"""

import argparse
import sys
from importlib import import_module
from pathlib import Path
from string import Template

from benchmarks.methods.costs import HEADING, cost_cells
from benchmarks.methods.harness import NotRun, Report, forget, may_run, table

METHODS = {
    "ae-drsn": "AE-DRSN",
    "se-sdctnet": "SE-SDCTNet",
    "as-lslf": "AS-LSLF",
    "hgan-gcn": "HGAN-GCN",
    "haamtcn": "HAAMTCN",
}
"""Each has a file here, named after it, with a function `report`."""
HERE = Path(__file__).resolve().parent
PAGE = HERE.parents[1] / "docs" / "methods.md"


def stem(arch: str) -> str:
    return arch.replace("-", "_")


def measure(arch: str) -> tuple[Report, list[list[str]]]:
    """A method's report, and its rows of the table of costs."""
    report = import_module(f"{__package__}.{stem(arch)}").report()
    window = f"{report.problem.channels} x {report.problem.rows:,}"
    return report, [
        [f"`{arch}`", window, *cost_cells(arch, report.problem)],
        ["`default`", window, *cost_cells("default", report.problem._replace(options=None))],
    ]


def page(results: dict[str, tuple[Report, list[list[str]]]]) -> str:
    headlines = [
        (
            f"[{METHODS[arch]}](#{arch})",
            line.measure,
            line.published,
            line.paper_protocol + (" (leaks)" if line.leaks else ""),
            line.leak_free,
            line.default,
        )
        for arch, (report, _) in results.items()
        for line in report.headlines
    ]
    columns = ("Method", "Measure", "Published", "Paper's protocol", "Without leakage", "Default")
    costs = [row for _, rows in results.values() for row in rows]
    texts = {arch: report.text.strip() for arch, (report, _) in results.items()}
    return Template((HERE / "page.md").read_text()).substitute(
        headlines=table(columns, headlines),
        costs=table(("Network", "Window", *HEADING), costs),
        sections="\n\n".join(
            f"## {title}\n\n{texts.get(arch, 'Not measured yet.')}"
            for arch, title in METHODS.items()
        ),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archs", nargs="*", choices=list(METHODS))
    parser.add_argument("--again", action="store_true", help="forget their results first")
    arguments = parser.parse_args()
    chosen, results = arguments.archs or list(METHODS), {}
    for arch in chosen if arguments.again else ():
        forget(stem(arch))
        forget("costs", f"cost({arch},")
    # The others come last, as they may have been finished meanwhile by another process.
    for arch in dict.fromkeys([*chosen, *METHODS]):
        may_run.set(arch in chosen)
        try:
            results[arch] = measure(arch)
        except NotRun as missing:
            print(f"{arch} is left out: {missing} has not been run", file=sys.stderr)
    PAGE.write_text(page({arch: results[arch] for arch in METHODS if arch in results}))


if __name__ == "__main__":
    main()
