import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from keelwatch.messages import Block
from keelwatch.transport.frames import MAX_TIME, decode_frame, pack, unpack
from keelwatch.transport.wire import BadFrame, encode

BY_HAND = {
    "version": 1,
    "source": "ctd",
    "run": "r",
    "seq": 0,
    "channels": ["depth", "salinity"],
    "shape": [2, 2],
    "dtype": "<f4",
    "start": 1000,
    "period": 50,
    "values": np.array([1, 2, 3, np.nan], "<f4").tobytes(),
}


@given(st.data(), st.integers(1, 20), st.sampled_from(["f4", "f8"]), st.booleans())
def test_a_block_crosses_the_wire_exactly(data, rows, dtype, even):
    times = data.draw(arrays(np.int64, rows, elements=st.integers(-MAX_TIME // 2, MAX_TIME // 2)))
    if even:
        times = times[0] + np.arange(rows) * data.draw(st.integers(1, 10**15))
    values = data.draw(arrays(dtype, (rows, 2)))
    block = Block(source="s", channels=("a", "b"), units=("m", ""), times=times, values=values)
    back = unpack(decode_frame(encode(pack(block, run="r", seq=7))))
    assert back.times.tolist() == times.tolist()
    assert (back.values.dtype, back.values.tobytes()) == (values.dtype, values.tobytes())
    assert (back.source, back.run, back.channels, back.units) == ("s", "r", ("a", "b"), ("m", ""))


def test_any_msgpack_library_can_write_a_frame():
    block = unpack(decode_frame(msgpack.packb(BY_HAND)))
    assert block.times.tolist() == [1000, 1050]
    np.testing.assert_array_equal(block.values, [[1, 2], [3, np.nan]])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2, "novel": True}, "format version 2"),
        ({"chanels": []}, "unknown field `chanels`"),
        ({"dtype": ">f4"}, r"\$\.dtype"),
        ({"shape": [3, 2]}, "16 bytes where `shape` needs 24"),
        ({"shape": [10**9, 2]}, r"<= 65536 - at `\$\.shape"),
        ({"channels": ["depth"]}, "2 columns, with 1 `channels`"),
        ({"channels": ["depth", "depth"]}, "twice"),
        ({"period": None}, "either `start` and `period`"),
        ({"period": float("nan")}, r"\$\.period"),
        ({"start": MAX_TIME}, "146 years"),
        ({"oldest": 1}, "`oldest` is after `seq`"),
    ],
)
def test_a_malformed_frame_is_refused_with_its_cause_and_place(change, cause):
    with pytest.raises(BadFrame, match=cause):
        unpack(decode_frame(msgpack.packb(BY_HAND | change)))


@pytest.mark.parametrize(
    "frame", [b"", b"hello", b"\x81\xa1a" + b"\x91" * 500_000 + b"\xc0"], ids=len
)
def test_what_is_no_frame_at_all_is_refused(frame):
    with pytest.raises(BadFrame):
        decode_frame(frame)
