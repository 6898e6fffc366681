"""Splits for cross-validation: by recording, or in time where a class has only one."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Final

import numpy as np

from keelwatch.messages import Bools, Ints
from keelwatch.training.takes import Take

IN_TIME: Final = -1
_SHORTEST_PART: Final = 2.25
"""In window lengths: one to fill the window, one for an alarm's delay, and a little over."""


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
    takes: Sequence[Take], folds: int, seed: int, window: int
) -> Iterator[tuple[list[Take], list[Take]]]:
    """Each fold's training and test takes, for windows of so many nanoseconds.

    A take that must be split in time has fewer parts than `folds` if it is short, and one that is
    too short for two is only trained on.
    """
    assigned = assign_folds([take.label for take in takes], groups_of(takes), folds, seed)
    for fold in range(folds):
        train: list[Take | None] = []
        test: list[Take | None] = []
        for take, own in zip(takes, assigned, strict=True):
            parts = min(folds, int((take.end - take.start) / (_SHORTEST_PART * window)))
            if own == IN_TIME and parts > max(fold, 1):
                start, end = np.linspace(take.start, take.end + 1, parts + 1)[fold : fold + 2]
                gap = min(window, (end - start) / 4)
                test.append(take.between(start, end))
                train += [take.between(-np.inf, start - gap), take.between(end + gap, np.inf)]
            else:
                (test if own == fold else train).append(take)
        if any(test):
            yield list(filter(None, train)), list(filter(None, test))


def groups_of(takes: Sequence[Take]) -> list[str]:
    """Each take's group, with any groups that hold copies of one recording joined into one."""
    groups, first = [take.group for take in takes], dict[str, int]()
    for index, take in enumerate(takes):
        kept, joined = groups[first.setdefault(take.fingerprint, index)], groups[index]
        if kept != joined:
            groups = [kept if group == joined else group for group in groups]
    return groups


def window_folds(
    labels: Ints, groups: Ints, overlap: int, folds: int, seed: int
) -> Iterator[tuple[Bools, Bools]]:
    """For choices made inside training: masks of the windows to fit on, and of those held out.

    `overlap` consecutive windows share a sample. None is shared between the two masks, except in
    a class so brief that it could otherwise never be learned beside the others.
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
            fitted |= ~held & ~np.isin(labels, labels[fitted])
            yield fitted, held
