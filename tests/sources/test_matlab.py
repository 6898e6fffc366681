import numpy as np
import pytest
from scipy.io import loadmat, savemat

from keelwatch.errors import KeelwatchError
from keelwatch.sources.logs import Log

WAVE = np.sin(np.arange(100.0))


def saved(folder, name, **variables):
    savemat(folder / name, variables)
    return folder / name


def test_the_recordings_number_is_dropped_from_names(tmp_path):
    path = saved(tmp_path, "renamed.mat", X105_DE_time=WAVE, X105_FE_time=WAVE, X105RPM=1797)
    assert Log(path).channels == ("DE_time", "FE_time")


def test_a_file_that_holds_another_recording_gives_its_own(tmp_path):
    path = saved(tmp_path, "99.mat", X098_DE_time=np.zeros(120), X099_DE_time=WAVE)
    (block,) = Log(path, rate=10).blocks()
    assert block.channels == ("DE_time",)
    np.testing.assert_array_equal(block.values[:, 0], WAVE)


def test_numbered_sensors_keep_their_names(tmp_path):
    assert Log(saved(tmp_path, "run1.mat", ch1_x=WAVE, ch2_x=WAVE)).channels == ("ch1_x", "ch2_x")


def test_a_structure_gives_its_matrix_and_its_rate(tmp_path):
    run = {"accel": np.column_stack([WAVE, -WAVE]), "fs": 50_000, "note": "text", "gains": [1, 2]}
    (block,) = Log(saved(tmp_path, "run7.mat", run7=run)).blocks()
    assert (block.channels, block.times[1]) == (("accel_1", "accel_2"), 20_000)


def test_a_time_vector_is_the_time(tmp_path):
    (block,) = Log(saved(tmp_path, "a.mat", t=np.arange(100) / 4, x=WAVE)).blocks()
    assert (block.channels, block.times[1]) == (("x",), 250_000_000)


def test_a_damaged_file_is_named(tmp_path):
    path = saved(tmp_path, "a.mat", x=WAVE)
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(KeelwatchError, match=r"a\.mat: cannot be read as a MATLAB file"):
        Log(path)


def test_cwru_agrees_with_scipy(data):
    path = data / "cwru/fault_12k/105_0.mat"
    blocks = list(Log(path, rate=12_000).blocks())
    assert blocks[0].channels == ("DE_time", "FE_time", "BA_time")
    values = np.concatenate([block.values[:, 1] for block in blocks])
    np.testing.assert_array_equal(values, loadmat(path)["X105_FE_time"][:, 0])
