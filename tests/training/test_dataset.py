import re

import pytest

from keelwatch.errors import KeelwatchError
from keelwatch.messages import SECOND
from keelwatch.training.dataset import Recording, list_recordings
from tests.sources.files import write

LOG = "time,x,label\n" + "".join(f"{1_700_000_000 + row},{row},0\n" for row in range(10))
MANIFEST = "file,label,start,end,severity,group\nlogs/é.csv,Worn,2.5,6,0.007,rig\n"


def listed(data):
    return [(each.path.name, each.label) for each in list_recordings(data)]


def test_subfolders_are_labels_and_clutter_is_ignored(tmp_path):
    clutter = ["README.txt", "Normal/._a.csv", "Normal/~$a.csv", ".git/x.csv", "Worn/photo.jpg"]
    for name in ["Normal/a.CSV", "Worn/june/b.csv", *clutter]:
        write(tmp_path, LOG, name)
    assert listed(tmp_path) == [("a.CSV", "Normal"), ("b.csv", "Worn")]


def test_a_plain_folder_or_one_log_is_healthy(tmp_path):
    path = write(tmp_path, LOG)
    assert listed(tmp_path) == listed(path) == [("log.csv", "normal")]


def test_a_log_with_no_label_among_labelled_ones_is_refused(tmp_path):
    write(tmp_path, LOG, "normal/a.csv")
    write(tmp_path, LOG, "stray.csv")
    with pytest.raises(KeelwatchError, match=r"stray\.csv: it has no label"):
        list_recordings(tmp_path)


@pytest.mark.parametrize("label", ["unknown", "Cannot_Assess"])
def test_verdicts_cannot_be_labels(tmp_path, label):
    write(tmp_path, LOG, f"{label}/a.csv")
    with pytest.raises(KeelwatchError, match="rename the label"):
        list_recordings(tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        MANIFEST,
        "\ufeff" + MANIFEST.replace("\n", "\r\n").replace("/", "\\"),
        MANIFEST.replace(",", ";").replace("2.5", "2,5").replace("0.007", "0,007"),
        "Trials,,\n\n" + MANIFEST.replace("file,label,start", " File , LABEL,Start [s]") + ",,,\n",
        MANIFEST.replace("é", "e\u0301").replace("group\n", "group\n-,-,s,s,-,-\n"),
        "group,notes,severity,end,start,label,file\nrig,loud,0.007,6,2.5,Worn,logs/é.csv",
    ],
)
def test_a_manifest_reads_the_same_however_it_is_saved(tmp_path, text):
    log = write(tmp_path, LOG, "logs/é.csv")
    expected = [Recording(log, "Worn", 2.5, 6, 0.007, "rig")]
    assert list_recordings(write(tmp_path, text, "trials.csv")) == expected
    assert list_recordings(tmp_path) == expected


def test_labels_that_differ_in_case_are_one_class(tmp_path):
    write(tmp_path, LOG)
    manifest = write(tmp_path, "file,label\nlog.csv,Worn\nlog.csv,worn\n", "trials.csv")
    assert {label for _, label in listed(manifest)} == {"Worn"}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("é", "b", "line 2: no such file"),
        ("Worn", "", "every `label` is empty"),
        ("Worn", "normal\0", "line 2: a label is at most 128 printable"),
        ("2.5", "soon", "line 2: `soon` in column `start` is not a number"),
        ("2.5", "7", "line 2: `start` must be below `end`"),
        ("start", "strat", "line 1: unknown column 'strat'; did you mean `start`?"),
        ("start", "start (min)", "line 1: `start` must be in seconds"),
        ("label", "what", "line 1: a manifest needs a `label` column"),
    ],
)
def test_a_bad_manifest_names_the_line(tmp_path, old, new, message):
    write(tmp_path, LOG, "logs/é.csv")
    with pytest.raises(KeelwatchError, match=re.escape(message)):
        list_recordings(write(tmp_path, MANIFEST.replace(old, new), "trials.csv"))


def test_a_stretch_includes_its_start_but_not_its_end(tmp_path):
    (block,) = Recording(write(tmp_path, LOG), "normal", 2, 5).blocks(None)
    assert block.values[:, 0].tolist() == [2, 3, 4]
    assert (block.times[0], block.utc) == (0, 1_700_000_002 * SECOND)


def test_a_stretch_beyond_the_log_is_refused(tmp_path):
    with pytest.raises(KeelwatchError, match=r"no rows from 20 s .* runs to 9 s"):
        list(Recording(write(tmp_path, LOG), "normal", 20).blocks(None))
