"""How far a quantity may wander harmlessly, judged by how it wandered in training."""

import numpy as np

from keelwatch.messages import Floats, Ints

_LAG = 5  # Window lengths. What is still correlated after that long is slow.
_SLOW = 0.25  # The correlation from which a quantity counts as drifting.
_ROOM = 4.0  # A voyage outlasts the training data, so its drift goes this many times further.


def drift_variance(series: Floats, groups: Ints, overlap: int) -> Floats:
    """The variance to allow for each column of consecutive windows, beyond its own.

    Nothing adapts on board, so a lasting fault can never be learned as normal.
    """
    lag = _LAG * overlap
    together = groups[lag:] == groups[:-lag]
    if together.sum() < 2 * overlap:
        return np.zeros(series.shape[1])
    away = series - series.mean(axis=0)
    lasting = (away[lag:] * away[:-lag])[together].mean(axis=0)
    share = lasting / np.maximum(away.var(axis=0), 1e-12)
    allowed: Floats = _ROOM**2 * lasting * np.clip(2 * (share - _SLOW), 0, 1)
    return allowed
