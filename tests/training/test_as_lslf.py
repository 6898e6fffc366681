import pytest
import torch

from keelwatch.networks.as_lslf import AsLslf
from keelwatch.networks.base import Shape
from keelwatch.training.as_lslf import StructuredLatent, severity_triplet
from keelwatch.training.gradient import Batch
from keelwatch.training.run import Run


def along_a_line(*places):
    line = torch.tensor(places)
    return (line[:, None] - line).abs()


def test_the_margin_grows_with_the_difference_in_severity():
    labels, severities = torch.ones(3), torch.tensor([0.25, 0.25, 1.0])
    assert severity_triplet(along_a_line(0, 0, 1.5), labels, severities, margin=2) == 0
    assert severity_triplet(along_a_line(0, 0, 1.0), labels, severities, margin=2) == 0.5


def test_severities_of_different_components_are_not_compared():
    labels, severities = torch.tensor([1, 2]), torch.tensor([0.25, 1.0])
    assert severity_triplet(along_a_line(0.0, 0.0), labels, severities, margin=2) == 0


@pytest.mark.parametrize(("channels", "rows"), [(1, 4), (2, 37), (5, 300), (1, 2400)])
def test_any_window_is_folded_and_rebuilt_and_every_weight_learns(channels, rows):
    objective = StructuredLatent(AsLslf(Shape(("measured",) * channels, rows, 2, True)), Run())
    labels, severities = torch.tensor([0, 0, 1, 1]), torch.tensor([0, 0, 0.5, torch.nan])
    batch = Batch(torch.randn(4, channels, rows), torch.ones(4, channels), labels, severities)
    objective.loss(batch).backward()
    assert all(weight.grad.isfinite().all() for weight in objective.parameters())
