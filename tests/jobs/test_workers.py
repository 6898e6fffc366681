import pytest

from keelwatch.errors import KeelwatchError
from keelwatch.jobs import open_workers
from tests.jobs.chores import die_if_zero, die_once, square


def test_results_come_in_order_and_an_error_comes_in_its_turn(spread):
    with open_workers(**spread) as workers:
        results = workers.map(square, [*range(30), -1, 2])
        assert [next(results) for _ in range(30)] == [n * n for n in range(30)]
        with pytest.raises(ValueError, match="negative"):
            next(results)


def test_a_killed_worker_loses_nothing(spread, tmp_path):
    names = ["a", "b", "victim", "c", "d"]
    with open_workers(**spread) as workers:
        assert list(workers.map(die_once, [tmp_path / name for name in names])) == names
    assert (tmp_path / "victim").exists()


def test_an_item_that_kills_every_worker_is_given_up_alone():
    with open_workers(2) as workers:
        results = workers.map(die_if_zero, [1, 0, 2], lambda _, why: why)
        assert list(results) == [1, "its worker died 3 times, perhaps for lack of memory", 2]


def test_cores_and_a_cluster_together_are_refused():
    with pytest.raises(KeelwatchError, match="either"), open_workers(2, "tcp://127.0.0.1:1"):
        pass
