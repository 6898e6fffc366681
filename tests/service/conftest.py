import pytest

from benchmarks.service import rig


@pytest.fixture
def pipeline(tmp_path):
    return rig.write_pipeline(tmp_path)


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"
