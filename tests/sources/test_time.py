"""However a log tells the time, its rows come out in order and truly spaced."""

from datetime import UTC, datetime, timedelta, timezone
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keelwatch.config.load import load_pipeline
from keelwatch.config.logs import LogSettings
from keelwatch.config.pipeline import Channel, Monitor, Pipeline
from keelwatch.errors import KeelwatchError
from keelwatch.messages import SECOND
from keelwatch.sources import delimited
from keelwatch.sources.logs import Log, read_log
from tests.sources.files import read, write

START = datetime(2024, 1, 31, 23, 59, 30, tzinfo=UTC)
MOMENTS = [START + timedelta(seconds=row / 2) for row in range(120)]
EAST = timezone(timedelta(hours=5, minutes=30))


def at(rate, **logs):
    channels, monitors = {"x": Channel()}, {"m": Monitor()}
    return Pipeline(rate=rate, channels=channels, monitors=monitors, logs=LogSettings(**logs))


def log_of(folder, stamps, values=None, heading="time"):
    rows = zip(stamps, range(len(stamps)) if values is None else values, strict=True)
    return write(folder, f"{heading};x\n" + "".join(f"{stamp};{x}\n" for stamp, x in rows))


def seconds(path, pipeline=None):
    return read(path, pipeline)[0] / SECOND


def clock_stamps(rows, rate=20):
    """Whole-second HHMMSS stamps that pass midnight."""
    return [f"{START + timedelta(seconds=25 + row / rate):%H%M%S}" for row in rows]


@pytest.mark.parametrize("size", [200, 1 << 20])
@pytest.mark.parametrize(
    ("heading", "spell", "dated"),
    [
        ("time", lambda m: (m - START).total_seconds() + 40, False),
        ("t", lambda m: (m - START).total_seconds(), False),
        ("Dauer [s]", lambda m: (m - START).total_seconds(), False),
        ("time [ms]", lambda m: (m - START).total_seconds() * 1e3, False),
        ("TimeUS", lambda m: int((m - START).total_seconds() * 1e6), False),
        ("timestamp", lambda m: m.timestamp(), True),
        ("timestamp", lambda m: int(m.timestamp() * 1e3), True),
        ("timestamp", lambda m: int(m.timestamp() * 1e6), True),
        ("%time", lambda m: int(m.timestamp() * 1e3) * 10**6, True),
        ("datetime", lambda m: f"{m.timestamp() / 86400 + 25569:.10f}", True),
        ("when", lambda m: m.isoformat(), True),
        ("when", lambda m: m.astimezone(EAST).isoformat(), True),
        ("when", lambda m: f"{m:%Y-%m-%d %H:%M:%S.%f}", True),
        ("when", lambda m: f"{m:%Y/%m/%d %H:%M:%S.%f} UTC", True),
        ("when", lambda m: f"{m:%d.%m.%Y %H:%M:%S,%f}", True),
        ("when", lambda m: f"{m:%d/%m/%y %H:%M:%S.%f}", True),
        ("when", lambda m: f"{m:%-m/%-d/%Y %-I:%M:%S.%f %p}", True),
        ("when", lambda m: f"{m.astimezone(EAST):%-d %b %Y %H:%M:%S.%f %z}", True),
        ("Date;Time", lambda m: f"{m:%Y-%m-%d;%H:%M:%S.%f}", True),
        ("time", lambda m: f"{m:%Y%m%d%H%M%S}", True),
        ("time", lambda m: f"{m:%Y-%m-%dT%H:%M:%SZ}", True),
        ("time", lambda m: f"{m:%H:%M:%S.%f}", False),
        ("time", lambda m: f"{m:%H%M%S.%f}", False),
        ("time", lambda m: f"{m:%H%M%S}", False),
    ],
)
def test_every_spelling_of_time_gives_the_same_times(tmp_path, heading, spell, dated, size):
    path = log_of(tmp_path, [spell(moment) for moment in MOMENTS], heading=heading)
    with patch.object(delimited, "SLICE_BYTES", size):
        assert seconds(path).tolist() == [row / 2 for row in range(120)]
        assert {b.utc for b in read_log(path)} == {START.timestamp() * SECOND if dated else None}


