from keelwatch.messages import SECOND
from keelwatch.service.load import Load


def after(load, lags, *, idle=False):
    for lag in lags:
        load.read(lag and lag * SECOND)
        if idle:
            load.caught_up()
        load.review(max_lag=5)
    return load.overloaded


def test_a_backlog_that_shrinks_is_not_overload():
    assert not after(Load(), [600, 500, 400, 300, 200, 100])


def test_a_log_is_never_overload():
    assert not after(Load(), [None] * 10)


def test_a_source_whose_stamps_are_old_is_not_overload_while_the_service_has_time_to_spare():
    assert not after(Load(), [10, 11, 12, 13, 14], idle=True)


def test_a_lag_that_grows_is_overload_until_the_service_keeps_up_again():
    load = Load()
    assert after(load, [4, 6, 7, 8])
    assert after(load, [1, 1, 1, 1])
    assert not after(load, [1, 1, 1], idle=True)
