import socket
from contextlib import closing, contextmanager

from pymavlink.dialects.v20 import common

from benchmarks.service.rig import until
from tests.outlets.rig import HIGH
from tests.servers import free_port


class Station:
    """Parses with pymavlink, and joins chunks as the protocol says."""

    def __init__(self, sock):
        self._socket, self._parser = sock, common.MAVLink(None)
        self._texts, self._chunks = [], []

    def heard(self, start):
        while data := self._receive():
            for message in self._parser.parse_buffer(data):
                assert message.get_type() == "STATUSTEXT"
                assert (message.get_srcSystem(), message.get_srcComponent()) == (1, 25)
                self._chunks = [*self._chunks[: message.chunk_seq], message.text]
                if not message.id or len(message.text) < 50:
                    self._texts.append((message.severity, "".join(self._chunks)))
        return [each for each in self._texts if each[1].startswith(start)]

    def _receive(self):
        try:
            return self._socket.recv(4096, socket.MSG_DONTWAIT)
        except BlockingIOError:
            return b""


@contextmanager
def station(port):
    with closing(socket.socket(type=socket.SOCK_DGRAM)) as sock:
        sock.bind(("127.0.0.1", port))
        yield Station(sock)


def test_a_ground_station_hears_alarms_even_those_raised_while_it_was_away(vessel):
    port = free_port(socket.SOCK_DGRAM)
    with vessel.outlet(mavlink={"url": f"udpout://127.0.0.1:{port}", "repeat": 1}):
        with station(port) as pilot:
            vessel.fill(9)
            severity, text = until(lambda: pilot.heard("KW MEDIUM"))[0]
            assert severity == common.MAV_SEVERITY_WARNING
            assert text.startswith(f"KW MEDIUM {HIGH}: {vessel.journal()[0].message}")
            vessel.client.ack(HIGH)
            until(lambda: pilot.heard(f"KW acknowledged {HIGH}"))
            vessel.fill(1)
            until(lambda: pilot.heard(f"KW cleared {HIGH}"))
        vessel.fill(-9)
        with station(port) as pilot:
            until(lambda: len(pilot.heard('KW MEDIUM tank/Ol.[b]"a,b"*$+#/\\ !: ')) >= 2)
            vessel.stop()
            severity, _ = until(lambda: pilot.heard("KW HIGH system/silent"))[0]
            assert severity == common.MAV_SEVERITY_ERROR
            vessel.start()
            until(lambda: pilot.heard("KW cleared system/silent"))
