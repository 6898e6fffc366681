import struct

import numpy as np
import pytest
from pyulog import ULog

from benchmarks.made_up_logs import ulog_record, ulog_start
from keelwatch.errors import KeelwatchError
from keelwatch.sources.logs import Log
from tests.sources.files import fields, units, write

HEAD = ulog_start(
    [
        "esc_report:uint64_t timestamp;int32_t esc_rpm;uint8_t[4] _padding0;",
        "esc_status:uint64_t timestamp;esc_report[2] esc;",
        "battery_status:uint64_t timestamp;float voltage_v;float current_a;uint8_t[3] _padding0;",
    ],
    [("battery_status", 0), ("battery_status", 1), ("esc_status", 0)],
)


def sample(topic, row, layout, *values):
    return ulog_record("D", struct.pack(f"<HQ{layout}", topic, 10**8 + row * 10**5, *values))


def battery(rows):
    return [sample(0, row, "ff", row + 1, 2) for row in rows]


def opened(folder, *parts, head=HEAD):
    return Log(write(folder, head + b"".join(parts), "log.ulg"))


def test_a_real_log_agrees_with_pyulog(data):
    log = Log(data / "logs/px4/sample.ulg")
    found, topics = fields(log), ULog(str(log.path)).data_list
    origin = None
    for topic in sorted(topics, key=lambda each: each.name != "sensor_combined"):
        stamps = topic.data.pop("timestamp").astype(np.int64) * 1000
        for name, truth in topic.data.items():
            if "_padding" not in name:
                times, values = found.pop(f"{topic.name}.{name}")
                np.testing.assert_array_equal(values, truth, err_msg=name)
        origin = stamps[0] - times[0] if origin is None else origin
        # Two topics repeat a stamp from long before, and get the time at which they were written.
        if np.ptp(stamps):
            np.testing.assert_array_equal(times[1:], stamps[1:] - origin, err_msg=topic.name)
    assert not found
    assert not log.skipped


def test_instances_and_nested_messages_have_names_and_units(tmp_path):
    motors = sample(2, 0, "Qi4xQi4x", 0, 900, 0, -900)
    log = opened(tmp_path, *battery([0]), sample(1, 0, "ff", 48, 3), motors)
    first = {name: values[0] for name, (_, values) in fields(log).items()}
    assert (first["battery_status.voltage_v"], first["battery_status[1].voltage_v"]) == (1, 48)
    assert first["esc_status.esc[1].esc_rpm"] == -900
    assert units(log)["battery_status[1].current_a"] == "A"


def test_what_px4_calls_unknown_is_missing(tmp_path):
    found = fields(opened(tmp_path, sample(0, 0, "ff", 0, -1), sample(0, 1, "ff", 16, 0)))
    np.testing.assert_array_equal(found["battery_status.voltage_v"][1], [np.nan, 16])
    np.testing.assert_array_equal(found["battery_status.current_a"][1], [np.nan, 0])


def test_text_parameters_and_dropouts_are_stepped_over(tmp_path):
    others = [ulog_record(kind, b"\x06" + bytes(20)) for kind in "LCPQOSIM"]
    log = opened(tmp_path, *battery(range(5)), *others, *battery(range(5, 10)))
    assert fields(log)["battery_status.voltage_v"][1].tolist() == list(range(1, 11))
    assert not log.skipped


@pytest.mark.parametrize("damage", [battery([50])[0][:9], b"\xff" * 4096, bytes(512)])
def test_reading_goes_on_after_damage(tmp_path, damage):
    log = opened(tmp_path, *battery(range(50)), damage, *battery(range(50, 200)))
    values = fields(log)["battery_status.voltage_v"][1].tolist()
    assert values == sorted(values)
    assert len(set(values) & set(range(1, 201))) == len(values) >= 198
    assert log.skipped["damaged record"]


def test_what_a_crash_appended_is_read(tmp_path):
    before = b"".join(battery(range(20)))[:-7]
    flags = bytes(8) + struct.pack("<QQ16x", 1, len(HEAD) + len(before))
    log = opened(tmp_path, before, *battery(range(20, 25)), head=HEAD[:19] + flags + HEAD[59:])
    assert fields(log)["battery_status.voltage_v"][1].tolist() == [*range(1, 20), *range(21, 26)]


def test_a_newer_format_is_refused(tmp_path):
    with pytest.raises(KeelwatchError, match="too new"):
        fields(opened(tmp_path, *battery(range(5)), head=HEAD[:27] + b"\x02" + HEAD[28:]))
