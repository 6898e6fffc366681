"""A bundle's card: what the model is, what it learned from, and how to build it again."""

from collections import Counter
from collections.abc import Sequence

from keelwatch.messages import is_healthy
from keelwatch.training.search import best
from keelwatch.training.takes import Take
from keelwatch.training.train import Recipe, Trained
from keelwatch.training.wording import duration, recordings


def write_card(
    name: str, recipe: Recipe, takes: Sequence[Take], trained: Trained, command: str, about: str
) -> str:
    spec, logs = trained.spec, Counter(take.label for take in takes)
    seconds = {label: sum(t.seconds for t in takes if t.label == label) for label in spec.labels}
    paragraphs = [
        f"# {_code(name)}",
        about.strip(),
        f"A Keelwatch bundle of architecture `{spec.arch}`. It reads windows of {spec.window} rows "
        f"at {spec.rate:g} Hz, one every {spec.hop} rows, of these channels: "
        f"{', '.join(map(_code, spec.channels))}.",
        "Trained on:",
        "\n".join(
            f"- {_code(label)}: {recordings(logs[label])}, {duration(seconds[label])}"
            for label in spec.labels
        ),
        _severities(trained),
        searched(trained),
        vouch(recipe, trained),
        "Rebuild it with:",
        f"    {command}",
    ]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _severities(trained: Trained) -> str:
    scales = trained.spec.severities.items()
    ranges = [f"{_code(label)} from {scale.least:g} to {scale.worst:g}" for label, scale in scales]
    return f"It tells the severity of {', '.join(ranges)}." if ranges else ""


def searched(trained: Trained) -> str:
    """What the search chose, if there was one."""
    if not trained.trials:
        return ""
    usual, chosen, count = trained.trials[0], best(trained.trials), len(trained.trials)
    if chosen is usual:
        return f"Of {count} trials, none beat the usual settings on held-out data."
    settings = ", ".join(f"{name} {value:.3g}" for name, value in chosen.settings.items())
    return (
        f"The best of {count} trials lowered the loss on held-out data from {usual.loss:.3g} to "
        f"{chosen.loss:.3g}, with {settings}."
    )


def vouch(recipe: Recipe, trained: Trained) -> str:
    """What the held-out data says of false alarms, if the architecture holds any out."""
    if not trained.assurance:
        return ""
    hours, rate = trained.assurance
    budget = recipe.pipeline.monitors[recipe.monitor].false_alarms_per_hour
    kind = "held-out healthy" if is_healthy(trained.spec.labels[0]) else "held-out"
    basis = f"{duration(hours * 3600)} of {kind} data"
    if rate <= budget:
        return (
            f"The threshold for `unknown` keeps false alarms within the budget of {budget:g} an "
            f"hour on {basis}."
        )
    return (
        f"The threshold for `unknown` rests on {basis}, which can vouch for only {rate:,.1f} false "
        f"alarms an hour, so it has extra margin. Vouching for the budget of {budget:g} an hour "
        f"takes {duration(3 * 3600 / budget)}."
    )


def _code(text: str) -> str:
    return f"`{' '.join(text.replace('`', "'").split())}`"
