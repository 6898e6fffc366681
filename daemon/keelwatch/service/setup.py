"""Everything that a pipeline names, loaded and checked. A reload swaps one of these for another."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from keelwatch.config.load import load_pipeline
from keelwatch.config.model import ModelSpec
from keelwatch.config.pipeline import Pipeline
from keelwatch.engine.engine import Engine
from keelwatch.inference.backends import Scorer, open_scorers
from keelwatch.inference.bundle import Bundle
from keelwatch.messages import Block
from keelwatch.service.sockets import Access


@dataclass(frozen=True)
class Setup:
    name: str
    pipeline: Pipeline
    scorers: dict[str, Scorer]
    bundles: dict[str, Bundle]
    access: Access

    @classmethod
    def load(cls, name: str, model: str | None = None, monitor: str | None = None) -> Self:
        pipeline = load_pipeline(name, model=model, monitor=monitor)
        paths = {key: each.model for key, each in pipeline.monitors.items() if each.model}
        bundles = {path: Bundle.load(path) for path in set(paths.values())}
        setup = cls(
            name,
            pipeline,
            open_scorers(pipeline),
            {key: bundles[path] for key, path in paths.items()},
            Access(pipeline.service, Path(name).parent),
        )
        Engine(pipeline, setup.models)  # It refuses a model that does not fit the pipeline.
        return setup

    @property
    def models(self) -> dict[str, ModelSpec]:
        return {name: scorer.spec for name, scorer in self.scorers.items()}

    @property
    def digests(self) -> dict[str, str]:
        return {name: bundle.digest for name, bundle in self.bundles.items()}

    @property
    def devices(self) -> dict[str, str]:
        return {name: scorer.device for name, scorer in self.scorers.items()}

    def doubts(self, block: Block) -> Iterator[str]:
        """Likely mistakes in an adapter, judging by its first block."""
        channels = self.pipeline.channels
        named = [monitor.sources for monitor in self.pipeline.monitors.values()]
        if not any(sources is None or block.source in sources for sources in named):
            yield "no monitor lists it under `sources`"
        if strangers := [name for name in block.channels if name not in channels]:
            yield f"the pipeline has no channel {', '.join(strangers[:10])}"
        for name, unit in zip(block.channels, block.units, strict=False):
            if name in channels and unit and channels[name].unit not in ("", unit):
                yield f"{name} comes in {unit}, and the pipeline expects {channels[name].unit}"

    def __str__(self) -> str:
        devices = ", ".join(dict.fromkeys(self.devices.values()))
        inference = f"inference on {devices}" if devices else "no model"
        return f"pipeline {self.name}, monitoring {', '.join(self.pipeline.monitors)}; {inference}"
