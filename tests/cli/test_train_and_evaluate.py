import json
import os
import signal
import subprocess
import sys

import pytest

from tests.training.pump import pump, write

COMMAND = [sys.executable, "-W", "error::RuntimeWarning", "-m", "keelwatch"]
WITHOUT_TORCH = [
    sys.executable,
    "-c",
    "import sys; sys.modules['torch'] = None; from keelwatch.cli.app import main; main()",
]


def keelwatch(folder, words, command=COMMAND):
    result = subprocess.run(
        [*command, *words.split()], cwd=folder, capture_output=True, text=True, timeout=600
    )
    assert "Traceback" not in result.stderr
    return result


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Logs, and what `init` and `train` make of them with their defaults."""
    folder = tmp_path_factory.mktemp("pump")
    for n in range(3):
        write(pump(120, n), folder / f"logs/normal/{n}.csv")
        write(pump(60, 10 + n, "cavitation"), folder / f"logs/cavitation/{n}.csv")
    for n, label in enumerate(("NORMAL", "Cavitation", "rub")):
        write(pump(30, 20 + n, label.lower()), folder / f"new/{label}/0.csv")
    assert keelwatch(folder, "init logs -o pump.yaml").returncode == 0
    trained = keelwatch(folder, "train pump.yaml logs -o pump.model")
    assert (trained.returncode, trained.stderr) == (0, "")
    (folder / "said.txt").write_text(trained.stdout)
    return folder


def test_train_says_what_it_learned_what_it_can_vouch_for_and_what_comes_next(folder):
    said = (folder / "said.txt").read_text()
    assert said.startswith("Wrote pump.model: normal, cavitation, from 6 recordings.")
    assert "can vouch for only" in " ".join(said.split())
    assert said.endswith("Next: keelwatch run pump.yaml\n")


def test_the_bundle_diagnoses_new_logs_without_torch(folder):
    result = keelwatch(folder, "evaluate pump.yaml new --json", WITHOUT_TORCH)
    report = json.loads(result.stdout)
    assert report["confusion"] == {
        "normal": {"normal": 1},
        "cavitation": {"cavitation": 1},
        "rub": {"unknown": 1},
    }
    assert (report["accuracy"], report["missed_events"], report["warnings"]) == (1, 0, [])
    replayed = keelwatch(folder, "replay pump.yaml new/Cavitation/0.csv", WITHOUT_TORCH)
    assert "cavitation" in replayed.stdout


def test_evaluating_on_the_training_data_warns_of_leakage(folder):
    result = keelwatch(folder, "evaluate pump.yaml logs")
    assert "warning: leakage: the model was trained on 6 of 6 recordings" in result.stderr
    assert "False alarms an hour" in result.stdout


def test_the_stress_tables_say_what_they_rest_on_and_fit_a_hundred_columns(folder):
    lines = keelwatch(folder, "evaluate pump.yaml new --stress").stdout.splitlines()
    assert max(map(len, lines)) <= 100
    assert any(line.startswith("Stress, on 89.7 s of them in 3 stretches") for line in lines)
    heads = [line.split("  ")[0].strip() for line in lines]
    assert (heads.count("half gain"), heads.count("50% missing"), heads.count("flow")) == (1, 1, 2)


def test_cross_validation_tests_each_recording_once_even_with_more_folds(folder):
    result = keelwatch(folder, "evaluate pump.yaml logs --folds 20 --epochs 2 --json")
    assert json.loads(result.stdout)["recordings"] == 6


@pytest.mark.parametrize(
    "words", ["train pump.yaml logs -o other.model", "evaluate pump.yaml logs --folds 2"]
)
def test_training_without_torch_says_what_to_install(folder, words):
    result = keelwatch(folder, words, WITHOUT_TORCH)
    assert result.returncode == 1
    assert "pip install" in result.stderr
    assert not (folder / "other.model").exists()


def test_a_bundle_and_cross_validation_cannot_both_be_asked_for(folder):
    result = keelwatch(folder, "evaluate pump.yaml logs --model pump.model --folds 3")
    assert result.returncode == 1
    assert "either --model" in result.stderr


def test_ctrl_c_ends_training_quietly_and_keeps_the_old_bundle(folder, tmp_path):
    def contents():
        return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}

    before, about = contents(), tmp_path / "about"
    os.mkfifo(about)
    words = ["train", "pump.yaml", "logs", "-o", "pump.model", "--epochs", "5000", "--about", about]
    with subprocess.Popen(
        [*COMMAND, *words],
        cwd=folder,
        stderr=subprocess.PIPE,
        text=True,
        # A shell's background job inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            about.write_text("Returns once the command is about to read its logs.")
            process.send_signal(signal.SIGINT)
            _, errors = process.communicate(timeout=120)
        finally:
            process.kill()
    assert (process.returncode, errors.strip()) == (130, "")
    assert contents() == before
