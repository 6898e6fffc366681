import select
import subprocess
import sys
import threading
from contextlib import ExitStack, closing

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keelwatch.config.inference import InferenceSettings
from keelwatch.inference.batcher import MAX_HUNG_CALLS, Batcher
from keelwatch.messages import Windows
from tests.inference.helpers import small_spec

NEVER = 60.0
"""A deadline longer than any test is willing to wait."""
THROW, NAN, HANG, MISSHAPEN = -1, -2, -3, -4


class Echo:
    """Scores a window with its first value, or misbehaves as that value says."""

    spec, device, fallback = small_spec(), "cpu", ""

    def __init__(self):
        self.sizes = []
        self.released = threading.Event()

    def __call__(self, values, trusted):
        self.sizes.append(len(values))
        marks = values[:, 0, :1]
        if THROW in marks:
            raise ValueError("out of cheese")
        if HANG in marks:
            self.released.wait()
        return np.where(marks == NAN, np.nan, marks).repeat(2 if MISSHAPEN in marks else 7, 1)


def windows(monitor, *marks, serial=0):
    values = np.ones((len(marks), 3, 32), np.float32) * np.float32(marks)[:, None, None]
    return Windows(monitor=monitor, serial=serial, values=values, trusted=values[:, :, 0])


def gather(batcher, count):
    answers = []
    while len(answers) < count:
        assert select.select([batcher], [], [], 20)[0], "no answer came"
        ready = batcher.collect()
        assert ready
        answers += ready
    assert not select.select([batcher], [], [], 0)[0]
    return answers


def ask(batcher, mark):
    batcher.submit(windows("a", mark))
    return gather(batcher, 1)[0]


@pytest.fixture
def echo():
    return Echo()


@pytest.fixture
def start(echo):
    with ExitStack() as stack:

        def start(scorers, **settings):
            return stack.enter_context(closing(Batcher(scorers, InferenceSettings(**settings))))

        yield start
        echo.released.set()


@settings(max_examples=40)
@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 20))), st.integers(1, 16))
def test_every_submission_gets_its_own_scores_in_order(submissions, max_batch):
    shared = Echo()
    scorers = {"a": shared, "b": shared, "c": Echo()}
    with closing(Batcher(scorers, InferenceSettings(max_batch=max_batch))) as batcher:
        expected = []
        for serial, (monitor, count) in enumerate(submissions):
            marks = list(range(100 * serial, 100 * serial + count))
            batcher.submit(windows(monitor, *marks, serial=serial))
            expected.append((monitor, serial, marks))
        answers = gather(batcher, len(expected))
        assert [(a.monitor, a.serial, a.values[:, 0].tolist()) for a in answers] == expected
        assert batcher.pending == 0
    assert max(shared.sizes, default=0) <= max_batch


def test_monitors_that_share_a_model_go_in_one_batch_once_all_are_there(start, echo):
    batcher = start(dict.fromkeys("abc", echo), max_wait=NEVER)
    for monitor in "abc":
        batcher.submit(windows(monitor, 1))
    gather(batcher, 3)
    assert echo.sizes == [3]


def test_a_lone_monitor_does_not_wait_for_the_deadline(start, echo):
    assert ask(start({"a": echo, "b": Echo()}, max_wait=NEVER), 1).failure == ""


def test_a_full_batch_does_not_wait_for_the_deadline(start, echo):
    batcher = start({"a": echo, "b": echo}, max_wait=NEVER, max_batch=2)
    batcher.submit(windows("a", 1, 2))
    assert gather(batcher, 1)[0].failure == ""


def test_an_absent_monitor_holds_the_others_only_until_the_deadline(start, echo):
    assert ask(start({"a": echo, "b": echo}, max_wait=0.01), 1).failure == ""


def test_windows_beyond_the_bound_are_shed_and_keep_their_place(start, echo):
    batcher = start({"a": echo}, max_pending=4, timeout=NEVER)
    assert not batcher.busy
    for serial, mark in enumerate([HANG, 1, 2, 3, 4, 5]):
        batcher.submit(windows("a", mark, serial=serial))
    assert (batcher.pending, batcher.busy, batcher.collect()) == (4, True, [])
    echo.released.set()
    answers = gather(batcher, 6)
    assert [each.serial for each in answers] == list(range(6))
    assert [each.values is None for each in answers] == [False] * 4 + [True] * 2
    assert "shed" in answers[-1].failure
    assert ask(batcher, 6).failure == ""


def test_a_backlog_larger_than_the_bound_is_scored_whole(start, echo):
    batcher = start({"a": echo}, max_pending=4)
    batcher.submit(windows("a", *range(100)))
    assert len(gather(batcher, 1)[0].values) == 100


@pytest.mark.parametrize(
    ("mark", "cause"),
    [(THROW, "out of cheese"), (NAN, "not finite"), (MISSHAPEN, "shape"), (HANG, "no answer")],
)
def test_a_model_that_misbehaves_gives_a_failure_and_then_recovers(start, echo, mark, cause):
    batcher = start({"a": echo}, timeout=1.0)
    answer = ask(batcher, mark)
    assert answer.values is None
    assert cause in answer.failure
    assert ask(batcher, 7).values[0, 0] == 7


def test_one_monitors_bad_scores_do_not_fail_the_rest_of_the_batch(start, echo):
    batcher = start({"a": echo, "b": echo}, max_wait=NEVER)
    batcher.submit(windows("a", NAN))
    batcher.submit(windows("b", 1))
    assert [each.values is None for each in gather(batcher, 2)] == [True, False]


def test_a_model_that_keeps_hanging_fails_at_once_until_a_call_returns(start, echo):
    before = set(threading.enumerate())
    batcher = start({"a": echo}, timeout=0.5)
    failures = [ask(batcher, HANG).failure for _ in range(MAX_HUNG_CALLS + 3)]
    assert failures[MAX_HUNG_CALLS:] == ["the model still hangs"] * 3
    hung = [each for each in set(threading.enumerate()) - before if each.name == "model"]
    assert len(hung) == MAX_HUNG_CALLS
    echo.released.set()
    for thread in hung:
        thread.join()
    assert ask(batcher, 7).failure == ""


def test_closing_leaves_no_thread(start, echo):
    before = set(threading.enumerate())
    batcher = start({"a": echo})
    ask(batcher, 1)
    batcher.close()
    for thread in set(threading.enumerate()) - before:
        thread.join(20)
        assert not thread.is_alive()


def test_a_hung_model_does_not_keep_the_process_alive(request):
    code = """
from tests.inference.test_batcher import *
echo = Echo()
batcher = Batcher({"a": echo}, InferenceSettings(timeout=3600))
batcher.submit(windows("a", HANG))
while not echo.sizes: pass
batcher.close()
"""
    result = subprocess.run([sys.executable, "-c", code], cwd=request.config.rootpath, timeout=60)
    assert result.returncode == 0