def test_a_date_that_could_be_read_two_ways_gives_intervals_but_no_utc(tmp_path):
    (block,) = read_log(log_of(tmp_path, ["03/04/2024 23:59:59", "03/04/2024 23:59:59.5"]))
    assert (block.times.tolist(), block.utc) == ([0, SECOND // 2], None)
    for next_day in ("04/04/2024", "03/05/2024"):
        path = log_of(tmp_path, ["03/04/2024 23:59:59", f"{next_day} 00:00:00"])
        assert seconds(path).tolist() == [0, 1]


def test_a_bare_count_is_in_the_unit_that_fits_the_rate(tmp_path):
    path = log_of(tmp_path, range(0, 500, 50))
    assert seconds(path)[1] == 50
    assert seconds(path, at(20))[1] == 0.05
    assert seconds(path, at(20, time_unit="min"))[1] == 3000


def test_the_time_column_can_be_named(tmp_path):
    path = log_of(tmp_path, [0, 2, 3], heading="tick")
    assert seconds(path, at(1, time="Tick")).tolist() == [0, 2, 3]
    with pytest.raises(KeelwatchError, match=r"no column `tock` \(is it `tick`\?\)"):
        read(path, at(1, time="tock"))


def test_a_temperature_called_t_is_not_the_time(tmp_path):
    assert Log(log_of(tmp_path, [21, 20, 22, 21], heading="T")).channels == ("T", "x")


def test_with_no_time_column_the_pipeline_gives_the_rate(tmp_path):
    path = write(tmp_path, "x\n1\nnan\n3\n")
    assert seconds(path, at(4)).tolist() == [0, 0.25, 0.5]
    with pytest.raises(KeelwatchError, match="--rate"):
        read(path)


@pytest.mark.parametrize("pipeline", [None, at(20)])
@pytest.mark.parametrize("first", [0, 7, 19])
def test_rows_that_share_whole_seconds_form_an_exact_grid(tmp_path, pipeline, first):
    times, _ = read(log_of(tmp_path, clock_stamps(range(first, 205))), pipeline)
    np.testing.assert_array_equal(times, np.arange(205 - first) * SECOND // 20)


def test_a_row_that_slips_into_the_next_second_leaves_the_grid_exact(tmp_path):
    stamps = clock_stamps(range(200))
    stamps[59] = stamps[60]
    assert set(np.diff(read(log_of(tmp_path, stamps), at(20))[0])) == {SECOND // 20}


@pytest.mark.parametrize("lost", [range(65, 170), range(66, 96), range(100, 140)])
def test_a_jump_in_coarse_stamps_stays_a_gap(tmp_path, lost):
    rows = np.setdiff1d(range(5, 300), lost)
    times, _ = read(log_of(tmp_path, clock_stamps(rows)), at(20))
    np.testing.assert_array_equal(times, (rows - 5) * SECOND // 20)


@pytest.mark.parametrize("rate", [10, 19.7, 20.4, 40])
def test_coarse_stamps_win_over_a_rate_that_they_contradict(tmp_path, rate):
    times = seconds(log_of(tmp_path, clock_stamps(range(2000), rate)), at(20))
    assert np.abs(times - np.arange(2000) / rate).max() < 0.25
    assert 0.7 / rate < np.diff(times).min() <= np.diff(times).max() < 1.5 / rate


@pytest.mark.parametrize("pipeline", [None, at(20)])
@pytest.mark.parametrize("values", [np.arange(200).clip(0, 70), np.arange(200) % 19, [5] * 200])
def test_a_quiet_or_frozen_sensor_is_not_taken_for_repeated_rows(tmp_path, pipeline, values):
    path = log_of(tmp_path, clock_stamps(range(200)), values)
    np.testing.assert_array_equal(read(path, pipeline)[1][:, 0], values)


def test_packets_with_jittery_stamps_form_an_exact_grid(tmp_path):
    stamps = np.arange(50) / 10 + np.random.default_rng(0).uniform(0, 0.02, 50).round(3)
    assert set(np.diff(read(log_of(tmp_path, stamps.repeat(100)), at(1000))[0])) == {10**6}


@pytest.mark.parametrize("pipeline", [None, at(20)])
def test_repeats_under_coarse_stamps_are_dropped(tmp_path, pipeline):
    rows = sorted([*range(5, 195), 6, 50, 51, 120, 194])
    times, values = read(log_of(tmp_path, clock_stamps(rows), rows), pipeline)
    assert values[:, 0].tolist() == list(range(5, 195))
    assert set(np.diff(times)) == {SECOND // 20}


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.sampled_from([0, 0.05, 0.5, 1]), st.sampled_from([400, 1 << 20]))
def test_late_and_repeated_rows_give_the_clean_log(tmp_path, seed, repeated, size):
    random = np.random.default_rng(seed)
    rows = np.concatenate([np.arange(400), np.flatnonzero(random.random(400) < repeated)])
    rows = rows[np.argsort(rows + random.uniform(0, 8, len(rows)))]
    with patch.object(delimited, "SLICE_BYTES", size):
        times, values = read(log_of(tmp_path, rows / 10, rows))
    np.testing.assert_array_equal(times, np.arange(400) * SECOND // 10)
    np.testing.assert_array_equal(values[:, 0], np.arange(400))


def test_a_backlog_stamped_at_once_fills_the_stall_before_it(tmp_path):
    stamps = [*range(20), *[25] * 6, *range(26, 50)]
    assert seconds(log_of(tmp_path, stamps)).tolist() == list(range(50))


def test_rows_that_each_hold_some_channels_are_joined(tmp_path):
    rows = "".join(f"{row / 2},{row},\n{row / 2},,{-row}\n" for row in range(9))
    times, values = read(write(tmp_path, "time,a,b\n" + rows))
    assert (times / SECOND).tolist() == [row / 2 for row in range(9)]
    assert values.tolist() == [[row, -row] for row in range(9)]


def test_a_log_that_runs_backwards_is_refused(tmp_path):
    with pytest.raises(KeelwatchError, match="line 3: time runs backwards"):
        read(log_of(tmp_path, range(8, 0, -1)))


def test_every_haizhe_dive_is_an_exact_grid_with_no_row_lost(data):
    pipeline = load_pipeline("haizhe")
    dives = sorted((data / "haizhe").glob("*/*.csv"))
    assert dives
    for dive in dives:
        rows = len(dive.read_text().splitlines()) - 1
        np.testing.assert_array_equal(read(dive, pipeline)[0], np.arange(rows) * SECOND // 20)


def test_skab_keeps_its_gaps(data):
    steps = np.diff(seconds(data / "skab/valve1/4.csv"))
    assert set(steps) == {1, 2, 54}
