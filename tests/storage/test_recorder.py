import shutil
from pathlib import Path

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace

from keelwatch.config.service import RecordingSettings
from keelwatch.errors import KeelwatchError
from keelwatch.messages import Block, Command, Finding, Scores, Tick
from keelwatch.service.playback import recorded_blocks, replay_recording
from keelwatch.storage import recording
from keelwatch.storage.recorder import RETRY_TIME, Recorder
from keelwatch.storage.recording import Gap, Header, Health, Placement, Segment, segments

HEADER = Header(
    pipeline={}, models={}, bundles={}, snapshot=b"", run="r", boot="b", epoch="e", seq=0, utc=0
)
NOISE = Block(
    source="s",
    channels=("x",),
    times=np.arange(4000) - 7,
    values=np.random.default_rng(0).random((4000, 1)),
    arrival=5,
)


def recorder_in(folder, **settings):
    return Recorder(folder, RecordingSettings(**{"quota_mb": 1, "min_free_mb": 0} | settings))


def fill(recorder, count, bundles=None):
    """Segments of about 30 kB."""
    for _ in range(count):
        header = replace(HEADER, bundles={digest: digest for digest in bundles or ()})
        recorder.begin(header, bundles or {}, now=0)
        recorder.write(NOISE)
    recorder.close()


def numbers(folder):
    return [int(path.stem) for path in segments(folder)]


def test_every_kind_of_record_comes_back_as_it_went_in(tmp_path):
    records = [
        NOISE,
        Scores(monitor="m", serial=1, values=np.ones((2, 3), np.float32)),
        Scores(monitor="m", serial=2, values=None, failure="shed"),
        Tick(3, utc=4),
        Command(action="shelve", id="leak", seconds=9),
        Finding(id="system/lag", active=True, kind="system", label="lag"),
        Health(1, {"host.cpu": 2.0}),
        Placement("s", "r", -5),
        Gap("s", 3),
    ]
    (recorder := recorder_in(tmp_path)).begin(HEADER, {}, now=0)
    for record in records:
        recorder.write(record)
    recorder.close()
    segment = Segment(segments(tmp_path)[0])
    assert segment.header() == HEADER
    for back, record in zip(segment.records(), records, strict=True):
        assert type(back) is type(record)
        np.testing.assert_equal(msgspec.structs.astuple(back), msgspec.structs.astuple(record))


@pytest.mark.parametrize("junk", [b"", bytes(64)], ids=["cut", "zeroed"])
def test_after_a_power_cut_at_any_byte_all_before_the_torn_tail_is_read(tmp_path, junk):
    frames = [recording.frame([Tick(time)]) for time in range(4)]
    ends = np.cumsum([len(each) for each in (recording.frame(HEADER), *frames)])
    whole = recording.frame(HEADER) + b"".join(frames)
    for cut in range(len(whole) + 1):
        (tmp_path / "torn").write_bytes(whole[:cut] + junk)
        segment, complete = Segment(tmp_path / "torn"), int((ends <= cut).sum())
        assert (segment.header() is not None) == (complete > 0)
        assert list(segment.records()) == [Tick(time) for time in range(complete - 1)]


def test_the_quota_holds_and_the_minutes_around_an_alarm_go_last(tmp_path):
    recorder = recorder_in(tmp_path)
    fill(recorder, 5)
    recorder.mark_incident()
    fill(recorder, 45)
    fill(recorder_in(tmp_path), 50)
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= 1e6
    assert numbers(tmp_path)[:3] == [4, 5, 6]
    assert numbers(tmp_path)[3:] == list(range(numbers(tmp_path)[3], 101))


def test_the_quota_holds_when_everything_is_an_incident(tmp_path):
    recorder = recorder_in(tmp_path)
    for _ in range(50):
        fill(recorder, 1)
        recorder.mark_incident()
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= 1e6
    assert len(list(tmp_path.glob("*.keep"))) == len(numbers(tmp_path)) > 20


def test_below_the_floor_recording_stops_says_so_spares_the_incidents_and_resumes(tmp_path):
    recorder = recorder_in(tmp_path)
    fill(recorder, 2)
    recorder.mark_incident()
    fill(recorder, 6)
    roomy = recorder.settings
    recorder.settings = replace(roomy, min_free_mb=shutil.disk_usage(tmp_path).total / 1e6)
    recorder.begin(HEADER, {}, now=0)
    recorder.write(NOISE)
    recorder.sync()
    assert "MB is free" in recorder.trouble
    assert numbers(tmp_path) == [1, 2, 3, 7, 8]
    recorder.settings = roomy
    assert (recorder.due(1), recorder.due(RETRY_TIME)) == (False, True)
    fill(recorder, 1)
    assert (recorder.trouble, numbers(tmp_path)[-1]) == ("", 9)


def test_a_bundle_is_kept_exactly_as_long_as_a_segment_names_it(tmp_path):
    (bundle := tmp_path / "bundle").mkdir()
    (bundle / "manifest.json").write_text("{}")
    folder = tmp_path / "recordings"
    fill(recorder_in(folder), 1, {"abc": bundle})
    fill(recorder_in(folder), 5)
    assert (folder / "bundles/abc/manifest.json").read_text() == "{}"
    fill(recorder_in(folder), 40)
    assert not (folder / "bundles/abc").exists()


def test_recording_goes_on_if_someone_deletes_the_folder(tmp_path):
    (recorder := recorder_in(tmp_path / "box")).begin(HEADER, {}, now=0)
    shutil.rmtree(tmp_path / "box")
    recorder.sync()
    assert recorder.due(1)
    fill(recorder, 1)
    assert numbers(tmp_path / "box") == [1]


def test_a_newer_recording_is_refused(tmp_path):
    (tmp_path / "1.kwr").write_bytes(recording.frame(replace(HEADER, version=2)))
    with pytest.raises(KeelwatchError, match="newer Keelwatch"):
        Segment(tmp_path / "1.kwr").header()


def test_a_recording_of_format_1_still_opens_and_replays():
    path = Path(__file__).parent / "formats/recording-1.kwr"
    changes = [alarm.change for alarm in replay_recording(path)]
    assert changes == ["raised", "cleared", "raised", "acknowledged"]
    blocks = recorded_blocks(path)
    assert np.concatenate([block.values[:, 1] for block in blocks]).tolist() == list(range(160))
