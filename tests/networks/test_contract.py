"""What every architecture in the registry must do."""

from functools import cache, partial

import numpy as np
import pytest
import torch

from keelwatch.errors import KeelwatchError
from keelwatch.inference.backends import load_network, network_scorer, open_scorer, shape_of
from keelwatch.inference.bundle import Bundle, agree
from keelwatch.inference.torch_backend import for_inference
from keelwatch.networks.registry import NETWORKS
from keelwatch.training import gradient
from keelwatch.training.architectures import FITTERS, fitter
from keelwatch.training.examples import Examples
from keelwatch.training.export import write_bundle
from keelwatch.training.run import Run
from tests.inference.helpers import small_spec


def tones(count, seed, channels=3):
    """Each class is a tone of its own in noise, at a random phase, on every channel."""
    rng = np.random.default_rng(seed)
    labels = np.arange(count) % 3
    cycles = np.array([1.5, 5.0, 11.0])[labels, None, None]
    phase = rng.uniform(0, 2 * np.pi, (count, channels, 1))
    values = 1.3 * np.sin(2 * np.pi * cycles * np.arange(32) / 32 + phase)
    return Examples(
        shape=shape_of(small_spec(channels=channels)),
        values=(values + rng.normal(0, 0.4, values.shape)).astype(np.float32),
        trusted=np.ones((count, channels), np.float32),
        labels=labels,
        groups=np.arange(count) % 12,
    )


def masked(examples):
    values, trusted = examples.values.copy(), examples.trusted.copy()
    values[::2, 1] = trusted[::2, 1] = 0
    return values, trusted


def fit(arch, examples, epochs=1, **run):
    return fitter(arch)(examples, Run(epochs=epochs, **run))


@cache
def fitted(arch):
    network = fit(arch, tones(192, seed=0), epochs=8)
    return small_spec(arch, options=network.options), network


@pytest.fixture(scope="module", params=NETWORKS)
def arch(request):
    return request.param


@pytest.fixture(scope="module")
def bundle(arch, tmp_path_factory):
    path = tmp_path_factory.mktemp(arch)
    write_bundle(path, *fitted(arch), card="")
    return Bundle.load(path)


def test_every_network_has_a_way_to_be_trained():
    assert FITTERS.keys() == NETWORKS.keys()


def test_an_unknown_architecture_is_told_the_known_ones():
    with pytest.raises(KeelwatchError, match=r"`resnet`; use .*ae-drsn"):
        fitter("resnet")


def test_it_learns_a_small_problem_and_survives_a_masked_channel(arch):
    unseen, scorer = tones(120, seed=1), network_scorer(*fitted(arch))
    for inputs in [(unseen.values, unseen.trusted), masked(unseen)]:
        logits, _, _ = scorer.spec.split(scorer(*inputs))
        assert (logits.argmax(1) == unseen.labels).mean() >= 0.95


def test_the_export_matches_the_network_as_it_was_fitted(arch, bundle):
    inputs = masked(tones(50, seed=2))
    with torch.no_grad():
        expected = fitted(arch)[1](*map(torch.from_numpy, inputs)).numpy()
    assert agree(bundle.spec, open_scorer(bundle)(*inputs), expected)


def test_the_torch_back_end_matches_onnx_runtime(bundle):
    inputs = masked(tones(50, seed=3))
    on_torch = network_scorer(bundle.spec, load_network(bundle))
    assert agree(bundle.spec, on_torch(*inputs), open_scorer(bundle)(*inputs))


def test_a_batch_equals_one_window_at_a_time_and_leaves_its_input_alone(arch, bundle):
    values, trusted = masked(tones(9, seed=4))
    before = values.copy()
    for scorer in (open_scorer(bundle), network_scorer(*fitted(arch))):
        singly = np.concatenate([scorer(values[[i]], trusted[[i]]) for i in range(9)])
        assert agree(bundle.spec, scorer(values, trusted), singly)
    np.testing.assert_array_equal(values, before)


def test_flat_and_fully_masked_windows_get_finite_scores(bundle):
    trusted = np.float32([[1, 1, 1], [0, 0, 0]])
    assert np.isfinite(open_scorer(bundle)(np.zeros((2, 3, 32), np.float32), trusted)).all()


def test_it_never_reads_a_value_on_the_host_which_a_cuda_graph_forbids(arch):
    network = for_inference(fitted(arch)[1]).to("meta")
    scores = network(torch.empty(2, 3, 32, device="meta"), torch.empty(2, 3, device="meta"))
    assert scores.shape == (2, 7)


def test_a_seed_repeats_even_if_training_is_stopped_and_goes_on(arch, tmp_path, monkeypatch):
    def stop_halfway(share):
        if share >= 0.5:
            raise KeyboardInterrupt

    monkeypatch.setattr(gradient, "CHECKPOINT_SECONDS", 0)
    again = partial(fit, arch, tones(40, seed=5), epochs=4, seed=7)
    saved, shares = tmp_path / "state.safetensors", []
    with pytest.raises(KeyboardInterrupt):
        again(checkpoint=saved, progress=stop_halfway)
    resumed = again(checkpoint=saved, progress=shares.append)
    torch.testing.assert_close(resumed.state_dict(), again().state_dict(), rtol=0, atol=0)
    assert shares[0] == (0 if arch == "default" else 0.5)  # The default takes only seconds.


def test_a_search_has_settings_to_move_and_they_change_the_fit(arch):
    examples, usual = tones(40, seed=5), Run(epochs=2)
    before = fitter(arch)(examples, usual).state_dict()
    after = fit(arch, examples, 2, position=dict.fromkeys(usual.settings, 0.5)).state_dict()
    assert any(not torch.equal(before[name], after[name]) for name in before)


def test_it_fits_a_single_channel_and_reports_its_progress(arch):
    shares, examples = [], tones(48, seed=6, channels=1)
    network = fit(arch, examples, progress=shares.append)
    scorer = network_scorer(small_spec(arch, channels=1), network)
    assert np.isfinite(scorer(examples.values, examples.trusted)).all()
    assert shares == sorted(shares)
    assert shares[-1] == pytest.approx(1)
