import numpy as np
import pytest
import torch

from keelwatch.networks.base import Shape
from keelwatch.networks.se_sdctnet import GreyImage, SdctBlock, SeSdctNet
from keelwatch.training.gradient import Batch
from keelwatch.training.se_sdctnet import Sparse


def test_vibration_becomes_the_papers_grey_image_row_by_row():
    signal = torch.randn(1, 1, 1024, generator=torch.Generator().manual_seed(0))
    image = GreyImage(Shape(("vibration",), 1024, 2))(signal)[0, 0].numpy()
    samples = signal.numpy().reshape(32, 32)
    grey = np.round((samples - samples.min()) / np.ptp(samples) * 255)
    np.testing.assert_allclose((image - image.min()) / np.ptp(image) * 255, grey, atol=1e-3)


def test_only_vibration_loses_its_level_and_a_masked_channel_stays_blank():
    image = GreyImage(Shape(("vibration", "measured", "vibration"), 256, 2))
    windows = torch.arange(256.0).repeat(1, 3, 1)
    windows[0, 2] = 0
    plain, louder = image(windows)[0], image(4 * windows)[0]
    torch.testing.assert_close(louder[0], plain[0])
    torch.testing.assert_close(louder[1].flatten(), 4 * windows[0, 1])
    assert not louder[2].any()


@pytest.mark.parametrize(("channels", "rows"), [(1, 4), (16, 60), (2, 1801)])
def test_a_window_that_is_no_square_loses_no_row(channels, rows):
    network = SeSdctNet(Shape(("measured",) * channels, rows, 3)).eval()
    windows = torch.randn(2, channels, rows)
    torch.testing.assert_close(network.image(windows).flatten(2)[..., -rows:], windows)
    assert network(windows, torch.ones(2, channels)).shape == (2, network.shape.outputs)


def test_each_block_is_dense_and_only_the_second_is_dilated():
    network = SeSdctNet(Shape(("vibration",), 1024, 6))
    blocks = [each for each in network.modules() if isinstance(each, SdctBlock)]
    for block, dilation in zip(blocks, (1, 2), strict=True):
        first, second, last = (m for m in block.modules() if isinstance(m, torch.nn.Conv2d))
        assert second.in_channels == first.in_channels + first.out_channels
        assert last.in_channels == second.in_channels + second.out_channels
        assert {each.dilation for each in (first, second, last)} == {(dilation, dilation)}


def test_the_l1_penalty_falls_on_the_blocks_convolutions_alone():
    network = SeSdctNet(Shape(("measured",), 64, 2)).eval()
    batch = Batch(torch.randn(4, 1, 64), torch.ones(4, 1), torch.tensor([0, 1, 0, 1]))
    penalized, plain = (Sparse(network, each, varied=False).loss(batch) for each in (0.001, 0))
    (penalized - plain).backward()
    pulled = {name for name, each in network.named_parameters() if each.grad.abs().mean() > 5e-4}
    layers = "dense.0", "dense.1", "last"
    assert pulled == {f"stages.{stage}.0.{layer}.0.weight" for stage in "01" for layer in layers}
