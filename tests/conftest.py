import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.servers import mosquitto, signalk  # noqa: F401

settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of public recordings."""
    folder = os.environ.get("KEELWATCH_DATA")
    if not folder:
        pytest.skip("set KEELWATCH_DATA to the folder of public recordings")
    return Path(folder).resolve()
