"""Small perceptrons, one for each fold, trained side by side."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from keelwatch.networks.default import tamed, with_mask
from keelwatch.networks.features import LEVEL
from keelwatch.training.default.pool import Pool

WIDTH = 64
_BATCH = 96
_JITTER = 0.4
_LEVEL_GAIN = 3.0  # Levels are precise, so they get less jitter and a faster start.
_DROPOUT = (0.0, 0.05, 0.05, 0.25)  # Each window loses each sensor with one of these chances.


class Ensemble(nn.Module):
    gain: Tensor

    def __init__(self, members: int, channels: int, size: int, classes: int) -> None:
        super().__init__()
        inputs = channels * (size + 1)
        gain = torch.where(torch.arange(size) == LEVEL, _LEVEL_GAIN, 1.0).repeat(channels)
        self.register_buffer("gain", functional.pad(gain, (0, channels), value=1.0))
        self.first = nn.Parameter(torch.randn(members, inputs, WIDTH) * 0.5 / inputs**0.5)
        self.first_bias = nn.Parameter(torch.zeros(members, 1, WIDTH))
        self.second = nn.Parameter(torch.randn(members, WIDTH, classes) * 0.5 / WIDTH**0.5)
        self.second_bias = nn.Parameter(torch.zeros(members, 1, classes))

    def forward(self, inputs: Tensor) -> Tensor:
        """From `[members, B, inputs]` to `[members, B, classes]`."""
        hidden = torch.baddbmm(self.first_bias, inputs * self.gain, self.first).relu()
        return torch.baddbmm(self.second_bias, hidden, self.second)

    def merge_into(self, hidden: nn.Linear, output: nn.Linear, scale: float) -> None:
        """Write `scale` times the members' mean logits as one wide perceptron."""
        hidden.weight.copy_((self.first * self.gain[:, None]).transpose(1, 2).flatten(0, 1))
        hidden.bias.copy_(self.first_bias.flatten())
        output.weight.copy_(self.second.flatten(0, 1).T * scale / len(self.second))
        output.bias.copy_(self.second_bias.mean(0)[0] * scale)


def fit_ensemble(
    pool: Pool, allowed: Tensor, sensors: Tensor, steps: int, progress: Callable[[float], None]
) -> Ensemble:
    """`allowed` is members by windows, and `sensors` gives the sensor of each channel."""
    copies, _, channels, size = pool.features.shape
    members, classes = len(allowed), int(pool.labels.max()) + 1
    ensemble = Ensemble(members, channels, size, classes)
    optimizer = torch.optim.AdamW(ensemble.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 4e-3, total_steps=steps)
    chances = allowed / pool.labels.bincount()[pool.labels]  # Every class is drawn as often.
    draws = torch.multinomial(chances, steps * _BATCH, replacement=True).split(_BATCH, dim=1)
    jitter = _JITTER * torch.randn(8 * _BATCH, channels * (size + 1)) / ensemble.gain
    for step, windows in enumerate(draws):
        copy = torch.randint(-2, copies, windows.shape).clamp(min=0)  # Half are as recorded.
        chance = torch.tensor(_DROPOUT)[torch.randint(len(_DROPOUT), (*windows.shape, 1))]
        trusted = (
            pool.trusted[windows] * (torch.rand(*windows.shape, channels) >= chance)[..., sensors]
        )
        inputs = with_mask(tamed(pool.features[copy, windows], trusted), trusted)
        logits = ensemble(inputs + jitter[torch.randint(len(jitter), (_BATCH,))])
        labels = pool.labels[windows].flatten()
        loss = functional.cross_entropy(logits.flatten(0, 1), labels, label_smoothing=0.01)
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        schedule.step()
        progress(step / steps)
    return ensemble.requires_grad_(False)
