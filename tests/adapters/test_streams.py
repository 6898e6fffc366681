import socket

import can
import pytest
from nmea2000.backend import DATABASE, canboat
from pymavlink import mavutil

from benchmarks.service.rig import until
from keelwatch.errors import KeelwatchError
from keelwatch.sources.logs import Log
from tests.adapters.rig import Caller, Ear, Serial, Tcp, Udp, listening
from tests.servers import free_port
from tests.sources.buses.traffic import Vehicle, can_frames, mavlink, rpm, sentence
from tests.sources.files import fields, units

ROV = Vehicle()
SPEED = "engineParametersRapidUpdate[0].speed"


def yacht_devices(speed):
    ((identifier, data),) = rpm(speed)
    return f"10:00:00.000 R {identifier:08X} {data.hex(' ')}\r\n".encode()


def depth(metres):
    return sentence(f"SDDPT,{metres},").encode()


PROTOCOLS = {
    "mavlink": ("ATTITUDE.roll", lambda value: ROV.beat() + ROV.rolled(value)),
    "nmea0183": ("DPT.depth", depth),
    "nmea2000": (SPEED, yacht_devices),
}


@pytest.mark.parametrize("kind", [Serial, Tcp, Caller, Udp])
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_it_waits_for_its_device_outlives_it_and_sends_nothing(make, protocol, kind):
    device, (field, message) = make(kind), PROTOCOLS[protocol]
    with listening(**{protocol: {"url": device.url}}, reopen_after=0.5) as ear:
        for value in (600, 900):
            ear.complains()
            device.plug()
            ear.hears(field, value, lambda value=value: device.write(message(value)))
            device.write(message(300)[:-9])
            device.unplug()
    assert set(ear.values[field]) == {600, 900}
    assert ear.times[field] == sorted(set(ear.times[field]))
    assert device.received == b""


def test_a_port_that_stays_open_but_dead_is_opened_again(make):
    port = make(Serial)
    port.plug()
    with listening(nmea0183={"url": port.url}, reopen_after=0.3) as ear:
        ear.hears("DPT.depth", 1, lambda: port.write(depth(1)))
        port.plug()
        ear.hears("DPT.depth", 2, lambda: port.write(depth(2)))


def test_noise_suggests_the_wrong_speed(make):
    port = make(Serial)
    port.plug()
    with listening(nmea0183={"url": port.url}, reopen_after=0.3) as ear:
        until(lambda: port.write(b"\xe0\x9c\n") or "check the speed" in ear.trouble)
    assert ear.skipped.keys() == {"line that is no sentence"}


def test_a_datagram_needs_no_line_end(make):
    talker = make(Udp)
    with listening(nmea0183={"url": talker.url}) as ear:
        ear.hears("DPT.depth", 1, lambda: talker.write(depth(1).strip()))


def test_a_log_that_pymavlink_sends_reads_as_the_log_does(data):
    path, port = data / "logs/ardusub/small.tlog", free_port(socket.SOCK_DGRAM)
    log = mavutil.mavlink_connection(str(path), dialect="all")
    messages = [log.recv_msg().get_msgbuf() for _ in range(1500)]
    log.close()
    with listening(mavlink={"url": f"udp://127.0.0.1:{port}"}) as ear:
        mark = 0
        for first in range(0, len(messages), 50):  # A new sender each time, as after a restart.
            sender, mark = mavutil.mavlink_connection(f"udpout:127.0.0.1:{port}"), mark + 1
            beacon = Vehicle(9, 9).rolled(mark)
            ear.hears("ATTITUDE@9:9.roll", mark, lambda s=sender, b=beacon: s.write(b))
            for message in messages[first : first + 50]:
                sender.write(message)
            sender.close()
        until(lambda: sum(map(bool, ear.values.values())) > 200)
    recorded = fields(Log(path))
    live = {name: values for name, values in ear.values.items() if "@9:9" not in name}
    assert len(live["ATTITUDE.roll"]) > 10
    for name, values in live.items():
        assert values == pytest.approx(recorded[name][1][: len(values)], nan_ok=True), name
    assert {name: unit for name, unit in ear.units.items() if name in live}.items() <= units(
        Log(path)
    ).items()


def test_asked_for_messages_it_requests_them_as_a_part_of_the_vehicle(make):
    link, vehicle = make(Udp), Vehicle(3)
    with listening(mavlink={"url": link.url, "request": {"VIBRATION": 4}}):
        until(lambda: link.write(vehicle.beat()) or link.collect())
    (request,) = mavlink.MAVLink(None).parse_buffer(link.collect())
    assert (request.get_srcSystem(), request.target_system, request.target_component) == (3, 3, 1)
    assert request.command == mavlink.MAV_CMD_SET_MESSAGE_INTERVAL
    assert (request.param1, request.param2) == (mavlink.MAVLINK_MSG_ID_VIBRATION, 250_000)


def test_a_misspelt_request_is_an_error_rather_than_a_retry(make):
    ear = Ear({"mavlink": {"url": make(Udp).url, "request": {"VIBRATIONS": 4}}})
    with pytest.raises(KeelwatchError, match="did you mean `VIBRATION`"):
        next(ear.batches())


def test_a_can_bus_is_only_listened_to():
    def send(frames):
        for identifier, data in frames:
            engine.send(can.Message(arbitration_id=identifier, data=data))

    with listening(nmea2000={"url": "can://boat?interface=virtual"}, reopen_after=0.3) as ear:
        for speed in (600, 900):
            ear.complains("silent")
            with can.Bus("boat", "virtual") as engine:
                ear.hears(SPEED, speed, lambda speed=speed: send(rpm(speed)))
                engine.send(can.Message(is_error_frame=True))
                frames = can_frames("engineParametersDynamic", instance=0, temperature=speed / 2)
                ear.hears(
                    "engineParametersDynamic[0].temperature", speed / 2, lambda f=frames: send(f)
                )
                assert engine.recv(0) is None
    assert ear.skipped["CAN error frame"] == 2


def test_a_can_interface_may_be_absent():
    with listening(nmea2000={"url": "can://keelwatch9"}) as ear:
        ear.complains()
        assert not ear.values


def test_an_ngt1_is_told_to_pass_everything_on_and_is_read(make):
    payload = DATABASE.encode("engineParametersRapidUpdate", {"instance": 0, "speed": 15})
    body = bytes([2, *(127488).to_bytes(3, "little"), 255, 7, 0, 0, 0, 0, 8, *payload])
    body = bytes([0x93, len(body), *body])
    frame = b"\x10\x02" + (body + bytes([-sum(body) % 256])).replace(b"\x10", b"\x10\x10")
    port = make(Serial)
    port.plug()
    with listening(nmea2000={"url": port.url, "gateway": "ngt1"}) as ear:
        ear.hears(SPEED, 900, lambda: port.write(frame + b"\x10\x03"))
    assert port.collect() == canboat.GatewayCodec("ngt1").open()
