"""Array idioms that several stages share. Time always runs along the last axis."""

import numpy as np
from numpy.typing import NDArray

from keelwatch.messages import Bools, Floats, Ints


def total(values: Floats) -> Floats:
    """Along a short axis, this is several times as fast as `sum`."""
    sums: Floats = np.einsum("...j->...", values)
    return sums


def tally(mask: Bools) -> Ints:
    """How many are true."""
    if mask.shape[-1] > 255:
        return np.array(
            [np.count_nonzero(each) for each in mask.reshape(-1, mask.shape[-1])]
        ).reshape(mask.shape[:-1])
    counts: Ints = np.einsum("...j->...", mask.view(np.uint8)).astype(np.int64)
    return counts


def changes[T: np.number](values: NDArray[T], carried: NDArray[T]) -> NDArray[T]:
    """Each value less the one before it, which for the first is `carried`."""
    steps = np.empty(values.shape, values.dtype)
    np.subtract(values[:, 1:], values[:, :-1], out=steps[:, 1:])
    steps[:, 0] = values[:, 0] - carried
    return steps


def last_true(mask: Bools) -> Ints:
    """For each place, the index of the latest true at or before it, or -1."""
    return np.maximum.accumulate(np.where(mask, np.arange(mask.shape[-1]), -1), axis=-1)


def next_true(mask: Bools) -> Ints:
    """For each place, the index of the first true at or after it, or the length."""
    first: Ints = mask.shape[-1] - 1 - last_true(mask[..., ::-1])[..., ::-1]
    return first


def run_length(mask: Bools, carried: Ints) -> Ints:
    """How many trues in a row end at each place, when `carried` of them came before the first."""
    last = last_true(~mask)
    length: Ints = np.arange(mask.shape[-1]) - last + (last < 0) * carried[..., None]
    return length


def pick[T: np.generic](values: NDArray[T], places: Ints) -> NDArray[T]:
    """Each channel's values at its own row of `places`, or at one row that serves them all."""
    starts = values.shape[1] * np.arange(len(values))[:, None]
    shared = len(places) == 1
    picked: NDArray[T] = values.take(places[0], axis=1) if shared else values.take(starts + places)
    return picked


def hold[T: np.generic](values: NDArray[T], present: Bools, carried: NDArray[T]) -> NDArray[T]:
    """Each channel's latest present value at each place, starting from `carried`."""
    if present.all():
        return values
    padded = np.concatenate((carried[:, None], values), axis=1)
    return pick(padded, last_true(present) + 1)


def wrap(change: Floats, turn: Floats) -> Floats:
    """Take changes of angle the short way round, in place. `turn` is 0 for other channels."""
    if len(angles := turn.nonzero()[0]):
        whole = turn[angles, None]
        change[..., angles, :] -= whole * np.round(change[..., angles, :] / whole)
    return change
