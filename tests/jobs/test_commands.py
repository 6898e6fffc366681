"""Each command says the same, however its work is spread."""

import json
import subprocess
import sys
from functools import cache

import pytest

from tests.training.pump import CHANNELS, RATE, pump, write


@pytest.fixture(scope="module")
def keelwatch(tmp_path_factory):
    """In a folder with a pipeline, labelled logs and a damaged log."""
    folder = tmp_path_factory.mktemp("archive")
    for label in ("normal", "clog"):
        for number in range(2):
            write(pump(12, [number, len(label)], label), folder / f"logs/{label}/{number}.csv")
    (folder / "damaged.csv").write_bytes(b"\0\1\2")
    monitor = {"rules": {"low": {"when": [{"channel": "flow", "below": 15}]}}}
    channels = {name: {} for name in CHANNELS} | {"demand": {"kind": "command"}}
    pipeline = {"rate": RATE, "channels": channels, "monitors": {"m": monitor}}
    (folder / "pump.yaml").write_text(json.dumps(pipeline))

    @cache
    def run(command, **options):
        words = [*command.split(), *(f"--{name}={value}" for name, value in options.items())]
        done = subprocess.run(
            [sys.executable, "-m", "keelwatch", *words], cwd=folder, capture_output=True, text=True
        )
        return done.returncode, done.stdout, done.stderr

    return run


def test_replay_keeps_the_order_and_goes_on_past_a_bad_log(keelwatch, spread):
    command = "replay pump.yaml logs/clog/0.csv damaged.csv logs/clog/1.csv --report out.html"
    status, said, complaint = keelwatch(command)
    assert (status, said.count("RAISED m/low") >= 2) == (1, True)
    assert "damaged.csv" in complaint
    assert keelwatch(command, **spread) == (status, said, complaint)


def test_evaluate_trains_and_stresses_the_same(keelwatch, spread):
    command = "evaluate pump.yaml logs --folds 2 --epochs 1 --stress --json"
    status, said, _ = keelwatch(command)
    assert (status, bool(json.loads(said)["stress"])) == (0, True)
    assert keelwatch(command, **spread)[:2] == (status, said)


def test_a_search_finds_the_same(keelwatch, scheduler):
    command = "train pump.yaml logs -o found --search --budget 3 --epochs 1 --json"
    status, said, _ = keelwatch(command)
    assert (status, len(json.loads(said)["trials"])) == (0, 3)
    assert keelwatch(command, scheduler=scheduler)[:2] == (status, said)
