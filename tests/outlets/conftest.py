from contextlib import closing

import pytest

from keelwatch.outlets import relay
from tests.outlets.rig import Vessel


@pytest.fixture
def vessel(tmp_path, monkeypatch):
    """Its service is running. Outlets in this process wait less than usual."""
    for name, seconds in {"TURN": 0.03, "PATIENCE": 0.2, "FIRST_RETRY": 0.05}.items():
        monkeypatch.setattr(relay, name, seconds)
    monkeypatch.setattr(relay, "LAST_RETRY", 0.2)
    monkeypatch.setattr(relay, "ANSWER", 30.0)
    with closing(Vessel(tmp_path)) as vessel:
        vessel.start()
        yield vessel
