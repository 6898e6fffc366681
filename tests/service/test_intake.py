from msgspec.structs import replace

from benchmarks.service import rig
from keelwatch.messages import SECOND
from keelwatch.service.conditions import Conditions
from keelwatch.service.intake import MAX_SOURCES, Intake
from keelwatch.transport.frames import pack
from keelwatch.transport.wire import encode


def offer(intake, seq, oldest=0, source="tank", **fields):
    frame = pack(replace(rig.tank(seq, 1), source=source), run="r", seq=seq)
    return intake.accept(b"peer", [encode(replace(frame, oldest=oldest, **fields))], SECOND)


def test_a_block_is_taken_once_and_acknowledged_only_when_told_that_it_is_safe():
    intake = Intake(Conditions())
    assert [bool(offer(intake, seq)) for seq in (0, 1, 0, 1)] == [True, True, False, False]
    assert not intake.replies
    intake.acknowledge()
    assert [ack.next for _, ack in intake.replies] == [2]


def test_duplicates_are_known_across_a_restart():
    before = Intake(Conditions())
    offer(before, 0)
    after = Intake(Conditions(), before.cursors)
    assert [bool(offer(after, seq)) for seq in (0, 1)] == [False, True]


def test_a_skipped_block_is_asked_for_once():
    intake = Intake(Conditions())
    assert [bool(offer(intake, seq)) for seq in (0, 2, 3, 1, 2)] == [True, False, False, True, True]
    assert [ack.resend for _, ack in intake.replies] == [1]


def test_only_blocks_that_the_adapter_dropped_count_as_lost():
    assert offer(Intake(Conditions()), 50, oldest=50, dropped=0).lost == 0
    assert offer(Intake(Conditions()), 50, oldest=50, dropped=8).lost == 8
    assert offer(Intake(Conditions()), 50, oldest=50).lost == 50


def test_a_bad_frame_is_counted_with_its_cause_and_place_and_is_no_alarm():
    intake = Intake(conditions := Conditions())
    assert not offer(intake, 0, values=b"abc")
    assert intake.bad_frames == 1
    assert intake.last_bad_frame.startswith("source 'tank', block 0: `values` has 3 bytes")
    assert offer(intake, 0)
    assert conditions.changes(SECOND) == []


def test_the_number_of_sources_is_limited():
    intake = Intake(Conditions())
    taken = [bool(offer(intake, 0, source=f"s{number}")) for number in range(MAX_SOURCES + 1)]
    assert taken == [True] * MAX_SOURCES + [False]
    assert "which is the limit" in intake.replies[0][1].error


def test_a_live_backlog_that_arrives_all_at_once_is_no_flood():
    intake = Intake(conditions := Conditions())
    assert all(offer(intake, seq, sent=1000 * SECOND) for seq in range(2100))
    assert conditions.changes(SECOND) == []
