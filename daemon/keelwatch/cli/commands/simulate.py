"""`keelwatch simulate`."""

from pathlib import Path
from typing import Annotated

from typer import Option, echo


def simulate(
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="A new folder.")],
    labels: Annotated[
        list[str] | None,
        Option(
            "--label",
            metavar="LABEL",
            help="Write only this label, and repeat for more: normal, damaged_propeller, "
            "weak_thruster, fouled_thruster or added_weight.",
        ),
    ] = None,
    dives: Annotated[int, Option(min=1, max=999, help="Dives for each label.")] = 10,
    minutes: Annotated[
        float,
        Option(min=0.1, max=600, help="The length of a healthy dive. A faulty one is a fifth."),
    ] = 5.0,
    seed: Annotated[int, Option(min=0, help="The same seed writes the same dives.")] = 0,
) -> None:
    """Write labelled CSV logs of a simulated AUV, for the pipeline `simulated-auv`."""
    from keelwatch.simulation.dataset import LABELS, write_dataset

    chosen = list(dict.fromkeys(labels or LABELS))
    write_dataset(output, chosen, dives, minutes * 60, seed)
    echo(f"Wrote {dives * len(chosen)} simulated dives to {output}: {', '.join(chosen)}")
