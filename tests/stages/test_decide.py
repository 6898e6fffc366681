import pytest
from hypothesis import given
from hypothesis import strategies as st

from keelwatch.stages.decide import Belief, decide
from tests.stages.rig import HOP, WINDOW, pipeline, spec_for

HEALTHY, FAULTY = [4.0, 0.0, 0.0], [0.0, 4.0, 0.0]


def spec(**changes):
    return spec_for(pipeline(), **{"labels": ("normal", "leak", "bad_depth")} | changes)


def opinions(rows, belief=None, hidden=(), **changes):
    belief, model = belief or Belief(), spec(**changes)
    return [decide(belief, logits, 0.0, model, hidden) for logits in rows]


def labels(rows, **options):
    return [each.label for each in opinions(rows, **options)]


@given(st.lists(st.lists(st.floats(-1e30, 1e30), min_size=3, max_size=3), min_size=1))
def test_any_logits_give_probabilities(rows):
    for opinion in opinions(rows):
        assert sum(opinion.probabilities.values()) == pytest.approx(1)
        assert opinion.confidence == max(opinion.probabilities.values())


def test_weak_evidence_builds_up():
    first, *_, last = opinions([[0.0, 0.5, 0.0]] * 40)
    assert first.confidence < 0.5 < 0.9 < last.confidence


def test_one_wild_window_does_not_overturn_a_settled_verdict():
    assert set(labels([HEALTHY] * 40 + [[0.0, 1e6, 0.0]] + [HEALTHY] * 5)) == {"normal"}


def test_an_hour_of_health_delays_a_fault_no_more_than_a_minute_does():
    early, late = (labels([HEALTHY] * n + [FAULTY] * 30).index("leak") - n for n in (120, 7200))
    assert early == late < 3 * WINDOW / HOP


def test_overlapping_windows_count_only_for_what_is_new_in_them():
    weak = [0.0, 0.5, 0.0]
    dense, sparse = opinions([weak] * 17, hop=WINDOW // 4), opinions([weak] * 5, hop=WINDOW)
    assert dense[-1].confidence == pytest.approx(sparse[-1].confidence, abs=0.01)


def test_a_slight_bias_inside_the_dead_zone_never_adds_up_to_a_fault():
    rows = [HEALTHY] * 20 + [[0.0, 0.5, -9.0]] * 400
    assert labels(rows)[-1] == "leak"
    assert labels(rows, dead_zone=0.7)[-1] == "normal"


def test_the_past_is_forgotten_over_a_long_blind_spell():
    belief = Belief()
    opinions([FAULTY] * 40, belief)
    belief.skipped = 100
    assert labels([[1.0, 0.0, 0.0]], belief=belief) == ["normal"]


def test_unknown_begins_at_the_limit_and_ends_well_below_it():
    belief, model = Belief(), spec(novelty_limit=2.0)
    said = [decide(belief, HEALTHY, score, model, ()).label for score in (1.9, 2.1, 1.9, 0.5)]
    assert said == ["normal", "unknown", "unknown", "normal"]


def test_health_is_not_claimed_without_the_sensor_that_tells_it_from_a_fault():
    assert labels([HEALTHY], hidden=["bad_depth"]) == ["cannot_assess"]
    assert labels([FAULTY], hidden=["bad_depth"]) == ["leak"]
