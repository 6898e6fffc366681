import gzip
import math
from collections import Counter, defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pynmeagps import ERR_IGNORE, NMEAReader

from keelwatch.errors import KeelwatchError
from keelwatch.messages import SECOND
from keelwatch.sources.buses.nmea0183 import Nmea0183Decoder
from keelwatch.sources.buses.nmea0183_sentences import SENTENCES
from keelwatch.sources.buses.sink import Sink
from keelwatch.sources.logs import Log
from tests.sources.buses.traffic import START, sentence
from tests.sources.files import fields, write

NAN = pytest.approx(math.nan, nan_ok=True)


def heard(*pieces):
    sink = Sink(Counter(), lambda _: True)
    decoder = Nmea0183Decoder(sink)
    for second, piece in enumerate(pieces):
        decoder.feed(piece.encode("latin-1"), second * SECOND)
    columns = (zip(each.channels, each.values.T.tolist(), strict=True) for each in sink.take())
    return {name: values for each in columns for name, values in each}, sink.skipped


def depth(metres):
    return sentence(f"SDDPT,{metres},")


@pytest.mark.parametrize("name", ["plaka.log", "stupan.se-10112-tcp.log"])
def test_real_logs_agree_with_pynmeagps(data, tmp_path, name):
    lines = (data / "logs/nmea0183" / name).read_bytes().splitlines(keepends=True)[:12_000]
    path, theirs = write(tmp_path, b"".join(lines), name), defaultdict(list)
    same = {
        "DBT.depth": "depthm", "GLL.lat": "lat", "GLL.lon": "lon", "RMC.lat": "lat",
        "RMC.speed": "spd", "RMC.course": "cog", "VTG.course": "cogt", "VTG.speed": "sogn",
        "HDM.heading": "headingM", "MWD.speed": "speedN",
    }  # fmt: skip
    with path.open("rb") as file:
        for _, message in NMEAReader(file, quitonerror=ERR_IGNORE):
            for ours, field in same.items():
                if message and ours.startswith(message.msgID):
                    value = getattr(message, field)
                    theirs[ours].append(math.nan if value == "" else value)
    ours = fields(Log(path))
    assert len(theirs) >= 5
    for field, values in theirs.items():
        assert ours[field][1] == pytest.approx(values, nan_ok=True), field


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("ERRPM,E,1,2418.2,10.5,A", {"RPM[E1].speed": 2418.2, "RPM[E1].pitch": 10.5}),
        ("ERRPM,S,2,0,,V", {"RPM[S2].speed": NAN}),
        ("IIXDR,C,212,F,A,P,250000,P,A", {"XDR[A].temperature": 100, "XDR[A].pressure": 2.5}),
        ("IIXDR,C,,C,AIR,U,0,V,BAT", {"XDR[AIR].temperature": NAN, "XDR[BAT].voltage": 0}),
        ("SDDBT,10,f,,M,,F", {"DBT.depth": 3.048}),
        ("WIMWV,10,R,18.52,K,A", {"MWV[R].speed": 10}),
        ("HCHDG,98.3,,,12.6,W", {"HDG.deviation": NAN, "HDG.variation": -12.6}),
        ("GPGGA,120000,0000.0,N,00000.0,E,0,00,,,M,,M,,", {"GGA.lat": NAN, "GGA.quality": 0}),
        ("GPGLL,3330.0,S,07015.0,W", {"GLL.lat": -33.5, "GLL.lon": -70.25}),
        ("GPGST,120000,1.5,2,1,30,0.5,0.6,0.7", {"GST.stdLat": 0.5}),
    ],
)  # fmt: skip
def test_a_sentence_gives_plain_units_and_never_a_zero_for_nothing(content, expected):
    got, skipped = heard(sentence(content))
    assert {name: got[name][0] for name in expected} == pytest.approx(expected)
    assert not skipped


