import pytest

from keelwatch.adapters import listener


@pytest.fixture(autouse=True)
def _quick_retries(monkeypatch):
    monkeypatch.setattr(listener, "RETRY", 0.1)


@pytest.fixture
def make(tmp_path):
    """Makes a device of some kind, not yet plugged in."""
    made = []
    yield lambda kind, *more: made.append(kind(tmp_path, *more)) or made[-1]
    for device in made:
        device.unplug()
