import shutil
import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy

from keelwatch.errors import KeelwatchError
from keelwatch.inference import backends, device
from keelwatch.inference.backends import network_scorer, open_scorer, open_scorers
from keelwatch.inference.bundle import GRAPH, HASHED, MANIFEST, REFERENCE, Bundle, encode_manifest
from keelwatch.inference.scorer import ModelScorer
from tests.inference.helpers import pipeline_of, small_model, small_spec


def noise(count):
    values = np.random.default_rng(0).standard_normal((count, 3, 32), np.float32)
    return values, np.ones((count, 3), np.float32)


def reseal(folder, name, content):
    """Swap a file and make the hashes fit, as if training had written it so."""
    spec = Bundle.load(folder).spec
    (folder / name).write_bytes(content)
    files = {each: (folder / each).read_bytes() for each in HASHED}
    (folder / MANIFEST).write_bytes(encode_manifest(spec, files))


class FakeRunner:
    max_batch = 4

    def __init__(self, device, score):
        self.device, self.score, self.sizes = device, score, []

    def __call__(self, values, trusted):
        self.sizes.append(len(values))
        if self.score is None:
            raise RuntimeError("CUDA error: unspecified launch failure\nAdvice follows.")
        return np.full((len(values), 7), self.score, np.float32)


def test_monitors_with_equal_bundles_share_a_scorer(folder, tmp_path):
    twin = shutil.copytree(folder, tmp_path / "twin")
    scorers = open_scorers(pipeline_of(port=folder, starboard=twin, rules_only=None))
    assert list(scorers) == ["port", "starboard"]
    assert scorers["port"] is scorers["starboard"]


def test_scoring_on_the_cpu_imports_no_torch_and_keeps_no_telemetry(folder, tmp_path):
    code = f"""
import sys
from keelwatch.inference import backends, batcher, bundle, device
device.wants_gpu("auto")
print(backends.open_scorer(bundle.Bundle.load({str(folder)!r})).device, "torch" in sys.modules)
"""
    home = tmp_path / "home"
    home.mkdir()
    command = [sys.executable, "-B", "-c", code]
    result = subprocess.run(command, env={"HOME": str(home)}, capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("cpu False\n", "")
    assert not list(home.iterdir())


def test_any_number_of_windows_in_any_layout_is_scored(folder):
    scorer = open_scorer(Bundle.load(folder))
    values, trusted = noise(700)
    scores = scorer(values, trusted)
    odd = scorer(np.asfortranarray(values, np.float64)[::-1], trusted)
    np.testing.assert_allclose(odd[::-1], scores, atol=1e-5)
    assert scorer(*noise(0)).shape == (0, 7)


def test_a_runner_never_gets_more_than_its_batch():
    runner = FakeRunner("cpu", 1)
    assert ModelScorer(small_spec(), runner)(*noise(9)).shape == (9, 7)
    assert runner.sizes == [4, 4, 1]


def test_a_device_error_moves_the_same_batch_to_the_cpu_and_says_so():
    gpu = FakeRunner("cuda", 1)
    scorer = ModelScorer(small_spec(), gpu, reserve=FakeRunner("cpu", 2))
    assert (scorer(*noise(1)) == 1).all()
    assert (scorer.device, scorer.fallback) == ("cuda", "")
    gpu.score = None
    assert (scorer(*noise(6)) == 2).all()
    assert scorer.device == "cpu"
    assert scorer.fallback == "cuda failed: CUDA error: unspecified launch failure"


def test_an_error_with_no_reserve_is_raised():
    with pytest.raises(RuntimeError, match="launch failure"):
        ModelScorer(small_spec(), FakeRunner("cpu", None))(*noise(1))


def test_a_graph_that_does_not_give_the_reference_output_is_refused(folder):
    reference = safetensors.numpy.load_file(folder / REFERENCE)
    reference["scores"][0, 0] += 0.01
    reseal(folder, REFERENCE, safetensors.numpy.save(reference))
    with pytest.raises(KeelwatchError, match="does not give the output"):
        open_scorer(Bundle.load(folder))


def test_a_graph_that_cannot_be_run_is_named(folder, capfd):
    reseal(folder, GRAPH, b"not a graph")
    with pytest.raises(KeelwatchError, match=r"model\.onnx: ONNX Runtime cannot run it"):
        open_scorer(Bundle.load(folder))
    assert capfd.readouterr() == ("", "")


def test_a_network_in_memory_is_scored_in_eval_mode_and_left_as_it_was():
    spec, network = small_model()
    scorer = network_scorer(spec, network.train())
    np.testing.assert_array_equal(scorer(*noise(5)), scorer(*noise(5)))
    assert network.training
    assert all(each.requires_grad for each in network.parameters())


@pytest.mark.parametrize(("gpus", "torch"), [(0, True), (1, False)])
def test_auto_takes_the_cpu_without_complaint_unless_gpu_and_torch_are_there(
    folder, monkeypatch, gpus, torch
):
    monkeypatch.setattr(device, "count_gpus", lambda: gpus)
    monkeypatch.setattr(device, "find_spec", lambda name: torch or None)
    scorer = open_scorer(Bundle.load(folder), "auto")
    assert (scorer.device, scorer.fallback) == ("cpu", "")
    with pytest.raises(KeelwatchError, match="no NVIDIA GPU" if torch else r"\[cuda\]"):
        open_scorer(Bundle.load(folder), "cuda")


def test_a_gpu_that_will_not_start_is_a_fallback_for_auto_and_an_error_for_cuda(
    folder, monkeypatch
):
    def refuse(bundle):
        raise AssertionError("Torch not compiled with CUDA enabled")

    monkeypatch.setattr(device, "count_gpus", lambda: 1)
    monkeypatch.setattr(backends, "_open_gpu", refuse)
    scorer = open_scorer(Bundle.load(folder), "auto")
    assert scorer.device == "cpu"
    assert "not compiled with CUDA" in scorer.fallback
    with pytest.raises(KeelwatchError, match="not compiled with CUDA"):
        open_scorer(Bundle.load(folder), "cuda")


@pytest.mark.gpu
@pytest.mark.skipif(not device.count_gpus(), reason="needs a CUDA device")
def test_auto_takes_the_gpu_and_agrees_with_the_cpu(folder):
    scorer = open_scorers(pipeline_of("auto", vehicle=folder))["vehicle"]
    expected = open_scorer(Bundle.load(folder))(*noise(700))
    np.testing.assert_allclose(scorer(*noise(700)), expected, atol=1e-4)
    assert (scorer.device[:4], scorer.fallback) == ("cuda", "")