def test_damage_is_counted_and_spares_its_neighbours():
    got, skipped = heard(
        depth(1), depth(5).replace("5", "6", 1), "$SDDPT,7" + depth(2), "$SDDPT,8\r\n",
        "\xff\x00?\r\n", depth("x"), "y" * 9000, "\n", sentence("IIXDR,C,?,C,A,C,4,C,B"),
    )  # fmt: skip
    assert (got["DPT.depth"], got["XDR[B].temperature"]) == ([1, 2], [4])
    assert skipped == {
        "bad checksum": 1, "torn sentence": 2, "line that is no sentence": 1,
        "malformed field": 2, "overlong line": 1,
    }  # fmt: skip


def test_an_old_talker_needs_no_checksum():
    assert heard("$SDDPT,1.5,\r\n$SDDPT,2.5,\r\n")[0]["DPT.depth"] == [1.5, 2.5]


@given(st.integers(1, 40))
def test_any_cutting_gives_the_same_values(size):
    text = "".join(map(depth, range(5)))
    got, skipped = heard(*(text[at : at + size] for at in range(0, len(text), size)))
    assert (got["DPT.depth"], skipped) == ([0, 1, 2, 3, 4], {})


@given(
    st.sampled_from([*SENTENCES, "ZDA", "GST", "GNS", "HSC", "ABC"]),
    st.lists(st.sampled_from(["", "A", "V", "N", "1", "-2.5", "1e999", "nan", "x", " "])),
)  # fmt: skip
def test_no_content_stops_the_decoder(name, cells):
    got, _ = heard(sentence(",".join([f"II{name}", *cells])), sentence("YYMTA,7,C"))
    assert any(values[-1] == 7 for values in got.values())
    assert not any(np.isinf(values).any() for values in got.values())


def test_a_second_talker_has_its_own_name_and_never_stands_in_for_the_first():
    spare = sentence("IIDPT,9,")
    got, _ = heard(depth(1), spare, depth(2), *[spare] * 10)
    assert (got["DPT.depth"], got["DPT@II.depth"]) == ([1, 2], [9] * 11)


STAMPED = {
    "ISO": lambda s, line: f"2023-11-14T22:13:{20 + s:06.3f}Z {line}",
    "zone": lambda s, line: f"2023-11-15 00:13:{20 + s:06.3f}+02:00,{line}",
    "Unix": lambda s, line: f"{START + s:.3f}\t{line}",
    "Signal K": lambda s, line: f"{(START + s) * 1000:.0f};N;{line}",
    "TAG block": lambda s, line: f"\\s:r1,c:{(START + s) * 1000:.0f}*00\\{line}",
    "after": lambda s, line: f"{line.strip()},{START + s:.3f}\n",
}


@pytest.mark.parametrize("stamp", STAMPED.values(), ids=STAMPED)
def test_a_log_is_timed_by_its_stamps(tmp_path, stamp):
    seconds = [0, 0.25, 1.5, 7]
    log = Log(write(tmp_path, "".join(stamp(s, depth(s)) for s in seconds), "log.txt"))
    (series,) = log.series()
    assert (series.times / SECOND).tolist() == series.values[:, 0].tolist() == seconds
    assert series.utc == START * SECOND


def test_without_stamps_a_clock_in_the_sentences_times_a_log_past_midnight(tmp_path):
    clock = ["235958", "235959", "000000", "000001"]
    text = "".join(sentence(f"GPGLL,,,,,{now},V") + depth(1) for now in clock)
    log = Log(write(tmp_path, gzip.compress(text.encode()), "log.gz"))
    assert fields(log)["DPT.depth"][0] / SECOND == pytest.approx([0.5, 1.5, 2.5, 3.5])
    assert log.time == "the clock in GPGLL"


def test_with_no_time_at_all_the_rate_is_the_users_and_the_log_says_so(tmp_path):
    log = Log(write(tmp_path, depth(1) * 3, "log.txt"), rate=4)
    assert fields(log)["DPT.depth"][0] / SECOND == pytest.approx([0, 0.25, 0.5])
    assert log.time == "none, so SDDPT is taken to come at 4 Hz"


def test_a_log_with_only_damage_says_what_was_wrong(tmp_path):
    with pytest.raises(KeelwatchError, match=r"no messages with numbers \(bad checksum: 3\)"):
        fields(Log(write(tmp_path, "$SDDPT,1,*00\n" * 3, "log.nmea")))
