import os
import re
import select
import socket
import tty
from contextlib import closing, contextmanager

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pynmeagps import NMEAReader, calc_checksum

from benchmarks.service.rig import until
from keelwatch.config.outlets import Nmea0183Outlet
from keelwatch.outlets import nmea0183
from keelwatch.outlets.board import number
from keelwatch.outlets.outlet import plain
from tests.outlets.rig import HIGH, ODD, alarm, board_of
from tests.servers import free_port


def unescape(text):
    return re.sub(r"\^(..)", lambda code: chr(int(code[1], 16)), text)


class Bridge:
    """An alert display, which parses with pynmeagps."""

    def __init__(self, descriptor):
        self._descriptor, self._rest, self._sentences = descriptor, b"", []

    def all(self, kind):
        while select.select([self._descriptor], [], [], 0)[0]:
            *lines, self._rest = (self._rest + os.read(self._descriptor, 65536)).split(b"\r\n")
            assert all(len(line) <= 80 and line.isascii() for line in lines)
            self._sentences += (NMEAReader.parse(line + b"\r\n", validate=3) for line in lines)
        return [each for each in self._sentences if each.msgID == kind]

    def alerts(self, alarm_id, part=1):
        wanted = str(number(alarm_id)), part
        return [each for each in self.all("ALF") if (each.alertid, each.senNum) == wanted]

    def state(self, alarm_id):
        return "".join(each.alertstate for each in self.alerts(alarm_id)[-1:])

    def working(self):
        return "".join(each.status for each in self.all("HBT")[-1:])

    def order(self, command, alarm_id=None, *, maker="KWT", instance=1, checksum=None):
        name = f"{maker},{number(alarm_id)},{instance}" if alarm_id else ",0,0"
        body = f"CAACN,120000.00,{name},{command},C"
        self.write(f"${body}*{checksum or calc_checksum(body)}\r\n".encode())

    def write(self, data):
        os.write(self._descriptor, data)


@contextmanager
def plugged_in(path):
    display, port = os.openpty()
    tty.setraw(port)
    path.symlink_to(os.ttyname(port))
    try:
        yield Bridge(display)
    finally:
        path.unlink()
        os.close(display)
        os.close(port)


@pytest.fixture
def port(tmp_path):
    return tmp_path / "tty"


def test_a_bridge_follows_and_acknowledges_through_a_pulled_cable(vessel, port, monkeypatch):
    monkeypatch.setattr(nmea0183, "SILENCE", 0.2)
    with vessel.outlet(nmea0183={"url": f"serial://{port}?baud=38400"}):
        vessel.fill(9)
        with plugged_in(port) as bridge:
            [first] = until(lambda: bridge.alerts(HIGH))
            assert (first.alertpriority, first.alertstate, first.alerttxt) == ("W", "V", "high")
            assert until(lambda: bridge.all("ALC"))[0].alertid_01 == first.alertid
            assert bridge.working() == "A"
            bridge.order("S")
            until(lambda: [each.alertstate for each in bridge.alerts(HIGH)] == ["V", "S", "V"])
            bridge.order("A", HIGH)
            until(lambda: bridge.state(HIGH) == "A")
            assert [each.revisionctr for each in bridge.alerts(HIGH)] == ["1", "2", "3", "4"]
            assert vessel.journal()[-1].by == "NMEA 0183"
            vessel.fill(1)
            until(lambda: bridge.state(HIGH) == "N")
        vessel.fill(-9)
        vessel.fill(1)
        with plugged_in(port) as bridge:
            until(lambda: bridge.state(ODD) == "U")
            assert 'Ol.<b>"a,b"*$+#/'.startswith(unescape(bridge.alerts(ODD)[0].alerttxt))
            vessel.stop()
            until(lambda: bridge.working() == "V" and bridge.state("system/silent") == "V")
            bridge.order("A", ODD)
            bridge.order("A", "system/silent")
            until(lambda: bridge.all("ARC") and bridge.state("system/silent") == "A")
            vessel.start()
            until(lambda: bridge.working() == "A" and bridge.state("system/silent") == "N")
            assert bridge.state(ODD) == "U"


def test_only_a_sound_order_for_this_very_alert_acknowledges_it(vessel, port):
    vessel.fill(9)
    with plugged_in(port) as bridge, vessel.outlet(nmea0183={"url": f"serial://{port}?baud=38400"}):
        until(lambda: bridge.state(HIGH))
        bridge.order("A", HIGH, checksum="ZZ")
        bridge.order("A", HIGH, maker="ABC")
        bridge.order("A", HIGH, instance=2)
        bridge.order("A")
        bridge.order("O", HIGH)
        bridge.write(bytes(range(256)) + b"$CAACN,12")
        bridge.order("Q", HIGH)
        until(lambda: len(bridge.alerts(HIGH)) == 2)
        assert [each.alertcmd for each in bridge.all("ARC")] == ["A", "O"]
        assert vessel.state_of(HIGH) == "unacknowledged"


def test_a_slow_line_gets_the_most_urgent_first_and_no_backlog(port):
    alarms = [alarm(f"tank/{index}") for index in range(100)]
    board = board_of([*alarms, alarm("tank/leak", priority="critical")])
    settings = Nmea0183Outlet(url=f"serial://{port}?baud=300")
    with plugged_in(port) as bridge, closing(nmea0183.BridgeAlerts(settings, board)) as outlet:
        until(lambda: outlet.show() or bridge.all("ALF"))
        assert bridge.all("ALF")[0].alerttxt == "tank/leak"
        assert len(bridge.all("ALF")) < 20


def test_the_list_holds_every_alert_and_tells_apart_two_with_one_number():
    by_number = {}
    names = (f"sensor/{index**3}" for index in range(10**6))
    second = next(name for name in names if by_number.setdefault(number(name), name) != name)
    ids = [by_number[number(second)], second, *(f"tank/{index}" for index in range(20))]
    settings = Nmea0183Outlet(url=f"udpout://127.0.0.1:{(port := free_port(socket.SOCK_DGRAM))}")
    with socket.socket(type=socket.SOCK_DGRAM) as sock:
        sock.bind(("127.0.0.1", port))
        with closing(nmea0183.BridgeAlerts(settings, board_of(map(alarm, ids)))) as outlet:
            outlet.show()
        lists = Bridge(sock.fileno()).all("ALC")
    assert [(each.senNum, each.numSen) for each in lists] == [(n, 8) for n in range(1, 9)]
    entries = [(each, n) for each in lists for n in range(1, each.numAlerts + 1)]
    listed = {(getattr(e, f"alertid_0{n}"), getattr(e, f"alertinst_0{n}")) for e, n in entries}
    assert len(listed) == len(ids)


@given(st.text() | st.text("a^,*$"), st.integers(0, 40))
def test_any_text_fits_its_field_and_reads_back(text, room):
    field = nmea0183.escape(plain(text), room)
    assert len(field) <= room
    assert re.fullmatch(r"(\^[0-9A-F]{2}|(?![$*,!\\^~])[ -~])*", field)
    assert plain(text).startswith(unescape(field))
