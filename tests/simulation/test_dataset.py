import subprocess
import sys

import numpy as np
import pytest

from keelwatch.config.load import load_pipeline
from keelwatch.simulation import dataset
from keelwatch.simulation.dive import simulate
from keelwatch.simulation.faults import Dropout
from keelwatch.sources.logs import read_log


def run_simulate(folder, *options):
    command = [sys.executable, "-m", "keelwatch", "simulate", "-o", folder, "--minutes", "0.5"]
    return subprocess.run([*command, "--dives", "2", *options], capture_output=True, text=True)


def contents(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*.csv")}


def test_each_label_gets_a_folder_of_different_dives(tmp_path):
    assert "10 simulated dives" in run_simulate(tmp_path / "all").stdout
    assert {path.name for path in (tmp_path / "all").iterdir()} == set(dataset.LABELS)
    assert len(set(contents(tmp_path / "all").values())) == 10


def test_a_seed_gives_the_same_dives_whichever_labels_are_chosen(tmp_path):
    dataset.write_dataset(tmp_path / "all", dataset.LABELS, 2, 30, seed=5)
    run_simulate(tmp_path / "one", "--label", "added_weight", "--seed", "5")
    assert len(contents(tmp_path / "one")) == 2
    assert contents(tmp_path / "one").items() < contents(tmp_path / "all").items()


def test_a_written_log_reads_back_as_it_was_simulated(tmp_path):
    blocks = list(simulate(15, 0, [Dropout("depth", 3, 5)]))
    dataset.write_log(tmp_path / "dive.csv", blocks)
    read = list(read_log(tmp_path / "dive.csv", load_pipeline("simulated-auv")))
    assert read[0].channels == blocks[0].channels
    for part in ("times", "values"):
        found, expected = (np.concatenate([getattr(b, part) for b in x]) for x in (read, blocks))
        np.testing.assert_allclose(found, expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("folder", "options", "message"),
    [
        (".", [], "already exists"),
        ("mine.csv", [], "already exists"),
        ("new", ["--label", "kraken"], "no label `kraken`"),
        ("new", ["--minutes", "nan"], "--minutes"),
    ],
)
def test_a_refused_command_changes_nothing(tmp_path, folder, options, message):
    (tmp_path / "mine.csv").write_text("mine")
    result = run_simulate(tmp_path / folder, *options)
    assert result.returncode != 0
    assert message in result.stderr
    assert "Traceback" not in result.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_an_interrupted_run_leaves_nothing_behind(tmp_path, monkeypatch):
    def interrupted(*args, **options):
        yield from simulate(1, 0)
        raise KeyboardInterrupt

    monkeypatch.setattr(dataset, "simulate", interrupted)
    with pytest.raises(KeyboardInterrupt):
        dataset.write_dataset(tmp_path / "dives", ["normal"], 1, 30, seed=0)
    assert not any(tmp_path.iterdir())
