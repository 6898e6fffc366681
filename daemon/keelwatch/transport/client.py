"""Questions and commands to a running service."""

from pathlib import Path

import zmq

from keelwatch.errors import KeelwatchError
from keelwatch.messages import Alarm
from keelwatch.transport import protocol
from keelwatch.transport.addresses import Endpoint, Remote, SocketName
from keelwatch.transport.protocol import Done, Page, Refused, Request, Sights, Status
from keelwatch.transport.wire import encode


class NoAnswer(KeelwatchError):
    """The service is not running, or cannot be reached."""


class Client:
    def __init__(
        self,
        state_dir: str | Path | None = None,
        *,
        remote: Remote | None = None,
        timeout: float = 5.0,
    ) -> None:
        self.endpoint = Endpoint(state_dir, remote)
        self._timeout = timeout
        self._hint = "is it running" + (", and is this key allowed?" if remote else "?")

    def snapshot(self) -> Status:
        return self._ask("queries", protocol.Snapshot(), Status)

    def since(self, seq: int, epoch: str = "") -> Page:
        return self._ask("queries", protocol.Since(seq=seq, epoch=epoch), Page)

    def look(self, run: str, serial: int) -> Sights:
        return self._ask("queries", protocol.Look(run=run, serial=serial), Sights)

    def ack(self, alarm_id: str, *, by: str = "") -> list[Alarm]:
        return self._command(protocol.Acknowledge(id=alarm_id, by=by))

    def shelve(self, alarm_id: str, seconds: float, *, by: str = "") -> list[Alarm]:
        return self._command(protocol.Shelve(id=alarm_id, seconds=seconds, by=by))

    def unshelve(self, alarm_id: str, *, by: str = "") -> list[Alarm]:
        return self._command(protocol.Unshelve(id=alarm_id, by=by))

    def _command(self, request: Request) -> list[Alarm]:
        return self._ask("commands", request, Done).alarms

    def _ask[T](self, name: SocketName, request: Request, expected: type[T]) -> T:
        # A socket for each request, so that a late answer can never be taken for the next one's.
        with self.endpoint.connect(zmq.REQ, name) as socket:
            if self.endpoint.is_absent(name):
                raise NoAnswer(f"no service is running at {self.endpoint}")
            socket.send(encode(request))
            if not socket.poll(round(self._timeout * 1000)):
                raise NoAnswer(f"no answer from the service at {self.endpoint}; {self._hint}")
            reply = protocol.decode_reply(socket.recv())
        if not isinstance(reply, expected):
            raise KeelwatchError(reply.reason if isinstance(reply, Refused) else "a wrong reply")
        return reply
