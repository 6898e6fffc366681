from keelwatch.training.train import train
from tests.training.pump import Watch, pump, recipe, scorer_of, take_of, takes


def unlabelled(fault):
    return [take_of(pump(40, seed, fault), "", f"{fault}{seed}") for seed in (70, 71)]


def adopted(trained):
    note = next(each for each in trained.warnings if "unlabelled windows" in each).split()
    return int(note[2]) / int(note[4])


def test_the_default_model_adopts_what_it_knows_and_leaves_a_strange_fault_unknown():
    labelled = takes("normal", 3, 60) + takes("clog", 3, 40)
    assert adopted(train(recipe(epochs=5), labelled + unlabelled("clog"))) > 0.8
    trained = train(recipe(epochs=5), labelled + unlabelled("cavitation"))
    assert adopted(trained) < 0.05
    assert "m/unknown" in Watch(scorer_of(trained), pump(30, 72, "cavitation")).raised


def test_a_model_of_health_alone_never_learns_an_unjudged_log_as_normal():
    trained = train(recipe(), takes("normal", 3, 60) + unlabelled("clog"))
    assert any("left out" in each for each in trained.warnings)
    assert "m/unknown" in Watch(scorer_of(trained), pump(30, 72, "clog")).raised
