"""Small perceptrons, one for each fold, trained side by side."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from keelwatch.networks.default import CLIP, joined, strain
from keelwatch.networks.features import LEVEL
from keelwatch.networks.novelty import Novelty
from keelwatch.training.default.pool import Pool
from keelwatch.training.run import Run

WIDTH = 64
_BAGS, _BAG = 32, 3
_COPIES = (0, 0, 0, 1, 2, 3, 3)  # How often each of the pool's copies is drawn.
_JITTER = 0.4
_LEVEL_GAIN = 3.0  # Levels are precise, so they get less jitter and a faster start.
_DROPOUT = (0.0, 0.05, 0.05, 0.25)  # Each bag loses each sensor with one of these chances.


class Ensemble(nn.Module):
    gain: Tensor

    def __init__(self, members: int, channels: int, size: int, classes: int) -> None:
        super().__init__()
        inputs = channels * (size + 2)
        gain = torch.where(torch.arange(size) == LEVEL, _LEVEL_GAIN, 1.0).repeat(channels)
        self.register_buffer("gain", functional.pad(gain, (0, 2 * channels), value=1.0))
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


def fit_ensemble(pool: Pool, novelty: Novelty, allowed: Tensor, steps: int, run: Run) -> Ensemble:
    """`allowed` is members by windows.

    The loss is on the mean logits of a bag of nearby windows, since that is how evidence is used,
    and each bag is mixed with another (Zhang et al.'s mixup), which steadies a small data set.
    """
    _, _, channels, size = pool.features.shape
    ensemble = Ensemble(len(allowed), channels, size, pool.classes)
    rate, decay = run.tune("learning_rate", 4e-3, 4), run.tune("weight_decay", 0.05, 10)
    optimizer = torch.optim.AdamW(ensemble.parameters(), weight_decay=decay, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, rate, total_steps=steps)
    jitter = run.tune("jitter", _JITTER, 3) * torch.randn(1024, len(ensemble.gain)) / ensemble.gain
    strains = torch.stack([strain(novelty.offsets(copy)) for copy in pool.features])
    for step, bags in enumerate(_draw_bags(pool, allowed, steps).split(_BAGS, dim=1)):
        inputs, targets = _mixed(pool, strains, novelty, bags)
        logits = ensemble(inputs + jitter[torch.randint(len(jitter), inputs.shape[1:2])])
        pooled = logits.unflatten(1, (_BAGS, _BAG)).mean(2)
        loss = functional.cross_entropy(
            pooled.flatten(0, 1), targets.flatten(0, 1), label_smoothing=0.01
        )
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        schedule.step()
        run.progress(step / steps)
    return ensemble.requires_grad_(False)


def _draw_bags(pool: Pool, allowed: Tensor, steps: int) -> Tensor:
    """Indices of windows, as members by bags by windows. Every class is drawn as often."""
    chances = allowed / pool.labels.bincount()[pool.labels]
    first = torch.multinomial(chances, steps * _BAGS, replacement=True)[..., None]
    reach = 2 * pool.overlap
    near = (first + torch.randint(-reach, reach + 1, (*first.shape[:2], _BAG))).clamp(
        0, len(pool.labels) - 1
    )
    fits = (pool.recordings[near] == pool.recordings[first]) & allowed.gather(
        1, near.flatten(1)
    ).view_as(near)
    return torch.where(fits, near, first)


def _mixed(pool: Pool, strains: Tensor, novelty: Novelty, bags: Tensor) -> tuple[Tensor, Tensor]:
    """Inputs as members by windows, and soft labels as members by bags."""
    each_bag = (*bags.shape[:2], 1)
    copy = torch.tensor(_COPIES)[torch.randint(len(_COPIES), each_bag)]
    features = pool.features[copy, bags].clamp_(-CLIP, CLIP)
    targets = functional.one_hot(pool.labels[bags[..., 0]], pool.classes).float()
    share = 0.5 * torch.rand(each_bag)
    features = features.lerp_(features.roll(1, 1), share[..., None, None])
    chance = torch.tensor(_DROPOUT)[torch.randint(len(_DROPOUT), each_bag)]
    kept = (torch.rand(*bags.shape[:2], len(pool.sensors)) >= chance)[..., None, pool.sensors]
    trusted = pool.trusted[bags] * pool.trusted[bags.roll(1, 1)] * kept
    strains = strains[copy, bags]
    strains = strains.lerp(strains.roll(1, 1), share[..., None]) * novelty.usable(trusted)
    inputs = joined(features.mul_(trusted[..., None]), strains, trusted)
    return inputs.flatten(1, 2), targets.lerp(targets.roll(1, 1), share)
