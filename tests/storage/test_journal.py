import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import msgspec
import pytest

from keelwatch.errors import KeelwatchError
from keelwatch.messages import Alarm
from keelwatch.stages.lifecycle import LifecycleState
from keelwatch.storage import journal as module
from keelwatch.storage.journal import FILE, Journal


def alarm(seq):
    fields = {"id": "leak", "active": True, "kind": "fault", "label": "leak", "change": "raised"}
    return Alarm(**fields, seq=seq, elapsed=seq / 2, utc=None)


def opened(folder, boot="first"):
    return Journal(folder, runtime=folder, boot=boot)


def seqs(journal, after=0, limit=100):
    return [each.seq for each in journal.since(after, limit)]


@pytest.fixture
def journal(tmp_path):
    journal = opened(tmp_path)
    journal.append([alarm(1), alarm(2), alarm(3)], {"note": b"kept"})
    yield journal
    journal.close()


@pytest.fixture
def blocker(journal):
    """Holds the write lock, which the journal can no more get past than a full disk."""
    with closing(sqlite3.connect(journal.path)) as other:
        other.execute("BEGIN IMMEDIATE")
        yield other


def test_alarms_state_and_epoch_outlast_an_orderly_reboot(tmp_path, journal):
    journal.close()
    with closing(opened(tmp_path, boot="second")) as again:
        assert (again.epoch, again.latest, again.state["note"]) == (journal.epoch, 3, b"kept")
        assert seqs(again, 1, limit=1) == [2]


def test_after_a_power_cut_the_numbers_go_on_in_a_new_epoch(tmp_path, journal):
    with closing(opened(tmp_path, boot="second")) as again:
        assert again.epoch != journal.epoch
        assert (again.epoch_start, again.loss, seqs(again)) == (4, "", [1, 2, 3])


def test_an_alarm_that_cannot_be_written_goes_out_waits_and_is_written_later(journal, blocker):
    assert not journal.append([alarm(4)], {"note": b"newer"})[0].durable
    assert "locked" in journal.trouble
    assert [each.durable for each in journal.since(2, 9)] == [True, False]
    blocker.rollback()
    journal.append([], {})
    assert [each.durable for each in journal.since(2, 9)] == [True, True]
    assert (journal.trouble, dict(blocker.execute("SELECT * FROM state"))["note"]) == ("", b"newer")


def test_the_memory_for_waiting_alarms_is_bounded(journal, blocker):
    journal.append([alarm(seq) for seq in range(4, module.MAX_WAITING + 14)], {})
    assert seqs(journal, 2, limit=2) == [3, 14]


def test_a_number_published_but_never_saved_is_not_used_again_in_its_epoch(journal, blocker):
    journal.append([alarm(4)], {})
    blocker.rollback()
    with closing(opened(journal.path.parent)) as after_a_crash:
        assert after_a_crash.epoch != journal.epoch
        assert "alarms 4 to 4 were lost" in after_a_crash.loss


def test_the_loss_of_the_write_ahead_log_is_noticed(tmp_path, journal):
    (copy := tmp_path / "copy").mkdir()
    for name in (FILE, "seq.3"):
        shutil.copy(tmp_path / name, copy)
    with closing(opened(copy)) as without_its_log:
        assert "alarms 1 to 3 were lost" in without_its_log.loss


@pytest.mark.parametrize("keep", [0, 50, 5000])
@pytest.mark.parametrize("filler", [b"", b"\xff" * 9000], ids=["cut", "overwritten"])
def test_a_damaged_journal_is_set_aside_whole(tmp_path, journal, keep, filler):
    journal.close()
    journal.path.write_bytes(damaged := journal.path.read_bytes()[:keep] + filler)
    with closing(opened(tmp_path)) as fresh:
        assert (fresh.latest, fresh.trouble) == (0, "")
        assert fresh.epoch != journal.epoch
        assert "damaged-0001.sqlite" in fresh.loss
        assert fresh.append([alarm(1)], {})[0].durable
    assert (tmp_path / "damaged-0001.sqlite").read_bytes() == damaged


def test_only_the_last_few_damaged_journals_are_kept(tmp_path):
    for _ in range(5):
        (tmp_path / FILE).write_text("rubbish" * 100)
        opened(tmp_path).close()
    assert sorted(path.stem[-1] for path in tmp_path.glob("damaged-*")) == ["3", "4", "5"]


def test_a_newer_journal_is_refused_and_left_untouched(tmp_path):
    with closing(sqlite3.connect(tmp_path / FILE)) as db:
        db.execute("PRAGMA user_version = 2")
    before = (tmp_path / FILE).read_bytes()
    with pytest.raises(KeelwatchError, match="newer Keelwatch"):
        opened(tmp_path)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_a_journal_of_format_1_still_opens(tmp_path):
    shutil.copy(Path(__file__).parent / "formats/journal-1.sqlite", tmp_path / FILE)
    with closing(opened(tmp_path)) as old:
        changes = [each.change for each in old.since(0, 9)]
        state = msgspec.msgpack.decode(old.state["lifecycle"], type=LifecycleState)
    assert changes == ["raised", "cleared", "raised", "acknowledged"]
    assert state.entries["tank/high"].state == "acknowledged"
