import numpy as np
from msgspec.structs import replace

from keelwatch.messages import SECOND, Block
from keelwatch.service.timeline import Timeline
from keelwatch.transport.frames import pack

YEAR = 365 * 86_400


def place(timeline, times, now, *, source="a", run="1", clock="log", sent=None, channel="x"):
    """Everything in seconds. Gives the placed block's times, and the placement."""
    times = np.rint(np.array(times) * SECOND).astype(np.int64)
    block = Block(source=source, channels=(channel,), times=times, values=np.ones((len(times), 1)))
    frame = pack(block, run=run, seq=0, clock=clock)
    frame = replace(frame, sent=None if sent is None else round(sent * SECOND))
    placed = timeline.place(frame, block, round(now * SECOND))
    return (placed.block.times / SECOND).tolist(), placed


def test_a_log_keeps_its_spacing_at_any_speed():
    timeline = Timeline()
    assert place(timeline, [0, 1], now=100)[0] == [100, 101]
    assert place(timeline, [2, 3600], now=100.01)[0] == [102, 3700]


def test_a_new_run_comes_after_all_that_a_fast_log_left():
    timeline = Timeline()
    place(timeline, [0, 3600], now=100)
    assert place(timeline, [0, 1], now=101, run="2")[0][0] > 3700
    assert place(timeline, [0, 1], now=102, source="b")[0][0] > 3701
    assert place(timeline, [7], now=103, source="c", clock="boot", sent=7)[0][0] > 3702


def test_logs_of_different_channels_that_start_together_stay_side_by_side():
    timeline = Timeline()
    first, _ = place(timeline, [0, 1], now=100)
    assert place(timeline, [0, 1], now=100.8, source="b", channel="y")[0] == first


def test_adapters_on_one_clock_stay_aligned_however_late_one_starts_or_restarts():
    timeline = Timeline()
    place(timeline, [10], now=500, clock="boot", sent=10)
    assert place(timeline, [20], now=900.3, source="b", clock="boot", sent=410)[0] == [510]
    assert place(timeline, [600], now=1090.01, run="2", clock="boot", sent=600)[0] == [1090]


def test_a_backlog_from_another_computer_is_placed_when_it_was_sampled():
    times, placed = place(Timeline(), [40], now=1000, clock="theirs", sent=100)
    assert (times, placed.lag) == ([940], 60 * SECOND)


def test_another_computers_drift_is_followed():
    timeline = Timeline()
    for now in range(0, 20_000, 2):
        theirs = now * (1 + 100e-6)  # Two seconds fast by the end.
        times, _ = place(timeline, [theirs], now=now, clock="theirs", sent=theirs)
    assert abs(times[0] - now) < 0.05


def test_a_source_whose_clock_is_set_by_years_goes_on_as_a_new_run():
    timeline = Timeline()
    runs = {place(timeline, [50 * YEAR], now=100)[1].block.run}
    for now, theirs in ((101, 57 * YEAR), (102, 0)):
        times, placed = place(timeline, [theirs], now=now)
        assert (times, placed.stepped) == ([now], True)
        runs.add(placed.block.run)
    assert len(runs) == 3
