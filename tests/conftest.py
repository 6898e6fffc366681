import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from benchmarks.browser import CHROMIUM, chromium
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


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("needs chromium")
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """A tab in which no script may fail."""
    failures = []
    with browser.new_context(viewport={"width": 1280, "height": 2400}) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: failures.append(error))
        yield page
    assert failures == []
