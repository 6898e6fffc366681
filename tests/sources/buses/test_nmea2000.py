import math
import re
from base64 import b64encode
from collections import Counter, defaultdict
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nmea2000.backend import DATABASE
from nmea2000.decoder import NMEA2000Decoder

from keelwatch.messages import SECOND
from keelwatch.sources.buses.nmea2000 import Nmea2000Decoder
from keelwatch.sources.buses.nmea2000_lines import Frame
from keelwatch.sources.buses.sink import Sink
from keelwatch.sources.logs import Log
from tests.sources.buses.traffic import START, can_frames, candump, rpm, sentence
from tests.sources.files import fields, units, write

SPEED = "engineParametersRapidUpdate[0].speed"
DYNAMIC = "engineParametersDynamic[1]"
ENGINE = {"instance": 1, "oilPressure": 300_000, "temperature": 350, "discreteStatus1": 0b101}


def engine(**more):
    return can_frames("engineParametersDynamic", **ENGINE | more)


def logged(folder, timed):
    log = Log(write(folder, candump(timed), "log.txt"))
    return {name: values.tolist() for name, (_, values) in fields(log).items()}, log.skipped


@pytest.mark.parametrize(
    "name",
    [
        "candump-fast.txt", "candumpSample3.txt", "merrimac-ydwg-2020.raw",
        "susteranna-actisense-serial.raw",
    ],
)  # fmt: skip
def test_every_number_of_a_real_log_agrees_with_the_library(data, name):
    path, decoder = data / "logs/nmea2000" / name, NMEA2000Decoder()
    theirs, ours = defaultdict(Counter), defaultdict(Counter)
    for line in path.read_text().splitlines():
        with suppress(ValueError):
            message = decoder.decode(line)
            for field in message.fields if message else ():
                if isinstance(field.value, int | float) and field.unit_of_measurement:
                    theirs[message.id, field.id, field.unit_of_measurement][field.value] += 1
    stated = units(Log(path))
    for full, (_, values) in fields(Log(path)).items():
        if stated[full] and not np.isnan(values).all():
            key = re.match(r"\w+", full)[0], full.rpartition(".")[2], stated[full]
            ours[key].update(values[~np.isnan(values)].tolist())
    assert len(ours) >= 8
    assert ours == {key: theirs[key] for key in ours}
    assert not [key for key in theirs.keys() - ours.keys() if key[0].startswith("engine")]


FRAMES = {
    "candump -l": "({unix:.6f}) can0 {id:08X}#{plain}",
    "candump -ta -a": " ({unix:.6f})  can0  {id:08X}   [8]  {spaced}   '........'",
    "candump on a router": "{unix:.3f} <0x{id:08x}> [8] {spaced}",
    "Yacht Devices": "10:00:{at:06.3f} R {id:08X} {spaced}\r",
    "canboat's frames": "2023-11-14-22:13:{at:06.3f},2,127489,7,255,8,{commas}",
}
MESSAGES = {
    "canboat": lambda at, data: f"2023-11-14T22:13:{at:06.3f}Z,2,127489,7,255,26,{data.hex(',')}",
    "Actisense": lambda at, data: f"A1000{at:06.3f} 07FF2 1F201 {data.hex().upper()}",
    "iKonvert": lambda at, data: f"{at} !PDGY,127489,2,7,255,1.5,{b64encode(data).decode()}",
    "SeaSmart": lambda at, data: f"{at} " + sentence(f"PCDIN,01F201,00000000,07,{data.hex()}"),
    "MiniPlex": lambda at, data: f"{at} " + sentence(f"MXPGN,01F201,2807,{data[::-1].hex()}"),
}
SECONDS = [0, 0.5, 2.25]


