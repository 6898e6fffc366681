"""A real service whose alarms a test can raise, and outlets that follow it."""

import threading
from contextlib import ExitStack, contextmanager

import msgspec
import numpy as np

from benchmarks.service import rig
from keelwatch import Block, Client, Publisher
from keelwatch.config.outlets import OutletSettings
from keelwatch.messages import SECOND, Alarm
from keelwatch.outlets.board import Board
from keelwatch.outlets.relay import Relay

AWKWARD = 'Öl.<b>"a,b"*$+#/\\\n!'
"""A rule's name with something to trip every format."""
HIGH, ODD = "tank/high", f"tank/{AWKWARD}"


class Vessel:
    def __init__(self, folder):
        self.folder, self.state = folder, folder / "state"
        self.client = Client(self.state, timeout=rig.PATIENCE)
        self._service, self._row = ExitStack(), 0
        self._publisher = Publisher("tank", state_dir=self.state, live=False)
        self.configure()

    def configure(self, **changes):
        high = rig.HIGH
        odd = high | {"when": [{"channel": "level", "below": -5}]}
        tank = rig.TANK | {"channels": ["level"], "rules": {"high": high, AWKWARD: odd}}
        channels = {"level": {"skip": ["spike"]}}
        changes |= {"monitors": {"tank": tank}, "alarms": {"tank/*": {"priority": "medium"}}}
        self.pipeline = rig.write_pipeline(self.folder, channels=channels, **changes)

    def start(self):
        self._service.enter_context(rig.serving(self.pipeline, self.state))

    def stop(self):
        self._service.close()

    def close(self):
        self._publisher.close()
        self.stop()

    def fill(self, level):
        """Three seconds at this level: above 5 raises HIGH, and below -5 raises ODD."""
        rows = np.arange(self._row, self._row + 3 * rig.RATE)
        self._row += len(rows)
        values = (level + 0.1 * np.sin(rows))[:, None]
        times = rows * (SECOND // rig.RATE)
        self._publisher.publish(Block(source="", channels=("level",), times=times, values=values))
        assert self._publisher.flush(rig.PATIENCE)

    def state_of(self, alarm_id):
        states = {alarm.id: alarm.state for alarm in self.client.snapshot().alarms}
        return states.get(alarm_id, "normal")

    def journal(self):
        return rig.journal(self.state)

    @contextmanager
    def outlet(self, grace=0.0, **section):
        settings = msgspec.convert(section, OutletSettings)
        relay = Relay("boat", settings, self.folder / "mark", state_dir=self.state, grace=grace)
        thread = threading.Thread(target=relay.run)
        thread.start()
        try:
            yield relay
        finally:
            relay.stop()
            thread.join()


def alarm(alarm_id, seq=1, **fields):
    usual = {"active": True, "kind": "fault", "label": "", "change": "raised", "utc": None}
    return Alarm(id=alarm_id, seq=seq, elapsed=0.0, **usual | fields)


def board_of(alarms):
    """With no service behind it."""
    board = Board("boat", client=None)
    board.alarms = {each.id: each for each in alarms}
    return board
