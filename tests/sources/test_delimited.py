"""A CSV as people save it gives the blocks of the clean one, or a message with cause and line."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keelwatch.config.pipeline import Channel, Monitor, Pipeline
from keelwatch.errors import KeelwatchError
from keelwatch.sources import delimited
from keelwatch.sources.logs import Log, read_log
from tests.sources.files import read, write

HEADER = "time,depth,motor_rpm\n"
BODY = "".join(f"{row / 10},{row / 4 - 3},{1100 + row}\n" for row in range(300))
CLEAN = HEADER + BODY
PIPELINE = Pipeline(
    rate=10,
    channels={"depth": Channel(unit="m"), "motor_rpm": Channel()},
    monitors={"m": Monitor()},
)


def each_line(change):
    return "".join(change(line) + "\n" for line in CLEAN.splitlines())


def with_line(number, text):
    lines = CLEAN.splitlines()
    lines[number - 1] = text
    return "\n".join(lines) + "\n"


SAVED = {
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": each_line(lambda x: f'"{x.replace(",", '","').replace(".", ",")}"'),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": each_line(lambda x: "".join(f"{c:>12}" for c in x.split(","))),
    "spaces after commas": CLEAN.replace(",", ", "),
    "minus signs": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "names as words": " Time ,DEPTH,Motor RPM \n" + BODY,
    "units in names": "time (s),depth [m],motor_rpm[1/min]\n" + BODY,
    "wrapped names": 'time,"depth\n(m)",motor_rpm\n' + BODY,
    "units row": HEADER + "s,m,rpm\n" + BODY,
    "commented header": "# " + CLEAN,
    "title": "Dive 7,,\n,,\n" + CLEAN,
    "details": "sep=,\nSerial,1234,\nDate,2024-01-31,\n# rate: 10, gain: 2\n\n" + CLEAN,
    "group names": ",Hull,Drive\n" + CLEAN,
    "empty rows": CLEAN.replace("\n2.0,", "\n\n,,\n  \n2.0,") + ",,\n\n",
    "a remark": CLEAN.replace("\n25.0,", "\n# surfaced, then dived\n25.0,"),
    "header again": CLEAN.replace("\n25.0,", f"\n{HEADER}25.0,"),
    "reordered": each_line(lambda x: ",".join(reversed(x.split(",")))),
    "extra column": each_line(lambda x: x + ',"see\nnote, 6"" pipe"'),
    "rows end in a separator": HEADER + BODY.replace("\n", ",\n"),
    "header ends in a separator": HEADER.replace("\n", ",\n") + BODY,
    "no final newline": CLEAN.rstrip(),
    "torn row": CLEAN + "30.0,7",
    "torn number": CLEAN + "30.0,72,1e",
    "zeros after a power cut": CLEAN + "30.\0\0\0\0",
}


@pytest.fixture(params=[100, 1 << 20], ids=["many slices", "one slice"])
def _slices(request, monkeypatch):
    monkeypatch.setattr(delimited, "SLICE_BYTES", request.param)


@pytest.mark.usefixtures("_slices")
@pytest.mark.parametrize("form", SAVED)
def test_every_way_of_saving_gives_the_same_rows(tmp_path, form):
    times, values = read(write(tmp_path, SAVED[form]), PIPELINE)
    rows = np.arange(300)
    np.testing.assert_array_equal(times, rows * 10**8)
    np.testing.assert_array_equal(values, np.column_stack([rows / 4 - 3, 1100 + rows]))


@pytest.mark.parametrize("form", SAVED)
def test_the_same_columns_are_found_without_a_pipeline(tmp_path, form):
    log = Log(write(tmp_path, SAVED[form]))
    assert {name.lower().replace(" ", "_") for name in log.channels} == set(PIPELINE.channels)


@pytest.mark.parametrize("form", ["units row", "units in names", "wrapped names"])
def test_units_travel_with_the_blocks(tmp_path, form):
    assert next(read_log(write(tmp_path, SAVED[form]), PIPELINE)).units[0] == "m"


def test_brackets_that_tell_columns_apart_are_not_units(tmp_path):
    log = Log(write(tmp_path, "oil (port),oil (stbd),a[0]\n1,2,3\n"))
    assert log.channels == ("oil (port)", "oil (stbd)", "a[0]")


def test_a_file_with_no_header_has_numbered_columns(tmp_path):
    (block,) = Log(write(tmp_path, "0.5\t1\n0.25\t2\n"), rate=100).blocks()
    assert block.channels == ("column1", "column2")
    assert block.values.tolist() == [[0.5, 1], [0.25, 2]]


def test_one_column_of_decimal_commas_is_not_two_columns(tmp_path):
    (block,) = Log(write(tmp_path, "x\n0,5\n1,25\n-2,5\n"), rate=100).blocks()
    assert block.values.tolist() == [[0.5], [1.25], [-2.5]]


@pytest.mark.parametrize("cell", ["", " ", "NaN", "NA", "n/a", "None", "-", "#DIV/0!", "inf"])
@pytest.mark.parametrize("line", [2, 250])
def test_a_missing_value_is_never_zero(tmp_path, cell, line):
    _, values = read(write(tmp_path, with_line(line, f"{(line - 2) / 10},{cell},5")), PIPELINE)
    assert np.argwhere(np.isnan(values)).tolist() == [[line - 2, 0]]


def test_switches_are_ones_and_zeros(tmp_path):
    _, values = read(write(tmp_path, "time,leak\n0,false\n1,TRUE\n2,\n3,Off\n"))
    np.testing.assert_array_equal(values[:, 0], [0, 1, np.nan, 0])


def test_an_empty_column_is_missing_data(tmp_path):
    _, values = read(write(tmp_path, HEADER + "0,,1\n0.1,,2\n"), PIPELINE)
    assert np.isnan(values).tolist() == [[True, False]] * 2


def test_a_late_remark_in_an_empty_column_is_no_error(tmp_path):
    text = each_line(lambda x: x + ("," if x[0] != "t" else ",notes")) + "30,1,2,hit 2 rocks\n"
    assert len(read(write(tmp_path, text))[0]) == 301


@pytest.mark.usefixtures("_slices")
@pytest.mark.parametrize(
    ("text", "message"),
    [
        (with_line(2, "0,deep,1"), "line 2: `deep` in column `depth` is not a number"),
        (with_line(250, "24.8,1.2.3,1"), "line 250: `1.2.3` in column `depth`"),
        (with_line(301, "29.9,1,x"), "line 301: `x` in column `motor_rpm`"),
        ("Title\n\n" + with_line(250, "\n \n24.8,x,1"), "line 254: `x`"),
        (with_line(250, "24.8,\x1b[2J,1"), "line 250: `?[2J`"),
        (with_line(250, "24.8,1"), "line 250: the row has 2 cells, and the others 3"),
        (with_line(250, "Total,1,2"), "line 250: `Total` in column `time`"),
        (with_line(250, "3,1,2"), "line 250: time goes back by 21.7 s"),
        (with_line(9, '0.7,1,"1,100"'), "line 9: `1,100` in column `motor_rpm` seems to have thou"),
        (CLEAN.replace("depth", "dept"), "no column `depth` (is it `dept`?)"),
        (each_line(lambda x: f"{x},{x.split(',')[1]}"), "columns 2 and 4 are both `depth`"),
        (CLEAN.replace("depth", "depth [bar]"), "`depth` is in bar (pressure), not in m"),
        (HEADER, "no rows of data"),
        ("", "the file is empty"),
        (bytes(range(256)) * 8, "not a text file"),
        (CLEAN.encode("utf-16"), "UTF-16"),
    ],
    ids=lambda each: each[:30] if len(each) < 70 else "file",
)
def test_bad_input_names_the_file_the_cause_and_the_line(tmp_path, text, message):
    with pytest.raises(KeelwatchError, match=rf"log\.csv.*{re.escape(message)}"):
        read(write(tmp_path, text), PIPELINE)


def test_a_log_need_only_feed_one_monitor(tmp_path):
    pipeline = Pipeline(
        rate=10,
        channels={"oil": Channel(), "depth": Channel()},
        monitors={"engine": Monitor(channels=("oil",)), "hull": Monitor(channels=("depth",))},
    )
    assert next(read_log(write(tmp_path, CLEAN), pipeline)).channels == ("depth",)


@settings(max_examples=150)
@given(
    st.sampled_from([HEADER + BODY[:80], "time;x\n10:00:00;1,5\n10:00:01;2\n1.2.2024 10:00;3\n"]),
    st.lists(st.tuples(st.integers(0, 99), st.text(',;\t "\n\r\0#.:-e19x\xe9', max_size=4))),
)
def test_a_damaged_file_gives_ordered_rows_or_a_message(tmp_path, text, edits):
    for at, junk in edits:
        text = text[:at] + junk + text[at + 1 :]
    try:
        times = np.concatenate([b.times for b in Log(write(tmp_path, text), rate=10).blocks()])
    except KeelwatchError:
        return
    assert times[0] == 0
    assert (np.diff(times) >= 0).all()
