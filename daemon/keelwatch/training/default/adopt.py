"""Learning from unlabelled logs: windows that a first model is sure of join the labelled ones."""

import dataclasses

import numpy as np
from torch import nn
from torch.nn import functional

from keelwatch.training.examples import Examples
from keelwatch.training.gradient import Batch, scores_of

_SURE = 0.8
_NEIGHBOURS = 2  # Window lengths on each side that must bear a window out.


def with_adopted(examples: Examples, network: nn.Module, familiar: float) -> Examples:
    """The examples, and then those adopted. A window more novel than `familiar` may be a fault
    that nobody has named, so it is left out."""
    strays = examples.unlabelled
    assert strays
    scores, classes = scores_of(network, Batch.of(strays)), examples.shape.classes
    reach = _NEIGHBOURS * strays.overlap
    pooled = functional.avg_pool1d(scores.T, 2 * reach + 1, 1, reach, count_include_pad=False).T
    sureness, labels = pooled[:, :classes].softmax(1).max(1)
    kept = (sureness > _SURE) & (labels == scores[:, :classes].argmax(1))
    kept &= pooled[:, classes] <= familiar
    severities = np.where(labels.numpy() == examples.healthy, 0, np.nan).astype(np.float32)
    adopted = dataclasses.replace(strays, labels=labels.numpy(), severities=severities)
    return examples + adopted[kept.numpy()]
