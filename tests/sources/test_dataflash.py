import numpy as np
import pytest
from pymavlink.DFReader import DFReader_binary

from benchmarks.made_up_logs import dataflash_format as define
from benchmarks.made_up_logs import dataflash_record as record
from keelwatch.messages import SECOND
from keelwatch.sources.logs import Log
from tests.sources.files import fields, read, units, watching, write

HEAD = (
    define(0x80, "FMT", "BBnNZ", "Type,Length,Name,Format,Columns")
    + define(2, "UNIT", "QbZ", "TimeUS,Id,Label")
    + define(3, "FMTU", "QBNN", "TimeUS,FmtType,UnitIds,MultIds")
    + define(1, "BAT", "QBfc", "TimeUS,Inst,Volt,Temp")
    + record(2, "Qb64s", 1, ord("v"), b"V")
    + record(2, "Qb64s", 1, ord("O"), b"degC")
    + record(3, "QB16s16s", 1, 1, b"s#vO", b"F-0B")
)


def batteries(count, start=100):
    """Two of them at 10 Hz, whose voltages count up from 0 and from 1000."""
    return [
        record(1, "QBfh", start * 10**6 + row * 10**5, instance, 1000 * instance + row, 2150)
        for row in range(count)
        for instance in (0, 1)
    ]


def opened(folder, *parts):
    return Log(write(folder, HEAD + b"".join(parts), "00000001.BIN"))


def test_a_real_log_agrees_with_pymavlink(data):
    path, expected = data / "logs/ardusub/small.BIN", {}
    for message in iter(DFReader_binary(str(path)).recv_msg, None):
        kind, instance = message.get_type(), message.fmt.instance_field
        row = message.to_dict()
        prefix = f"{kind}[{row.pop(instance)}]" if instance else kind
        for name, value in row.items():
            if isinstance(value, int | float) and name != "TimeUS" and "TimeUS" in row:
                expected.setdefault(f"{prefix}.{name}", []).append((row["TimeUS"], value))
    log = Log(path)
    found = fields(log)
    assert {name.split(".")[0] for name in set(expected) - set(found)} == {
        "PARM", "UNIT", "MULT", "FMTU"
    }  # fmt: skip
    assert len(found) > 300
    origin = min(expected[name][0][0] for name in found)
    for name, (times, values) in found.items():
        stamps, truth = np.array(expected[name]).T
        np.testing.assert_allclose(values, truth, rtol=1e-12, err_msg=name)
        np.testing.assert_array_equal(times, (stamps - origin) * 1000, err_msg=name)
    assert not log.skipped


def test_each_instance_has_its_own_fields_in_the_logs_own_units(tmp_path):
    log = opened(tmp_path, *batteries(5))
    found = fields(log)
    assert found["BAT[1].Volt"][1].tolist() == [1000, 1001, 1002, 1003, 1004]
    assert found["BAT[0].Temp"][1].tolist() == [21.5] * 5
    assert (units(log)["BAT[0].Volt"], units(log)["BAT[1].Temp"]) == ("V", "degC")


def test_a_pipeline_gets_its_own_unit(tmp_path):
    pipeline = watching({"cell": {"field": "BAT[1].Temp", "unit": "K"}})
    assert read(opened(tmp_path, *batteries(5)).path, pipeline)[1][0, 0] == pytest.approx(294.65)


@pytest.mark.parametrize("damage", [b"\xa3\x95\x01torn", b"noise" * 200, b"\xa3\x95\x77"])
def test_reading_goes_on_after_damage(tmp_path, damage):
    records = batteries(200)
    log = opened(tmp_path, *records[:100], damage, *records[100:])
    assert fields(log)["BAT[0].Volt"][1].tolist() == list(range(200))
    assert log.skipped == {"damaged record": 1}


def test_the_padding_of_flash_is_no_damage(tmp_path):
    log = opened(tmp_path, *batteries(20), b"\xff" * 500)
    assert len(fields(log)["BAT[1].Volt"][1]) == 20
    assert not log.skipped


def test_time_runs_on_when_the_autopilot_restarts(tmp_path):
    log = opened(tmp_path, *batteries(300, start=500), HEAD, *batteries(300, start=2))
    times, values = fields(log)["BAT[0].Volt"]
    assert values.tolist() == [*range(300), *range(300)]
    assert times[-1] == pytest.approx(60 * SECOND, rel=0.05)
    assert log.skipped == {"step back of the clock": 1}


@pytest.mark.parametrize("stamp", [0, 5, 10**13, (1 << 64) - 1])
def test_one_wild_stamp_moves_nothing_else(tmp_path, stamp):
    records = batteries(200)
    records[201] = record(1, "QBfh", stamp, 1, 1100, 2150)
    times, _ = fields(opened(tmp_path, *records))["BAT[1].Volt"]
    np.testing.assert_array_equal(times, np.arange(200) * SECOND // 10)


def test_the_first_fix_gives_the_date(tmp_path):
    gps = define(4, "GPS", "QBIH", "TimeUS,Status,GMS,GWk")
    fixes = [
        record(4, "QBIH", 101 * 10**6, 1, 0, 0),
        record(4, "QBIH", 102 * 10**6, 3, 18_000, 2300),
    ]
    start = next(opened(tmp_path, gps, *batteries(5), *fixes).blocks()).utc
    assert np.datetime64(start + 2 * SECOND, "ns") == np.datetime64("2024-02-04T00:00:00")
