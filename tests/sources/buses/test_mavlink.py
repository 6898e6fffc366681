from collections import Counter, defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymavlink import mavutil

from keelwatch.messages import SECOND
from keelwatch.sources.buses.mavlink import MavlinkDecoder
from keelwatch.sources.buses.sink import Sink
from keelwatch.sources.logs import Log
from keelwatch.sources.units import conversion
from tests.sources.buses.traffic import START, Vehicle, tlog
from tests.sources.files import fields, units, write

ROV = Vehicle()


def logged(folder, *frames):
    path = write(folder, tlog(enumerate(frames)), "dive.tlog")
    return {name: values.tolist() for name, (_, values) in fields(Log(path)).items()}


def heard(pieces, **options):
    """The times and the rolls in these (arrival, bytes), and what was skipped."""
    sink = Sink(Counter(), lambda name: name == "ATTITUDE")
    decoder = MavlinkDecoder(sink, **options)
    for now, data in pieces:
        decoder.feed(data, now)
    (series,) = sink.take()
    return series.times, series.values[:, 0].tolist(), sink.skipped


def test_every_field_of_a_real_log_agrees_with_pymavlink(data):
    path = data / "logs/ardusub/small.tlog"
    theirs, coded = defaultdict(list), {}
    link = mavutil.mavlink_connection(str(path), dialect="all")
    while message := link.recv_msg():
        if (message.get_srcSystem(), message.get_srcComponent()) == (1, 1):
            name = message.get_type()
            if message.instance_field:
                name += f"[{getattr(message, message.instance_field)}]"
            for field in message.fieldnames:
                value = getattr(message, field)
                each = enumerate(value) if isinstance(value, list) else [(None, value)]
                for index, one in each:
                    full = f"{name}.{field}" + ("" if index is None else f"[{index}]")
                    theirs[full].append(one)
                    coded[full] = message.fieldunits_by_name.get(field, "")
    link.close()
    log = Log(path)
    ours, plain = fields(log), units(Log(path))
    assert log.skipped == {"bad checksum": 4}
    own = {name for name in ours if "@" not in name}
    assert {name.partition(".")[0] for name in own - theirs.keys()} == {"HEARTBEAT", "SYS_STATUS"}
    assert len(own & theirs.keys()) > 200
    for name in own & theirs.keys():
        values, raw = ours[name][1], np.array(theirs[name], float)
        present = ~np.isnan(values)
        assert values[present] == pytest.approx(
            raw[present] * conversion(coded[name], plain[name])[0]
        )
        assert set(raw[~present]) <= {-1, 0, 32767, 65535}


def test_a_value_that_is_not_available_is_missing_and_the_rest_are_in_plain_units(tmp_path):
    cells = [15_500] + [65535] * 9
    got = logged(tmp_path, *[ROV.battery_status(2, 0, 0, 32767, cells, -1, 10, -1, -1)] * 3)
    assert got["BATTERY_STATUS[2].voltages[0]"] == [15.5] * 3
    for name in ("voltages[1]", "temperature", "current_battery", "battery_remaining"):
        assert np.isnan(got[f"BATTERY_STATUS[2].{name}"]).all()


def test_version_1_and_signed_frames_are_read():
    signed = Vehicle()
    signed.link.signing.secret_key, signed.link.signing.sign_outgoing = bytes(32), True
    data = Vehicle(old=True).rolled(1) + signed.rolled(2) + ROV.rolled(3)
    assert heard([(0, data)])[1:] == ([1, 2, 3], {})


def test_only_the_autopilot_has_the_plain_names(tmp_path):
    camera, station = Vehicle(1, 100), Vehicle(255, 190)
    pilot = station.heartbeat(6, 8, 192, 0, 4)
    got = logged(tmp_path, pilot, camera.rolled(1), ROV.beat(), ROV.rolled(2))
    assert (got["ATTITUDE.roll"], got["ATTITUDE@1:100.roll"]) == ([2], [1])
    assert got["HEARTBEAT.armed"] == [0]


def test_one_of_several_vehicles_can_be_chosen():
    other = Vehicle(2)
    data = ROV.beat() + ROV.rolled(1) + other.beat() + other.rolled(2)
    assert heard([(0, data)])[1] == [1]
    assert heard([(0, data)], system=2)[1] == [2]


def test_a_leak_that_is_told_in_words_becomes_a_value_until_the_words_stop(tmp_path):
    got = logged(tmp_path, ROV.beat(), ROV.statustext(2, b"Leak Detected"), *[ROV.beat()] * 30)
    assert got["HEARTBEAT.leak"] == [0] + [1] * 24 + [0] * 6


@given(st.lists(st.binary(max_size=30), min_size=5, max_size=5), st.integers(1, 60))
def test_noise_and_any_cutting_cost_no_whole_frame(noises, size):
    data = b"".join(noise + ROV.rolled(index) for index, noise in enumerate(noises))
    data += bytes(300)  # A false start waits for as many bytes as it claims.
    pieces = [(0, data[at : at + size]) for at in range(0, len(data), size)]
    assert heard(pieces)[1] == [0, 1, 2, 3, 4]


def test_damage_is_counted_once_and_spares_its_neighbours():
    flipped, long = bytearray(ROV.rolled(9)), bytearray(ROV.rolled(9))
    flipped[15] ^= 1
    long[1] = 60
    data = ROV.rolled(1) + flipped + ROV.rolled(2) + long + b"".join(map(ROV.rolled, (3, 4, 5)))
    assert heard([(0, data)])[1:] == ([1, 2, 3, 4, 5], {"bad checksum": 2})


def test_a_log_that_a_power_cut_tore_keeps_all_before_the_tear(tmp_path):
    whole = tlog((at, ROV.rolled(at + 1)) for at in range(5))
    log = Log(write(tmp_path, whole[:-3], "renamed.dat"))
    assert fields(log)["ATTITUDE.roll"][1].tolist() == [1, 2, 3, 4]
    assert log.skipped == {"torn frame": 1}
    assert next(log.series()).utc == START * SECOND


@pytest.mark.parametrize("first", [5000, 2**32 - 1000])
def test_a_burst_is_spaced_as_it_was_sampled_even_when_the_clock_wraps(first):
    sent = np.arange(40) * 100
    arrivals = np.where((sent >= 2000) & (sent < 2500), 2500, sent)
    frames = [ROV.rolled(1, int(first + each) % 2**32) for each in sent]
    times = heard(zip((arrivals * 10**6).tolist(), frames, strict=True))[0]
    assert times / 1e6 == pytest.approx(sent, abs=15)


@pytest.mark.parametrize("pace", [0, 0.9, 5])
def test_a_clock_that_stands_crawls_or_races_opens_no_gap(pace):
    pieces = [(at * 10**6, ROV.rolled(1, int(at * pace))) for at in range(0, 60_000, 100)]
    assert np.diff(heard(pieces)[0]).max() < 0.25 * SECOND


def test_a_computer_that_sets_its_clock_leaves_no_gap_of_years(tmp_path):
    stamps = [-START + 1, -START + 2, 0, 1, -3600, -3599]
    log = Log(write(tmp_path, tlog((at, ROV.rolled(1)) for at in stamps), "dive.tlog"))
    assert fields(log)["ATTITUDE.roll"][0] / SECOND == pytest.approx([0, 1, 1, 2, 2, 3], abs=0.1)
    assert log.skipped == {"step of the clock": 2}
