from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from keelwatch.messages import SECOND
from keelwatch.training.folds import split, window_folds
from tests.stages.rig import Log
from tests.training.pump import take_of

WINDOW = 2 * SECOND


def take(name, label="normal", seconds=20, group=None):
    return take_of(Log(seconds, "ab", seed=list(name.encode())), label, name, group)


def samples(takes):
    return [(each.name, int(time)) for each in takes for time in each.blocks[0].times]


def names(takes):
    return {each.name for each in takes}


@given(
    st.lists(st.tuples(st.sampled_from("xyz"), st.integers(5, 30)), min_size=1, max_size=10),
    st.integers(2, 12),
    st.integers(0, 9),
)
def test_no_sample_is_on_both_sides_or_tested_twice_and_every_class_is_trained(logs, folds, seed):
    takes = [take(str(n), label, seconds) for n, (label, seconds) in enumerate(logs)]
    counts, tested = Counter(label for label, _ in logs), Counter()
    for train, test in split(takes, folds, seed, WINDOW):
        assert not set(samples(train)) & set(samples(test))
        assert not names(train) & names(each for each in test if counts[each.label] > 1)
        assert {each.label for each in train if each.seconds * SECOND >= WINDOW} == set(counts)
        tested.update(samples(test))
    splittable = [each for each in takes if counts[each.label] > 1 or each.seconds > 9]
    assert tested == Counter(samples(splittable))


def test_each_fold_tests_an_even_share_of_each_class_and_the_seed_decides_which():
    takes = [take(f"{label}{n}", label) for label in "xy" for n in range(6)]

    def tests(seed):
        return [names(test) for _, test in split(takes, 3, seed, WINDOW)]

    assert [sorted(name[0] for name in fold) for fold in tests(0)] == [list("xxyy")] * 3
    assert tests(0) == tests(0) != tests(1)


def test_more_folds_than_recordings_leaves_one_out():
    takes = [take(name) for name in "abc"]
    assert [len(test) for _, test in split(takes, 10, 0, WINDOW)] == [1, 1, 1]


def test_groups_stay_together_and_so_do_groups_that_share_a_copy():
    takes = [take(f"{day}{n}", group=day) for day in "abcd" for n in range(2)]
    takes.append(replace(takes[0], name="copy", group="b"))
    folds = [names(test) for _, test in split(takes, 4, 0, WINDOW)]
    assert sorted(map(sorted, folds)) == [
        ["a0", "a1", "b0", "b1", "copy"],
        ["c0", "c1"],
        ["d0", "d1"],
    ]


def test_a_lone_recording_is_split_in_time_with_a_gap():
    (before, after), (test,) = list(split([take("a", seconds=60)], 3, 0, WINDOW))[1]
    assert test.start - before.end >= WINDOW
    assert after.start - test.end >= WINDOW


def test_a_short_lone_recording_has_fewer_parts_so_that_each_can_raise_an_alarm():
    parts = [test.seconds for _, (test,) in split([take("a", seconds=15)], 10, 0, WINDOW)]
    assert len(parts) == 3
    assert min(parts) > 4


@given(st.lists(st.integers(40, 90), min_size=1, max_size=6), st.integers(1, 8))
def test_held_out_windows_share_no_sample_with_fitted_ones(sizes, overlap):
    groups = np.repeat(range(len(sizes)), sizes)
    held_count = np.zeros(len(groups))
    for fitted, held in window_folds(np.zeros_like(groups), groups, overlap, 5, 0):
        near = np.abs(np.flatnonzero(fitted)[:, None] - np.flatnonzero(held)) < overlap
        assert not (near & (groups[fitted][:, None] == groups[held])).any()
        held_count += held
    assert (held_count == 1).all()


def test_a_brief_class_is_still_fitted_in_every_fold():
    labels = np.repeat([0, 1], [200, 8])
    folds = list(window_folds(labels, labels, 10, 5, 0))
    assert [set(labels[fitted]) for fitted, _ in folds] == [{0, 1}] * 5
