import numpy as np
import pytest
from scipy import stats

import entropy
from tests.entropy.oracles import (
    holds,
    labelled,
    random_labelled,
    random_model,
    two_state_model,
    window_errors,
)


def test_the_talk_s_example():
    """Windows of 21 outputs, listed in full, give these upper bounds, which are 6e-8 too high."""
    errors = entropy.decision_errors(0.05, entropy.bsc(0.2))
    assert errors == pytest.approx((0.16097991, 0.12331097, 0.07124003), abs=3e-7)
    assert all(error.converged and error.guarantee == "proved" for error in errors)


@pytest.mark.parametrize("seed", range(8))
def test_two_states_lie_between_their_windows(seed):
    model = random_model(np.random.default_rng(seed), 2, 2, sparse=seed % 2)
    errors = entropy.decision_errors(*model, tolerance=1e-5)
    for error, bounds in zip(errors, window_errors(labelled(*model), 8), strict=True):
        assert holds(error, *bounds)
        assert error.converged


@pytest.mark.parametrize(("states", "on_edges"), [(3, False), (5, False), (2, True)])
def test_sampled_models_lie_between_their_windows(states, on_edges):
    rng = np.random.default_rng(states)
    model = (random_labelled(rng, states, 2),) if on_edges else random_model(rng, states, 2, 0.3)
    errors = entropy.decision_errors(*model, tolerance=5e-3)
    windows = window_errors(model[0] if on_edges else labelled(*model), 7)
    for error, (lower, upper) in zip(errors, windows, strict=True):
        assert holds(error, lower, upper)
        assert (error.guarantee, error.converged) == ("statistical", True)
        assert upper - lower < 2e-3


@pytest.mark.parametrize("rarest", [0.05, 1e-7])
def test_sampling_agrees_with_the_fixed_point(rarest):
    model = two_state_model(np.random.default_rng(3), rarest)
    sampled = entropy.decision_errors(labelled(*model), effort=0.1)
    for error, exact in zip(sampled, entropy.decision_errors(*model, tolerance=1e-4), strict=True):
        assert holds(error, exact.lower, exact.upper)


@pytest.mark.parametrize("flip", [1e-4, 0.1, 0.95])
def test_erasures_match_their_series(flip):
    """The best guess follows the nearest output that was not erased."""
    erase, distance = 0.6, np.arange(200)
    wrong = (1 - abs(1 - 2 * flip) ** distance) / 2
    nearest, on_either_side = -np.diff(
        erase ** np.array([np.r_[distance, 200], np.r_[0, 2 * distance + 1]])
    )
    expected = nearest[:-1] @ wrong[1:], nearest @ wrong, on_either_side @ wrong
    errors = entropy.decision_errors(flip, entropy.bec(erase), tolerance=1e-5)
    assert all(map(holds, errors, expected))


@pytest.mark.parametrize("snr_db", [-20, 0, 12])
def test_independent_states_in_gaussian_noise(snr_db):
    mean = 10 ** (snr_db / 20)
    threshold = np.log(0.51 / 0.49) / (2 * mean)
    expected = 0.49 * stats.norm.cdf(threshold - mean) + 0.51 * stats.norm.sf(threshold + mean)
    errors = entropy.decision_errors([[0.49, 0.51]] * 2, entropy.awgn(snr_db))
    assert all(map(holds, errors, (0.49, expected, expected)))
    assert all(error.converged for error in errors)


def test_three_gaussian_levels():
    errors = entropy.decision_errors(
        np.full((3, 3), 1 / 3), list(map(stats.norm, [-2, 0, 2])), effort=0.1
    )
    assert all(map(holds, errors, (2 / 3, *[4 / 3 * stats.norm.sf(1)] * 2)))


@pytest.mark.parametrize(
    ("source", "channel", "expected"),
    [
        (0.1, None, (0.1, 0, 0)),
        (1e-9, entropy.bsc(0.5), (0.5, 0.5, 0.5)),
        (1, entropy.bsc(0.3), (0, 0, 0)),
        ([[0.5, 0.5], [0, 1]], entropy.bsc(0.3), (0, 0, 0)),
    ],
)
def test_extreme_chains(source, channel, expected):
    errors = entropy.decision_errors(source, channel)
    assert all(map(holds, errors, expected))
    assert all(error.converged for error in errors)
