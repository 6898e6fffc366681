"""What the reader of every recorded format must do."""

import random
from compression import bz2, gzip, lzma, zstd

import numpy as np
import pytest

from benchmarks.made_up_logs import CHANNELS, PERIOD, START, WRITERS, whole
from keelwatch.errors import KeelwatchError
from keelwatch.sources.logs import Log, is_log, read_log
from keelwatch.sources.summary import summarize_log
from tests.sources.files import fields, read, watching, write

ROWS = 10_000
RATE = 10**9 / PERIOD
FIELD = {".BIN": "RIG.c3", ".ulg": "rig.c3", ".npy": "column4", ".wav": "ch4"}
FIELD |= dict.fromkeys((".bag", ".db3", ".mcap"), "/rig.c3")
DATED = {".csv", ".gz", ".parquet", ".tdms", ".bag", ".db3", ".mcap"}
# These cannot be read without their end.
FRAGILE = {".parquet", ".npz", ".mat"}

each_format = pytest.mark.parametrize("name", WRITERS)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("formats")

    def log(name, rows=ROWS):
        if not (path := folder / f"{rows}-{name}").exists():
            WRITERS[name](path, rows)
        return path

    return log


def in_columns(path):
    found = fields(Log(path, rate=RATE))
    # HDF5 lists its variables by the alphabet.
    names = sorted(found, key=lambda name: (len(name), name))
    return found[names[0]][0], np.column_stack([found[name][1] for name in names])


@each_format
def test_what_was_written_is_read(made, name):
    times, values = in_columns(path := made(name))
    np.testing.assert_array_equal(values, whole(ROWS))
    np.testing.assert_array_equal(times, PERIOD * np.arange(ROWS))
    assert is_log(path)
    assert next(Log(path, rate=RATE).blocks()).utc == (START if path.suffix in DATED else None)


@each_format
def test_the_summary_counts_every_sample(made, name):
    summary = summarize_log(made(name, 300), RATE)
    assert [(each.samples, each.rate) for each in summary.channels] == [(300, 50)] * len(CHANNELS)
    assert not summary.skipped


@each_format
def test_a_pipeline_takes_only_its_own_channels(made, name):
    path = made(name, 300)
    pipeline = watching({"twice": {"field": FIELD.get(path.suffix, "c3"), "scale": 2}})
    assert next(read_log(path, pipeline)).channels == ("twice",)
    np.testing.assert_array_equal(read(path, pipeline)[1], 2 * whole(300)[:, [3]])


@pytest.mark.parametrize("name", [name for name in WRITERS if not name.endswith(".gz")])
def test_a_gzipped_log_reads_the_same(made, name, tmp_path):
    path = write(tmp_path, gzip.compress(made(name, 300).read_bytes(), 1), f"{name}.gz")
    np.testing.assert_array_equal(in_columns(path)[1], whole(300))
    assert is_log(path)


@pytest.mark.parametrize("packer", [bz2, lzma, zstd])
def test_other_compression_is_told_by_content(made, packer, tmp_path):
    path = write(tmp_path, packer.compress(made("log.ulg", 300).read_bytes()), "dive")
    np.testing.assert_array_equal(in_columns(path)[1], whole(300))


@each_format
def test_a_log_that_is_cut_short_gives_its_start_or_says_why_not(made, name, tmp_path):
    data = made(name).read_bytes()
    path = write(tmp_path, data[: len(data) * 19 // 20], name)
    if path.suffix in FRAGILE:
        with pytest.raises(KeelwatchError, match=name):
            in_columns(path)
        return
    found = fields(Log(path, rate=RATE))
    values = found[FIELD.get(path.suffix, "c3")][1]
    assert len(values) > 0.6 * ROWS
    np.testing.assert_array_equal(values, whole(ROWS)[: len(values), 3])


@each_format
def test_damage_anywhere_ends_in_samples_or_in_a_message(made, name, tmp_path, capfd):
    clean, chance = made(name, 40).read_bytes(), random.Random(name)
    for trial in range(25):
        data = bytearray(clean)
        at = chance.randrange(len(data) if trial % 2 else min(len(data), 600))
        data[at : at + chance.choice([0, 4, 4, 10**9])] = chance.randbytes(4)
        path = write(tmp_path, bytes(data), f"{trial}-{name}")
        try:
            times = np.concatenate([block.times for block in Log(path, rate=RATE).blocks()])
        except KeelwatchError as error:
            assert str(error).startswith(str(path))  # noqa: PT017
        else:
            assert (np.diff(times) >= 0).all()
    assert capfd.readouterr() == ("", "")
