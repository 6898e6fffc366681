import json
import shlex
import subprocess
import sys

import pytest

from keelwatch.config.load import load_pipeline
from tests.sources.files import write

ROWS = [*range(40), *range(60, 100)]
LOG = "time,depth [m],slow\n" + "".join(
    f"{row / 10},{row % 7 * row % 5},{'' if row % 5 else row % 3 / 2}\n" for row in ROWS
)


@pytest.fixture
def keelwatch(tmp_path):
    def run(*words):
        command = [sys.executable, "-m", "keelwatch", *words]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return run


def test_inspect_reports_channels_units_rates_and_gaps(tmp_path, keelwatch):
    write(tmp_path, LOG + "10.0,")
    summary = json.loads(keelwatch("inspect", "log.csv", "--json").stdout)
    assert (summary["rate"], summary["gaps"], summary["longest_gap"]) == (10, 1, 2.1)
    assert summary["skipped"] == {"torn last line": 1}
    figures = [
        [c[k] for k in ("name", "unit", "samples", "rate", "max")] for c in summary["channels"]
    ]
    assert figures == [["depth", "m", 80, 10, 4], ["slow", "", 16, 2, 1]]


def test_inspect_needs_no_rate_and_prints_no_control_characters(tmp_path, keelwatch):
    write(tmp_path, "a\x1b[2Jb\n1\n2\n")
    output = keelwatch("inspect", "log.csv").stdout
    assert "2 rows, with no time column" in output
    assert r"a\x1b[2Jb" in output


def test_init_prints_the_next_two_commands_and_never_overwrites(tmp_path, keelwatch):
    write(tmp_path, LOG, "my logs/a.csv")
    pipeline = write(tmp_path, "mine", "out/boat.yaml")
    command = ("init", "my logs", "-o", "out/boat.yaml")
    refused = keelwatch(*command)
    assert (refused.returncode, pipeline.read_text()) == (1, "mine")
    assert "--force" in refused.stderr

    train, run = map(shlex.split, keelwatch(*command, "--force").stdout.splitlines()[-2:])
    assert train == ["keelwatch", "train", "out/boat.yaml", "my logs", "-o", "out/boat.model"]
    assert run == ["keelwatch", "run", "out/boat.yaml"]
    assert load_pipeline(pipeline).monitors["machine"].model == str(tmp_path / "out/boat.model")
    assert list(pipeline.parent.iterdir()) == [pipeline]
