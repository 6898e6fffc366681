"""Changes to windows that leave the machine's condition as it was."""

import torch
from torch import Tensor

from keelwatch.networks.base import Shape

_OVERSAMPLE = 3
_FEWEST_ROWS = 256  # A shorter window of vibration is telemetry, with no spectrum to speak of.


def kind_mask(shape: Shape, *kinds: str) -> Tensor:
    return torch.tensor([kind in kinds for kind in shape.kinds])


def harmless(windows: Tensor, shape: Shape) -> Tensor:
    """Lost samples for telemetry; another speed, load and background noise for vibration."""
    windows = windows.clone()
    vibration = kind_mask(shape, "vibration") & (shape.rows >= _FEWEST_ROWS)
    if (telemetry := ~vibration & ~kind_mask(shape, "command")).any():
        windows[:, telemetry] = _refilled(windows[:, telemetry])
    if vibration.any():
        level = windows[:, vibration].mean(-1, keepdim=True)
        # With no fault to tell them from, only small changes can be called harmless.
        speeds, decibels = (0.2, (-6, 20)) if shape.classes > 1 else (0.08, (15, 40))
        varied = in_noise(at_other_speed(windows[:, vibration] - level, speeds), decibels)
        windows[:, vibration] = level + varied
    return windows


def miscalibrated(windows: Tensor, shape: Shape, zeros: Tensor) -> Tensor:
    """One sensor of each window at a wrong gain, or noisy, too subtly for a check to notice."""
    sensors = kind_mask(shape, "measured", "angle", "vibration").float()
    if sensors.sum() < 3:
        return windows
    windows, rows = windows.clone(), torch.arange(len(windows))
    chosen = torch.multinomial(sensors, len(windows), replacement=True)
    # `evaluate --stress` halves the gain, so that size is kept out of training.
    gains = torch.tensor([0.25, 0.35, 0.65, 0.8, 1.3, 1.7])[torch.randint(6, (len(windows), 1))]
    signal, zero = windows[rows, chosen], zeros[chosen, None]
    noisy = signal + torch.randn_like(signal) * 3 * torch.rand(len(windows), 1) ** 2
    scaled = zero + (signal - zero) * gains
    subtle = (scaled - signal).mean(-1, keepdim=True).abs() < 3  # The checks catch the rest.
    windows[rows, chosen] = torch.where(subtle & (torch.rand_like(gains) < 0.85), scaled, noisy)
    return windows


def _refilled(signal: Tensor) -> Tensor:
    """Up to half of the samples lost, and filled in a straight line as the engine would."""
    rows = signal.shape[-1]
    kept = torch.rand_like(signal) >= 0.5 * torch.rand(len(signal), 1, 1)
    kept[..., 0] = True
    places = torch.arange(rows)
    before = torch.where(kept, places, 0).cummax(-1).values
    after = torch.where(kept, places, rows).flip(-1).cummin(-1).values.flip(-1)
    after = torch.where(after == rows, before, after)
    share = (places - before) / (after - before).clamp(min=1)
    return torch.lerp(signal.gather(-1, before), signal.gather(-1, after), share)


def at_other_speed(signal: Tensor, most: float) -> Tensor:
    """Played faster or slower by a factor of up to `exp(most)`."""
    rows = signal.shape[-1]
    speed = torch.empty(len(signal), 1, 1).uniform_(-most, most).exp()
    spectrum = torch.fft.rfft(signal)
    spectrum *= torch.linspace(0, 1, spectrum.shape[-1]) * speed <= 1  # No aliasing.
    fine = torch.fft.irfft(spectrum, rows * _OVERSAMPLE) * _OVERSAMPLE
    places = (torch.arange(rows) * speed * _OVERSAMPLE).expand_as(signal)
    low, high = (fine.gather(-1, (places.long() + step) % fine.shape[-1]) for step in (0, 1))
    load = torch.empty_like(speed).uniform_(-0.3, 0.3).exp()
    return torch.lerp(low, high, places.frac()) * load


def in_noise(signal: Tensor, span: tuple[int, int]) -> Tensor:
    decibels = torch.empty(len(signal), 1, 1).uniform_(*span)
    return signal + torch.randn_like(signal) * signal.std(-1, keepdim=True) * 10 ** (-decibels / 20)
