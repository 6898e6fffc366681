"""Splits for cross-validation: by recording, or in time where a class has only one."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Final

import numpy as np

from keelwatch.messages import Bools, Ints
from keelwatch.training.takes import Take

IN_TIME: Final = -1


def assign_folds(
    labels: Sequence[object], groups: Sequence[object], folds: int, seed: int, fewest: int = 2
) -> Ints:
    """A fold for each recording, with each class spread evenly and each group kept together.

    A class with under `fewest` groups cannot spare one, so its recordings are marked `IN_TIME`.
    """
    rng = np.random.default_rng(seed)
    chosen: dict[object, int] = {}
    scarce = set()
    for label in dict.fromkeys(labels):
        own = list(
            dict.fromkeys(g for g, each in zip(groups, labels, strict=True) if each == label)
        )
        if len(own) < fewest:
            scarce.add(label)
            continue
        for index in rng.permutation(len(own)):
            if own[index] not in chosen:
                mine = Counter(chosen[group] for group in own if group in chosen)
                sizes = Counter(chosen.values())
                chosen[own[index]] = min(range(folds), key=lambda f: (mine[f], sizes[f]))
    pairs = zip(labels, groups, strict=True)
    return np.array([IN_TIME if label in scarce else chosen[group] for label, group in pairs])


def split(
    takes: Sequence[Take], folds: int, seed: int, gap: int
) -> Iterator[tuple[list[Take], list[Take]]]:
    """Each fold's training and test takes. `gap` nanoseconds separate them within a recording."""
    # Copies of one recording count as one group, so that neither can be tested against the other.
    first_group: dict[str, str] = {}
    groups = [first_group.setdefault(take.fingerprint, take.group) for take in takes]
    assigned = assign_folds([take.label for take in takes], groups, folds, seed)
    for fold in range(folds):
        train: list[Take | None] = []
        test: list[Take | None] = []
        for take, own in zip(takes, assigned, strict=True):
            if own == IN_TIME:
                start, end = np.linspace(take.start, take.end + 1, folds + 1)[fold : fold + 2]
                test.append(take.between(start, end))
                train += [take.between(-np.inf, start - gap), take.between(end + gap, np.inf)]
            else:
                (test if own == fold else train).append(take)
        if any(test):
            yield list(filter(None, train)), list(filter(None, test))


def window_folds(
    labels: Ints, groups: Ints, overlap: int, folds: int, seed: int
) -> Iterator[tuple[Bools, Bools]]:
    """For choices made inside training: masks of the windows to fit on, and of those held out.

    `overlap` consecutive windows share a sample. None is shared between the two masks.
    """
    pairs, owner = np.unique(np.c_[labels, groups], axis=0, return_inverse=True)
    assigned = assign_folds(pairs[:, 0].tolist(), pairs[:, 1].tolist(), folds, seed, fewest=3)
    fold = assigned[owner]
    in_time = fold == IN_TIME
    for index in np.flatnonzero(assigned == IN_TIME):
        size = np.count_nonzero(owner == index)
        fold[owner == index] = np.arange(size) * folds // size
    for each in range(folds):
        held = fold == each
        reach = np.convolve(held & in_time, np.ones(2 * overlap - 1))[overlap - 1 :][: len(held)]
        fitted = ~held & ~(in_time & (reach > 0))
        if held.any() and fitted.any():
            yield fitted, held
