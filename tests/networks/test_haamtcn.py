import numpy as np
import pytest
import torch

from keelwatch.inference.torch_backend import for_inference
from keelwatch.networks.base import Shape
from keelwatch.networks.haamtcn import ENTRY_KERNEL, Amtc, Haamtcn, Hbta, Ica
from keelwatch.training.examples import Examples
from keelwatch.training.haamtcn import choose_kernels, dominant_periods


def kernels_for(periods, rows=256):
    """Each channel has a tone of one period in noise, or is flat."""
    rng = np.random.default_rng(0)
    tones = [np.sin(2 * np.pi * np.arange(rows) / each) if each else 0 for each in periods]
    values = np.stack(
        [tone + rng.normal(0, 0.2, (8, rows)) * np.any(tone) for tone in tones], 1, dtype="f4"
    )
    shape, labels = Shape(("measured",) * len(periods), rows, 2), np.arange(8) % 2
    examples = Examples(shape, values, np.ones(values.shape[:2], "f4"), labels, labels)
    return choose_kernels(*dominant_periods(examples), rows)


def moved_by(layer, features, change):
    changed = features.clone()
    changed[change] += 3
    with torch.no_grad():
        return (layer(changed) - layer(features)).abs() > 1e-6


@pytest.mark.parametrize("periods", [(4, 16, 64), (8, 8, 8, 8, 32, None), (6.4, 128)])
def test_some_kernel_spans_one_to_two_periods_of_every_tone(periods):
    fields = [kernel + ENTRY_KERNEL - 1 for kernel in kernels_for(periods)]
    for period in filter(None, periods):
        assert any(period <= field <= 2 * period for field in fields)


@pytest.mark.parametrize("rows", [4, 9, 256])
def test_flat_data_and_short_windows_still_give_a_network(rows):
    network = Haamtcn(Shape(("measured",), rows, 2), kernels=kernels_for([None], rows)).eval()
    assert network(torch.zeros(1, 1, rows), torch.ones(1, 1)).isfinite().all()


def test_a_step_reaches_no_earlier_one_and_as_far_on_as_the_longest_kernel():
    torch.manual_seed(0)
    moved = moved_by(Amtc(4, 32, (9, 13, 71)).eval(), torch.randn(1, 4, 1, 200), (..., 50))
    steps = moved.any(1).flatten().nonzero()
    assert steps.min() == 50
    assert steps.max() - 50 >= 71


def test_channel_attention_keeps_to_its_group():
    moved = moved_by(Ica(32), torch.randn(1, 32, 20), (0, 9)).any(2)[0]
    assert moved.nonzero().flatten().tolist() == list(range(8, 16))


def test_temporal_attention_is_local_to_blocks_and_global_through_its_hierarchy():
    torch.manual_seed(0)
    attention, steps = Hbta(32, rows=256), torch.randn(1, 256, 32)
    assert moved_by(attention, steps, (0, 20)).any(2).all()
    attention.coarser = None
    moved = moved_by(attention, steps, (0, 20)).any(2)[0]
    assert moved.nonzero().flatten().tolist() == list(range(16, 32))


@pytest.mark.parametrize("kernels", [(9, 13, 27), (3, 40, 62), (70,)])
def test_merging_the_branches_changes_no_score(kernels):
    network = Haamtcn(Shape(("measured",) * 2, 100, 3), kernels=kernels)
    inputs = 3 * torch.randn(8, 2, 100) + 1, torch.ones(8, 2)
    network(*inputs)  # Moves the running statistics off their neutral start.
    merged = for_inference(network)
    assert len(merged.convolutions[0].fine) == 1
    torch.testing.assert_close(merged(*inputs), network.eval()(*inputs), atol=1e-4, rtol=1e-4)
