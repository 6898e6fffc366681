import pytest
import torch

from keelwatch.inference.torch_backend import for_inference
from keelwatch.networks.ae_drsn import AeDrsn, JointAttention
from keelwatch.networks.base import Shape
from keelwatch.networks.layers import SoftThreshold


def parameters(module):
    return sum(each.numel() for each in module.parameters())


def test_it_has_the_papers_parameter_counts_with_and_without_attention():
    network = AeDrsn(Shape(("measured",) * 16, rows=296, classes=5))
    attention = sum(parameters(m) for m in network.modules() if isinstance(m, JointAttention))
    assert parameters(network) == 143_407
    assert parameters(network) - attention == 141_649


@pytest.mark.parametrize(("channels", "rows"), [(1, 4), (40, 7), (2, 1024)])
def test_it_takes_any_shape_and_claims_no_novelty_or_cause(channels, rows):
    network = AeDrsn(Shape(("measured",) * channels, rows, classes=2)).eval()
    scores = network(torch.randn(3, channels, rows), torch.ones(3, channels))
    assert scores.shape == (3, 2 + 1 + channels)
    assert not scores[:, 2:].any()


def test_soft_thresholding_is_the_papers_formula():
    layer, features = SoftThreshold(32), torch.randn(4, 32, 20)
    magnitude = features.abs().mean(2)
    threshold = (layer.gate.layers(magnitude) * magnitude)[:, :, None]
    expected = features.sign() * (features.abs() - threshold).relu()
    torch.testing.assert_close(layer(features), expected)


def test_folding_batch_norm_changes_no_score():
    network = AeDrsn(Shape(("measured",) * 2, rows=16, classes=2))
    inputs = 3 * torch.randn(8, 2, 16) + 1, torch.ones(8, 2)
    network(*inputs)  # Moves the running statistics off their neutral start.
    folded = for_inference(network)
    assert not any(isinstance(each, torch.nn.BatchNorm1d) for each in folded.modules())
    torch.testing.assert_close(folded(*inputs), network.eval()(*inputs), atol=1e-4, rtol=1e-4)
