import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from benchmarks.service import rig
from keelwatch import Block
from keelwatch.messages import SECOND
from keelwatch.service.gather import Gathering
from keelwatch.service.timeline import Placed
from keelwatch.storage.recording import Gap, Placement


def placed(source, first, *, fresh=False, lost=0):
    return Placed(replace(rig.tank(first, 5), source=source), 0, fresh, False, None, lost)


@given(st.lists(st.sampled_from("abc"), max_size=40), st.integers(0, 4 * SECOND))
def test_joining_keeps_every_row_in_order_and_no_block_spans_the_horizon(sources, horizon):
    gathering, rows = Gathering(horizon), dict.fromkeys("abc", 0)
    for source in sources:
        gathering.add(placed(source, rows[source]))
        rows[source] += 5
        if gathering.full:
            break
    blocks = list(gathering.records(7))
    for source, count in rows.items():
        own = [row for each in blocks if each.source == source for row in each.values[:, 1]]
        assert own == list(range(count))
    assert all(len(each.times) == 5 or np.ptp(each.times) < horizon for each in blocks)


def test_waiting_blocks_become_one_but_none_is_joined_across_a_gap():
    gathering = Gathering(60 * SECOND)
    for each in placed("a", 0, fresh=True), placed("a", 5), placed("a", 20, lost=2):
        gathering.add(each)
    records = list(gathering.records(7))
    assert [type(each) for each in records] == [Placement, Block, Gap, Block]
    assert (len(records[1].times), records[1].arrival, gathering.full) == (10, 7, True)
