import shutil
import subprocess
from pathlib import Path

import pytest

from benchmarks.service.exposure import UNITS, exposure

SYSTEMD = Path(__file__).parents[2] / "systemd"

pytestmark = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")


@pytest.mark.parametrize(("unit", "drop_ins"), UNITS)
def test_units_are_valid_and_tightly_sandboxed(unit, drop_ins):
    assert exposure(unit, drop_ins) <= 2.5


@pytest.mark.parametrize("script", ["install", "make-kit"])
def test_the_scripts_explain_themselves_when_run_wrongly(script):
    result = subprocess.run([SYSTEMD / script], capture_output=True, text=True, check=False)
    assert result.returncode
    assert "make-kit" in result.stderr
