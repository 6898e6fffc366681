"""Keelwatch as a user gets it: installed away from the checkout, and without torch."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

ROOT = Path(__file__).resolve().parent.parent
UV = find_uv_bin()


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def install(requirement, folder):
    """The `bin` folder of a new environment."""
    run(UV, "venv", "--python", sys.executable, "venv", cwd=folder)
    pins = ("--constraints", ROOT / "constraints.txt")
    run(UV, "pip", "install", "--python", "venv", *pins, requirement, cwd=folder)
    return folder / "venv" / "bin"


@pytest.fixture(scope="module")
def from_wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    # This builds the wheel from the sdist, so a file that either lacks is missed.
    run(UV, "build", "--python", sys.executable, "--out-dir", folder, ROOT, cwd=folder)
    (wheel,) = folder.glob("*.whl")
    return install(wheel, folder)


@pytest.fixture(scope="module")
def from_git(tmp_path_factory):
    return install(f"keelwatch @ git+{ROOT.as_uri()}", tmp_path_factory.mktemp("git"))


@pytest.fixture(params=["from_wheel", "from_git"])
def installed(request):
    return request.getfixturevalue(request.param)


def test_an_install_has_its_own_pipelines_and_models_and_no_torch(installed):
    (packages,) = installed.parent.glob("lib/*/site-packages")
    assert not (packages / "torch").exists()
    for shipped in (*ROOT.glob("pipelines/*.yaml"), *ROOT.glob("models/*/*")):
        copy = packages / "keelwatch" / shipped.relative_to(ROOT)
        assert copy.resolve(strict=True).is_relative_to(packages.resolve())


def test_replay_names_the_fault_of_a_real_dive(installed, data, tmp_path):
    dive = min((data / "haizhe" / "PropellerDamage_bad").glob("*.csv"))
    output = run(installed / "keelwatch", "replay", "haizhe", dive, "--json", cwd=tmp_path)
    alarms = [json.loads(line) for line in output.splitlines()]
    assert ("PropellerDamage_bad", "raised") in [(each["label"], each["change"]) for each in alarms]


def test_the_demo_raises_and_clears_its_alarm(from_wheel, tmp_path):
    output = run(from_wheel / "keelwatch", "demo", "--speed", "25", cwd=tmp_path)
    assert "RAISED vehicle/damaged_propeller" in output
    assert "CLEARED vehicle/damaged_propeller" in output
