import numpy as np
import pytest

from keelwatch.errors import KeelwatchError
from keelwatch.simulation.power_supply import CHANNELS, FAULTS, LABELS, RAILS, simulate


def spreads(label):
    return np.mean([simulate(label, 2048, seed).values.std(0) for seed in range(12)], 0)


def levels(label):
    return np.mean([simulate(label, 2048, seed).values.mean(0) for seed in range(12)], 0)


def test_it_has_the_papers_shape_and_healthy_rails_keep_their_voltage():
    block = simulate("normal", 1000, seed=0)
    assert (block.values.shape, len(LABELS)) == ((1000, 16), 14)
    nominal = [rail.volts for rail in RAILS.values()] + [0] * len(RAILS)
    np.testing.assert_allclose(block.values.mean(0), nominal, rtol=0.01, atol=0.01)


def test_a_seed_repeats_and_another_is_another_board():
    first, again, other = (simulate("core_leak", 64, seed).values for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert (first != other).any(0).all()


@pytest.mark.parametrize("label", FAULTS)
def test_a_fault_shows_most_on_its_own_rail(label):
    rail, kind = FAULTS[label]
    if kind == "leak":
        change = (levels(label) - levels("normal")) / spreads("normal")
    else:
        change = spreads(label) / spreads("normal") - 1
    assert CHANNELS[np.abs(change).argmax()] in {rail, f"{rail}_return"}


def test_an_unknown_label_is_told_the_known_ones():
    with pytest.raises(KeelwatchError, match="use normal, core_worn_capacitor"):
        simulate("broken", 10, 0)
