"""These need only torch, safetensors and pytest, so they run on a GPU machine as it comes."""

import gc
import json
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.numpy
import safetensors.torch
import torch

from keelwatch.inference.device import count_gpus
from keelwatch.inference.scorer import ModelScorer
from keelwatch.inference.torch_backend import CudaRunner, TorchRunner
from keelwatch.networks.base import Network, Shape
from keelwatch.networks.registry import NETWORKS, build

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device"),
]

ROOT = Path(__file__).parents[2]
SHAPE = Shape(("measured", "angle", "command", "vibration"), rows=64, classes=3)
SPEC = SimpleNamespace(outputs=3 + 1 + SHAPE.channels)


def noise(count):
    values = np.random.default_rng(count).standard_normal((count, 4, 64), np.float32)
    return values, np.ones((count, 4), np.float32)


def assert_close(scores, expected):
    size = np.abs(expected).max(1, keepdims=True, initial=1.0)
    np.testing.assert_allclose(scores / size, expected / size, atol=2e-4, equal_nan=False)


class Fragile(Network):
    """Indexes with its input, so that a large value trips a real assertion on the device."""

    def forward(self, windows, trusted):
        index = (windows[:, 0, :1] > 100).long() * 1000
        if not windows.is_cuda:
            index = index * 0
        return windows[:, 1].gather(1, index).expand(-1, self.shape.outputs)


def test_the_driver_and_torch_count_the_same_gpus():
    assert count_gpus() == torch.cuda.device_count()


@pytest.mark.parametrize("arch", NETWORKS)
def test_every_batch_size_gives_what_the_cpu_gives(arch):
    network = build(arch, SHAPE, {})
    gpu = ModelScorer(SPEC, CudaRunner(network, SHAPE))
    cpu = ModelScorer(SPEC, TorchRunner(network, SHAPE))
    # Rows that a smaller batch leaves stale in the buffers must not leak into it.
    gpu(np.full((256, 4, 64), np.nan), np.ones((256, 4)))
    batches = [noise(count) for count in (1, 3, 33, 256, 2, 600, 1)]
    results = [gpu(*batch) for batch in batches]
    for batch, scores in zip(batches, results, strict=True):
        assert_close(scores, cpu(*batch))


@pytest.mark.parametrize("manifest", sorted(ROOT.glob("models/*/manifest.json")), ids=str)
def test_a_shipped_bundle_gives_its_reference_output(manifest):
    spec = json.loads(manifest.read_text())["model"]
    kinds = tuple(each["kind"] for each in spec["inputs"])
    shape = Shape(kinds, spec["window"], len(spec["labels"]), bool(spec.get("severities")))
    network = build(spec["arch"], shape, spec["options"])
    network.load_state_dict(safetensors.torch.load_file(manifest.with_name("weights.safetensors")))
    reference = safetensors.numpy.load_file(manifest.with_name("reference.safetensors"))
    scores = CudaRunner(network, shape)(reference["windows"], reference["trusted"])
    assert_close(scores, reference["scores"])


def test_two_models_run_from_threads_other_than_the_one_that_opened_them():
    runners = [CudaRunner(build("ae-drsn", SHAPE, {}), SHAPE) for _ in range(2)]
    batch, results = noise(5), {runner: [] for runner in runners}

    def work(runner):
        results[runner].extend(runner(*batch) for _ in range(200))

    threads = [threading.Thread(target=work, args=[runner]) for runner in runners]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for runner in runners:
        np.testing.assert_allclose(results[runner], [runner(*batch)] * 200, atol=1e-5)


def test_a_call_that_never_came_back_moves_the_next_to_the_cpu():
    network = Fragile(SHAPE)
    gpu = CudaRunner(network, SHAPE)
    scorer = ModelScorer(SPEC, gpu, reserve=TorchRunner(network, SHAPE))
    with gpu._lock:
        assert scorer(*noise(2)).shape == (2, 8)
    assert "has not come back" in scorer.fallback


def survive_a_device_error():
    network = Fragile(SHAPE)
    scorer = ModelScorer(SPEC, CudaRunner(network, SHAPE), reserve=TorchRunner(network, SHAPE))
    values, trusted = noise(2)
    assert_close(scorer(values, trusted)[:, :1], values[:, 1, :1])
    assert scorer.device.startswith("cuda")
    values[0, 0, 0] = 1000
    assert_close(scorer(values, trusted)[:, :1], values[:, 1, :1])
    print(scorer.device, scorer.fallback)
    del scorer  # As a reload does, with the device still in error.
    gc.collect()


def test_a_real_device_error_moves_the_model_to_the_cpu():
    # The error spoils CUDA for the whole process, so it gets one of its own.
    code = "from tests.inference.test_cuda import *; survive_a_device_error()"
    result = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout.startswith("cpu cuda")
    assert "device-side assert" in result.stdout
