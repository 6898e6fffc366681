"""How far a level may wander harmlessly, judged by how it wandered in training.

Nothing adapts on board, so a lasting fault can never be learned as normal.
"""

import numpy as np

from keelwatch.messages import Floats, Ints

_LAGS = (5, 100)  # Window lengths. What is still correlated after a tenth of a recording is slow.
_SLOW = 0.25  # The correlation from which a level counts as drifting.
_VOYAGE = 6000  # Window lengths.
_LEAST_ROOM = 3.0  # Times the spread in training.


def drift_variance(levels: Floats, groups: Ints, overlap: int, *, inert: bool = False) -> Floats:
    """The variance to allow for each column of consecutive windows, beyond its own.

    A short recording cannot show whether a level drifts. An `inert` one, such as a temperature, is
    then presumed to, and any other is presumed not to.
    """
    lengths = len(levels) / overlap
    lag = round(np.clip(lengths / len(np.unique(groups)) / 10, *_LAGS)) * overlap
    together = groups[lag:] == groups[:-lag]
    if together.sum() < 2 * overlap:
        return np.zeros(levels.shape[1])
    away = levels - levels.mean(axis=0)
    variance = away.var(axis=0)
    correlation = (away[lag:] * away[:-lag])[together].mean(axis=0) / np.maximum(variance, 1e-12)
    doubt = (4 if inert else -2) / np.sqrt(lengths)
    drifting = np.clip(2 * (correlation + doubt - _SLOW), 0, 1)
    # A random walk spreads with the root of its time, and a voyage outlasts the training data.
    room = max(_VOYAGE / lengths if inert else 0, _LEAST_ROOM**2)
    # A steady slope, such as a battery's, goes further still.
    slope = (away[lag:] - away[:-lag])[together].mean(axis=0) * overlap / lag
    allowed: Floats = (room * variance + (slope * _VOYAGE) ** 2) * drifting
    return allowed