def assert_is_the_engine(log):
    got = fields(log)
    times, pressures = got[f"{DYNAMIC}.oilPressure"]
    assert (times / SECOND).tolist() == SECONDS
    assert pressures.tolist() == [300_000] * 3
    assert np.isnan(got[f"{DYNAMIC}.oilTemperature"][1]).all()
    flags = ("checkEngine", "overTemperature", "lowOilPressure")
    assert [got[f"{DYNAMIC}.discreteStatus1.{flag}"][1][0] for flag in flags] == [1, 0, 1]
    assert not log.skipped


@pytest.mark.parametrize("form", FRAMES.values(), ids=FRAMES)
def test_each_form_of_frame_gives_the_same_values(tmp_path, form):
    lines = [
        form.format(
            at=at, unix=START + at, id=identifier,
            plain=data.hex(), spaced=data.hex(" "), commas=data.hex(","),
        )
        for index, at in enumerate(SECONDS)
        for identifier, data in engine(sequence=index)
    ]  # fmt: skip
    assert_is_the_engine(Log(write(tmp_path, "\n".join(lines), "log.txt")))


@pytest.mark.parametrize("form", MESSAGES.values(), ids=MESSAGES)
def test_each_form_of_message_gives_the_same_values(tmp_path, form):
    payload = DATABASE.encode("engineParametersDynamic", ENGINE)
    assert_is_the_engine(Log(write(tmp_path, "\n".join(form(at, payload) for at in SECONDS))))


@pytest.mark.parametrize("form", ["  can0  {:08X}   [8]  {}\n", "{:08X} {}\n"])
def test_a_log_with_no_stamps_is_timed_by_a_message_whose_rate_is_standard(tmp_path, form):
    ((identifier, data),) = rpm(900)
    log = Log(write(tmp_path, form.format(identifier, data.hex(" ")) * 3, "log.txt"))
    assert fields(log)[SPEED][0] / SECOND == pytest.approx([0, 0.1, 0.2])


def test_engines_and_tanks_are_told_apart(tmp_path):
    tanks = [can_frames("fluidLevel", instance=0, type=kind, level=0.5) for kind in (0, 1)]
    got, _ = logged(tmp_path, enumerate([rpm(900), rpm(1200, instance=1), *tanks]))
    assert (got[SPEED], got[SPEED.replace("0", "1")]) == ([900], [1200])
    assert got["fluidLevel[0:fuel].level"] == got["fluidLevel[0:water].level"] == [50]


def test_a_torn_fast_packet_gives_no_value_and_the_next_is_whole(tmp_path):
    first, _, *rest = engine(oilPressure=100)
    got, _ = logged(tmp_path, enumerate([[first, *rest], engine(sequence=1)]))
    assert got[f"{DYNAMIC}.oilPressure"] == [300_000]


def test_half_a_field_is_missing_rather_than_small(tmp_path):
    ((identifier, data),) = rpm(900)
    got, _ = logged(tmp_path, enumerate([rpm(900), [(identifier, data[:2])]]))
    assert got[SPEED] == pytest.approx([900, math.nan], nan_ok=True)


def test_a_device_that_claims_a_new_address_keeps_its_name(tmp_path):
    timed = [(at, rpm(900, source=7 if at < 3 else 8)) for at in range(12)]
    times = fields(Log(write(tmp_path, candump(timed), "log.txt")))[SPEED][0] / SECOND
    assert times.tolist() == [0, 1, 2, 8, 9, 10, 11]


PGNS = sorted({info.pgn for info in DATABASE.pgns()})


@given(st.lists(st.tuples(st.sampled_from(PGNS), st.binary(min_size=1), st.booleans())))
def test_no_content_stops_the_decoder(frames):
    sink = Sink(Counter(), lambda _: True)
    decoder = Nmea2000Decoder(sink)
    for pgn, data, whole in frames:
        decoder.receive(Frame(pgn, 1, 255, data if whole else data[:8], whole), 0)
    assert sink.heard == len(frames)
    assert all(each.values.shape[1] == len(each.channels) for each in sink.take())
