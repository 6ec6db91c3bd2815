import pickle

import numpy as np
import pytest
from scipy import optimize

import entropy
from tests.entropy.oracles import h2, holds, information_bounds, of_histories, random_law


def test_no_two_ones_in_a_row_on_an_erasure_channel():
    best = entropy.best_markov_input(entropy.bec(0.1), 1, entropy.run_length(1, None))
    assert best.value == pytest.approx(0.6380154673, abs=1e-10)
    assert best.source == pytest.approx(np.array([[0.604515, 0.395485], [1, 0]]), abs=1e-6)
    assert best.converged
    assert pickle.loads(pickle.dumps(best)).source.tolist() == best.source.tolist()


def test_the_dicode_channel(capsys):
    channel = entropy.isi_channel([1, -1], snr_db=0)
    assert entropy.best_markov_input(channel, order=1) == pytest.approx(0.473090, abs=5e-7)
    best = entropy.best_markov_input(channel, order=2, tolerance=1e-8, progress=True)
    assert best.lower >= 0.482211
    assert "Searching" in capsys.readouterr().err


@pytest.mark.parametrize(("d", "k"), [(0, 0), (0, 1), (1, 3), (2, 2), (2, 7), (3, 12)])
def test_a_noiseless_channel_reaches_the_constraint_s_capacity(d, k):
    growth = max(abs(np.roots([1, *[0] * d, *[-1] * (k - d + 1)])))
    best = entropy.best_markov_input(np.eye(2), constraint=entropy.run_length(d, k))
    assert best == pytest.approx(np.log2(growth), abs=1e-12)
    assert best.order == max(k, 1)
    assert entropy.information_rate(np.eye(2), best.source) == pytest.approx(best, abs=1e-14)


@pytest.mark.parametrize(("p", "order"), [(0.5, 0), (0.5, 1), (0.999, 1)])
def test_the_z_channel_s_capacity(p, order):
    capacity = np.log2(1 + (1 - p) * p ** (p / (1 - p)))
    assert entropy.best_markov_input(entropy.z_channel(p), order) == pytest.approx(
        capacity, rel=1e-8
    )


def test_a_useless_input_is_left_out():
    best = entropy.best_markov_input([[0.9, 0.1], [0.5, 0.5], [0.1, 0.9]], order=0)
    assert best == pytest.approx(1 - h2(0.1), abs=1e-11)
    assert best.source[0] == pytest.approx([0.5, 0, 0.5], abs=1e-6)


@pytest.mark.parametrize("seed", range(2))
def test_no_input_does_better_by_block_bounds(seed):
    law = random_law(np.random.default_rng(seed), 2, 2, 2)

    def bounds(ones):
        return information_bounds(law, of_histories(np.c_[1 - ones, ones]), words=2**12)

    rival = optimize.minimize(
        lambda ones: -bounds(ones)[0], [0.5, 0.5], bounds=[(1e-6, 1 - 1e-6)] * 2
    )
    best = entropy.best_markov_input(law, tolerance=1e-8)
    assert best.upper >= -rival.fun > best.value - 1e-3
    assert holds(best, *bounds(best.source[:, 1]))


@pytest.mark.parametrize(
    ("channel", "order", "constraint", "message"),
    [
        (np.eye(2), 2, entropy.run_length(1, 3), "order must be at least 3"),
        (np.eye(3), 1, entropy.run_length(1), "two inputs"),
        (np.eye(2), 1, (1, 3), "run_length"),
        (np.eye(2), -1, None, "order"),
        (np.eye(2), 1.5, None, "order"),
        (np.eye(2), 9, None, "too many states"),
        (np.eye(8), 12, None, "too many histories"),
    ],
)
def test_bad_input_is_named(channel, order, constraint, message):
    with pytest.raises((ValueError, TypeError), match=message):
        entropy.best_markov_input(channel, order, constraint)


def test_run_lengths_are_in_order():
    with pytest.raises(ValueError, match="k must be from 3"):
        entropy.run_length(3, 2)
