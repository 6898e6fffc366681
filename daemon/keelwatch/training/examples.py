"""Training windows, cut by the same stages that will later serve the model."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from keelwatch.networks.base import Shape


@dataclass(frozen=True)
class Examples:
    shape: Shape
    values: NDArray[np.float32]
    """Windows by channels by rows, normalized, in time order within each group."""
    trusted: NDArray[np.float32]
    labels: NDArray[np.int64]
    groups: NDArray[np.int64]
    """The recording of each window."""
    healthy: int | None = None
    """The label that means healthy, if there is one."""
