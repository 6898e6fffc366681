from dataclasses import replace

import numpy as np
import pytest
import torch

from keelwatch.errors import KeelwatchError
from keelwatch.training import checkpoint
from keelwatch.training.card import searched
from keelwatch.training.run import Run
from keelwatch.training.search import ROUNDS, Trial, best, explore, search
from keelwatch.training.train import train
from tests.networks.test_contract import tones
from tests.training.pump import recipe, takes


def down_a_bowl(budget, rounds, seed):
    rng, trials = np.random.default_rng(seed), []
    bottom = dict(zip("abcd", rng.uniform(-0.8, 0.8, 4), strict=True))

    def play(positions):
        for each in positions:
            loss = sum((each.get(name, 0) - low) ** 2 for name, low in bottom.items())
            trials.append(Trial(each, bottom, loss))
        return trials

    explore(play, budget, rounds, rng)
    return trials


@pytest.mark.parametrize("budget", [2, 3, 16])
def test_it_starts_from_the_usual_settings_and_keeps_to_its_budget_and_ranges(budget):
    trials = down_a_bowl(budget, ROUNDS, seed=0)
    assert (len(trials), trials[0].position) == (budget, {})
    assert all(abs(place) <= 1 for trial in trials for place in trial.position.values())


def test_on_a_smooth_loss_rounds_beat_a_random_search_of_the_same_budget():
    adaptive, random = (
        np.mean([best(down_a_bowl(16, rounds, seed)).loss for seed in range(60)])
        for rounds in (ROUNDS, 1)
    )
    assert adaptive < 0.6 * random


def test_a_stopped_search_runs_only_the_trials_that_are_left(tmp_path):
    def stop(share):
        if share > 0.5:
            raise KeyboardInterrupt

    examples, path = tones(48, seed=0), tmp_path / "state.safetensors"
    with pytest.raises(KeyboardInterrupt):
        search("default", examples, Run(epochs=5, checkpoint=path, progress=stop), 5)

    class Counting:
        def map(self, function, items):
            ran.extend(items)
            return map(function, items)

    ran, run = [], Run(epochs=5, checkpoint=path)
    resumed = search("default", examples, run, 5, Counting())
    assert resumed == search("default", examples, Run(epochs=5), 5)
    assert (len(ran), run.notes) == (2, ["went on from 3 finished trials"])


def test_the_final_fit_uses_the_best_settings_and_the_card_names_them(monkeypatch):
    losses = iter([0.4, 0.3, 0.1, 0.2])
    monkeypatch.setattr("keelwatch.training.search._loss", lambda *_: next(losses))
    data, usual = takes("normal", 3, 20) + takes("clog", 3, 20), recipe(epochs=3)
    trained = train(replace(usual, budget=4), data)
    assert best(trained.trials) is trained.trials[2]
    assert f"learning_rate {best(trained.trials).settings['learning_rate']:.3g}" in searched(
        trained
    )
    assert not torch.equal(trained.network.hidden.weight, train(usual, data).network.hidden.weight)


def test_healthy_logs_alone_cannot_judge_a_search():
    with pytest.raises(KeelwatchError, match="needs faults"):
        train(replace(recipe(), budget=4), takes("normal", 2, 20))


def test_other_data_or_terms_get_another_checkpoint(tmp_path):
    cases = [(tones(9, 0), 1), (tones(9, 0), 1), (tones(9, 0), 2), (tones(9, 1), 1)]
    first, again, *others = (checkpoint.path_for(tmp_path, *case) for case in cases)
    assert first == again
    assert len({first, *others}) == 3


def test_a_damaged_checkpoint_is_no_checkpoint(tmp_path):
    checkpoint.save(path := tmp_path / "state", {"run": {"epoch": torch.ones(99)}})
    path.write_bytes(path.read_bytes()[:-9])
    assert checkpoint.load(path) == {}


def test_discarding_checkpoints_spares_the_users_files(tmp_path):
    checkpoint.save(checkpoint.path_for(tmp_path, tones(9, 0)), {"run": {"epoch": torch.ones(1)}})
    (tmp_path / "checkpoint-notes.txt").touch()
    checkpoint.discard(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["checkpoint-notes.txt"]
