"""A bundle's card: what the model is, what it learned from, and how to build it again."""

from collections import Counter
from collections.abc import Sequence

from keelwatch.training.calibrate import Assurance
from keelwatch.training.takes import Take
from keelwatch.training.train import Recipe, Trained


def write_card(
    name: str, recipe: Recipe, takes: Sequence[Take], trained: Trained, command: str, about: str
) -> str:
    spec, logs = trained.spec, Counter(take.label for take in takes)
    seconds = {label: sum(t.seconds for t in takes if t.label == label) for label in spec.labels}
    budget = recipe.pipeline.monitors[recipe.monitor].false_alarms_per_hour
    paragraphs = [
        f"# {_code(name)}",
        about.strip(),
        f"A Keelwatch bundle of architecture `{spec.arch}`. It reads windows of {spec.window} rows "
        f"at {spec.rate:g} Hz, one every {spec.hop} rows, of these channels: "
        f"{', '.join(map(_code, spec.channels))}.",
        "Trained on:",
        "\n".join(
            f"- {_code(label)}: {logs[label]} recordings, {seconds[label]:,.0f} s"
            for label in spec.labels
        ),
        trained.assurance and vouch(trained.assurance, budget),
        "Rebuild it with:",
        f"    {command}",
    ]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def vouch(assurance: Assurance, budget: float) -> str:
    minutes = f"{assurance.hours * 60:,.1f} minutes of held-out healthy data"
    if assurance.rate <= budget:
        return (
            f"The threshold for `unknown` keeps {minutes} within {budget:g} false alarms an hour."
        )
    return (
        f"The threshold for `unknown` rests on {minutes}, which can vouch for only "
        f"{assurance.rate:,.1f} false alarms an hour, so it has extra margin. Vouching for the "
        f"budget of {budget:g} an hour takes {3 / budget:.2g} hours."
    )


def _code(text: str) -> str:
    return f"`{' '.join(text.replace('`', "'").split())}`"
