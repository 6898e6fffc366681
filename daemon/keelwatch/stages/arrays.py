"""Array idioms that several stages share. Time always runs along the last axis."""

import numpy as np

from keelwatch.messages import Bools, Floats, Ints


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


def hold(values: Floats, present: Bools, carried: Floats) -> Floats:
    """Each channel's latest present value at each place, starting from `carried`."""
    if present.all():
        return values
    padded = np.concatenate((carried[:, None], values), axis=1)
    return np.take_along_axis(padded, last_true(present) + 1, axis=1)


def wrap(change: Floats, turn: Floats) -> Floats:
    """Take changes of angle the short way round, in place. `turn` is 0 for other channels."""
    if len(angles := np.flatnonzero(turn)):
        whole = turn[angles, None]
        change[..., angles, :] -= whole * np.round(change[..., angles, :] / whole)
    return change
