"""Passing from one pipeline to another, at a reload or across a restart."""

from collections.abc import Mapping

from msgspec.structs import replace

from keelwatch.config.model import ModelSpec
from keelwatch.config.pipeline import Pipeline
from keelwatch.engine import state as snapshots
from keelwatch.engine.engine import Engine
from keelwatch.messages import UNKNOWN, Finding
from keelwatch.stages.plan import Plan


def reloaded(old: Engine, pipeline: Pipeline, models: Mapping[str, ModelSpec]) -> Engine:
    """Unchanged monitors keep their windows and delays. The others keep only their alarms.

    No window may be waiting for its scores. The old engine is left as it was.
    """
    state = snapshots.decode(old.snapshot())
    fresh = Engine(pipeline, models, state.alarms)
    state.monitors = {
        name: state.monitors[name] if _terms(old, name) == _terms(fresh, name) else memory
        for name, memory in fresh.state.monitors.items()
    }
    state.silence.started = None  # A new monitor has the same grace as at the start.
    return Engine(pipeline, models, state=state)


def orphans(engine: Engine) -> list[Finding]:
    """Findings that end the alarms which nothing else could ever clear."""
    return [
        replace(finding, active=False, message=reason)
        for finding in engine.lifecycle.active()
        if (reason := _why_orphaned(finding, engine))
    ]


def alarm_ids(plan: Plan) -> list[str]:
    """All that a monitor can raise, apart from those of its sources."""
    scope = "/".join(("sensor", *(plan.settings.sources or ())))
    ids = [f"{scope}/{channel}" for channel in plan.channels]
    ids += [f"{plan.name}/{rule}" for rule in plan.settings.rules]
    if plan.spec:
        ids += [f"{plan.name}/{label}" for label in (*plan.spec.labels, UNKNOWN)]
        ids.append(f"system/inference/{plan.name}")
    return ids


def _terms(engine: Engine, name: str) -> object:
    """All that a monitor's memory depends on."""
    if name not in engine.monitors:
        return None
    plan = engine.monitors[name].plan
    settings = replace(plan.settings, model=None)
    return settings, plan.spec, plan.channels, plan.declared, engine.pipeline.rate


def _why_orphaned(finding: Finding, engine: Engine) -> str:
    source = finding.id.removeprefix("source/")
    owner = source.removeprefix("unheard/") if finding.label == "no_data" else finding.monitor
    if owner is not None and owner not in engine.monitors:
        return f"The pipeline no longer has the monitor {owner}."
    if source != finding.id:
        retired = finding.label == "silent" and _is_retired(source, engine)
        return f"Other sources have taken the place of {source}." if retired else ""
    if owner is not None and finding.id not in alarm_ids(engine.monitors[owner].plan):
        return "The pipeline no longer has this alarm."
    return ""


def _is_retired(source: str, engine: Engine) -> bool:
    """A source from before the restart, which no monitor names and no channel needs."""
    for monitor in engine.monitors.values():
        named = monitor.plan.settings.sources
        if named is None:
            owners = set(monitor.memory.conditioner.intake.owners(monitor.plan))
            if source in monitor.sources or None in owners or owners & engine.state.silence.silent:
                return False
        elif source in named:
            return False
    return True
