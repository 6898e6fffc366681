"""Small models for the inference tests."""

from keelwatch.config.inference import InferenceSettings
from keelwatch.config.model import ModelInput, ModelSpec
from keelwatch.config.pipeline import Channel, Monitor, Pipeline
from keelwatch.inference.backends import shape_of
from keelwatch.networks.registry import build


def small_spec(arch="ae-drsn", channels=3, rows=32, options=None):
    return ModelSpec(
        arch=arch,
        rate=10.0,
        window=rows,
        hop=4,
        inputs=tuple(ModelInput(name=f"c{index}") for index in range(channels)),
        labels=("normal", "slow", "fast"),
        options=options or {},
    )


def small_model(channels=3, rows=32):
    spec = small_spec(channels=channels, rows=rows, options={"width": 8, "kernels": (3,)})
    return spec, build(spec.arch, shape_of(spec), spec.options).eval()


def pipeline_of(device="cpu", **models):
    return Pipeline(
        channels={f"c{index}": Channel() for index in range(3)},
        monitors={name: Monitor(model=path and str(path)) for name, path in models.items()},
        rate=10.0,
        inference=InferenceSettings(device=device),
    )
