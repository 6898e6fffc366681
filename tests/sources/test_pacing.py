import time

import numpy as np
import pytest

from keelwatch.errors import KeelwatchError
from keelwatch.messages import SECOND, Block
from keelwatch.sources.pacing import paced

ROWS = np.arange(200)
BLOCK = Block(source="log", channels=("x",), times=ROWS * SECOND // 10, values=ROWS[:, None] * 1.0)


def test_no_row_comes_before_it_is_due_and_none_is_lost():
    started, pieces = time.monotonic_ns(), []
    for piece in paced([BLOCK], 100):
        assert time.monotonic_ns() - started >= piece.times[-1] / 100
        pieces.append(piece)
    assert len(pieces) == 4
    np.testing.assert_array_equal(np.concatenate([p.values for p in pieces]), BLOCK.values)


@pytest.mark.parametrize("speed", [0, -1, float("nan")])
def test_a_speed_must_be_positive(speed):
    with pytest.raises(KeelwatchError, match="speed"):
        next(paced([BLOCK], speed))
