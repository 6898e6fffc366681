import math

import pytest
import torch

from keelwatch.networks.features import CURVE, LEVEL, NOISE, SHAPE, TREND, Features


def noise(*shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("rows", [4, 5, 21, 60, 127, 128, 257, 511, 512, 1000, 8192, 50_000])
def test_any_window_length_gives_finite_features_of_the_stated_size(rows):
    features = Features(rows)
    windows = torch.stack([noise(rows), 1000 * noise(rows), torch.zeros(rows), torch.ones(rows)])
    found = features(windows[None])
    assert found.shape == (1, 4, features.size)
    assert found.isfinite().all()


@pytest.mark.parametrize("rows", [60, 1024])
def test_an_offset_moves_only_the_level(rows):
    windows, features = noise(2, 3, rows), Features(rows)
    expected = features(windows)
    expected[..., LEVEL] += 3
    torch.testing.assert_close(features(windows + 3), expected, atol=1e-3, rtol=0)


def test_a_ramp_is_trend_and_a_bowl_is_curve():
    line = torch.linspace(-1, 1, 60)
    ramp, bowl = Features(60)(torch.stack([line, line**2])[None])[0]
    assert ramp[TREND] > 0.5 > 1e-5 > abs(ramp[CURVE])
    assert bowl[CURVE] > 0.25 > 1e-5 > abs(bowl[TREND])


def test_twice_the_noise_adds_the_log_of_two():
    windows, features = noise(1, 1, 60), Features(60)
    change = features(2 * windows) - features(windows)
    assert change[0, 0, NOISE] == pytest.approx(math.log(2), abs=0.01)


def test_channels_and_windows_do_not_affect_each_other():
    windows, features = noise(3, 4, 600), Features(600)
    torch.testing.assert_close(
        features(windows)[1:2, 2:3], features(windows[1:2, 2:3]), atol=1e-4, rtol=0
    )


def test_white_noise_has_its_own_power_in_every_band():
    power = Features(2048).spectrum(2 * noise(200, 1, 2048)).mean((0, 1))
    assert power.tolist() == pytest.approx([4] * len(power), rel=0.1)


def test_a_higher_tone_lands_in_a_higher_band():
    tones = torch.sin(torch.tensor([0.2, 0.6, 1.5, 2.8])[:, None] * torch.arange(1024))
    assert (Features(1024).spectrum(tones[None])[0].argmax(-1).diff() > 0).all()


def test_the_envelope_tells_rates_of_beating_apart_where_the_spectrum_cannot():
    features, rates = Features(4096), torch.tensor([0.01, 0.06])[:, None]
    beating = noise(30, 1, 4096) * (1 + torch.sin(rates * torch.arange(4096)))
    slow, fast = features(beating).mean(0)
    apart, first_of_envelope = (slow - fast).abs(), features.size - features.envelope.size - 1
    assert apart[SHAPE:first_of_envelope].max() < 0.5 < 1.5 < apart[first_of_envelope:].max()
