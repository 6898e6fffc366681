"""Opening a pipeline's bundles on the device that it asks for."""

from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from keelwatch.config.inference import Device
from keelwatch.config.model import ModelSpec
from keelwatch.config.pipeline import Pipeline
from keelwatch.errors import KeelwatchError
from keelwatch.inference.bundle import GRAPH, WEIGHTS, Bundle
from keelwatch.inference.device import wants_gpu
from keelwatch.inference.scorer import Array, ModelScorer, Runner, first_line

if TYPE_CHECKING:
    from collections.abc import Callable

    from torch import nn

    from keelwatch.networks.base import Shape


class Scorer(Protocol):
    @property
    def spec(self) -> ModelSpec: ...

    @property
    def device(self) -> str:
        """Where it runs now: `cpu`, or `cuda` with the GPU's name."""

    @property
    def fallback(self) -> str:
        """Why it runs on the CPU instead of the GPU, or else empty. Any call can set this."""

    def __call__(self, values: Array, trusted: Array) -> Array:
        """From `[B, C, T]` and `[B, C]` to `[B, spec.outputs]`, for any B."""


class Portable:
    """A scorer that can be sent to a worker, where it opens itself again."""

    def __init__(self, opener: Callable[..., Scorer], *arguments: object) -> None:
        self._recipe, self._scorer = (opener, *arguments), opener(*arguments)
        self.spec, self.device = self._scorer.spec, self._scorer.device
        self.fallback = self._scorer.fallback

    def __call__(self, values: Array, trusted: Array) -> Array:
        return self._scorer(values, trusted)

    def __reduce__(self) -> tuple[type[Portable], tuple[object, ...]]:
        return Portable, self._recipe


def open_scorers(pipeline: Pipeline) -> dict[str, Scorer]:
    """A scorer for each monitor that has a model. Monitors with equal bundles share one."""
    models = {name: each.model for name, each in pipeline.monitors.items() if each.model}
    bundles = {path: Bundle.load(Path(path)) for path in dict.fromkeys(models.values())}
    distinct = {bundle.digest: bundle for bundle in bundles.values()}
    scorers = {key: open_scorer(each, pipeline.inference.device) for key, each in distinct.items()}
    return {name: scorers[bundles[path].digest] for name, path in models.items()}


def open_scorer(bundle: Bundle, device: Device = "cpu") -> Scorer:
    cpu = _open_cpu(bundle)
    if not wants_gpu(device):
        return ModelScorer(bundle.spec, cpu)
    try:
        return ModelScorer(bundle.spec, _open_gpu(bundle), reserve=cpu)
    except Exception as error:  # A torch that does not suit the driver fails in many ways.
        cause = f"the GPU cannot be used: {first_line(error)}"
        if device == "cuda":
            raise KeelwatchError(f"`device: cuda`, but {cause}") from None
        return ModelScorer(bundle.spec, cpu, fallback=cause)


def network_scorer(spec: ModelSpec, network: nn.Module) -> Scorer:
    """Scores with a copy of a network that has not been exported, on torch's CPU."""
    from keelwatch.inference.torch_backend import TorchRunner

    return ModelScorer(spec, TorchRunner(network, shape_of(spec)))


def shape_of(spec: ModelSpec) -> Shape:
    from keelwatch.networks.base import Shape

    kinds = tuple(channel.kind for channel in spec.inputs)
    return Shape(kinds, spec.window, len(spec.labels), graded=bool(spec.severities))


def load_network(bundle: Bundle) -> nn.Module:
    """The bundle's network in torch, with its trained weights."""
    import safetensors.torch

    from keelwatch.networks.registry import build

    network = build(bundle.spec.arch, shape_of(bundle.spec), bundle.spec.options)
    network.load_state_dict(safetensors.torch.load(bundle.read(WEIGHTS)))
    return network.eval()


def _open_cpu(bundle: Bundle) -> Runner:
    from keelwatch.inference.onnx_backend import OnnxRunner

    try:
        runner = OnnxRunner(bundle.read(GRAPH))
        bundle.check(runner, int8=bundle.int8)
    except KeelwatchError:
        raise
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        raise KeelwatchError(
            f"{bundle.path / GRAPH}: ONNX Runtime cannot run it: {first_line(error)}"
        ) from None
    return runner


def _open_gpu(bundle: Bundle) -> Runner:
    from keelwatch.inference.torch_backend import CudaRunner

    runner = CudaRunner(load_network(bundle), shape_of(bundle.spec))
    bundle.check(runner)
    return runner
