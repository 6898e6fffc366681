import os

import numpy as np
import pytest

from benchmarks.service.rig import until
from tests.adapters.rig import listening


@pytest.mark.parametrize(
    ("kind", "full_scale", "encode"),
    [
        ("int16", 2**15, lambda value: value.to_bytes(2, "little", signed=True)),
        ("int24", 2**23, lambda value: value.to_bytes(3, "little", signed=True)),
        ("float32", 1, lambda value: np.array(value, "<f4").tobytes()),
    ],
)
def test_rows_are_evenly_timed_and_a_new_writer_starts_a_new_row(
    tmp_path, kind, full_scale, encode
):
    pipe = tmp_path / "samples"
    source = {"url": f"pipe://{pipe}", "channels": ["x", "y"], "type": kind, "rate": 1000}
    data = b"".join(encode(row) + encode(-row) for row in range(100))
    with listening(raw=source) as ear:
        ear.complains("No such file")
        os.mkfifo(pipe)
        for runs in (1, 2):
            with pipe.open("wb", 0) as writer:
                writer.write(data[:7])
                writer.write(data[7:] + b"\1")
            until(lambda runs=runs: ear.skipped["torn row"] == runs)
    expected = [row / full_scale for row in range(100)] * 2
    assert ear.values["x"] == [-each for each in ear.values["y"]] == expected
    assert np.diff(ear.times["x"][:100]) == pytest.approx(1e6, rel=0.01)
    assert (np.diff(ear.times["x"]) > 0).all()
