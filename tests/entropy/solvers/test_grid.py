import numpy as np
import pytest
from scipy import special, stats

import entropy
from entropy._solvers.grid.fixed_point import Grid, discretise
from entropy._solvers.grid.quantised_filter import quantised_filter_rate
from tests.entropy.oracles import stationary

CHANNELS = {
    "bsc": entropy.bsc(0.2),
    "awgn": entropy.awgn(3),
    "asymmetric": [[0.95, 0.05], [0.3, 0.7]],
    "variances": [stats.norm(), stats.norm(0, 2)],
    "erasure": entropy.bec(0.4),
    "z": entropy.z_channel(0.3),
    "useless": entropy.bsc(0.5),
}


@pytest.mark.parametrize("name", CHANNELS)
@pytest.mark.parametrize("epsilon", [0.05, 0.5, 0.8])
def test_three_methods_agree_and_converge_within_theorem_3(name, epsilon):
    channel = CHANNELS[name]
    truth = entropy.rate(epsilon, channel).value
    linear, *others = (
        entropy.rate(epsilon, channel, method=method, samples=151)
        for method in ("linear", "iterative", "qp")
    )
    assert [other.value for other in others] == pytest.approx([linear.value] * 2, abs=1e-9)
    fine = entropy.rate(epsilon, channel, method="iterative", samples=4000)
    for result, accuracy in (linear, 5e-4), (fine, 2e-5):
        assert abs(result.value - truth) <= min(result.error_bound + 1e-14, accuracy)
        assert result.lower <= truth <= result.upper
        assert result.converged == (result.upper - result.lower <= 1e-12)
    assert np.isinf(linear.error_bound) == (name in ("erasure", "z"))


def test_theorem_3_is_the_printed_bound_in_the_unit_asked_for():
    alpha = np.log(19)
    nats = (alpha + np.log(4) / 2) / 0.1 * 2 * alpha / 800
    for unit, bound in ("nats", nats), ("bits", nats / np.log(2)):
        result = entropy.rate(0.05, entropy.bsc(0.2), method="linear", unit=unit)
        assert result.error_bound == pytest.approx(bound)


@pytest.mark.parametrize("channel", [entropy.bsc(0.2), np.array([[0.7, 0.3], [0.1, 0.9]])])
@pytest.mark.parametrize("epsilon", [0.02, 0.2, 0.45])
def test_the_operator_contracts_by_one_minus_two_epsilon(channel, epsilon):
    grid = Grid(entropy.bsc(epsilon), channel, 20_000)
    psi, rng = discretise(grid), np.random.default_rng(0)

    def random_cdfs():
        centre, width = abs(grid.alpha) * rng.uniform([-0.5, 0.01], [0.5, 0.4])
        return np.tile(((grid.points - centre) / width).clip(-1, 1) / 2 + 0.5, psi.cdfs)

    def distance(first, second):
        return abs(psi.both(first) - psi.both(second)).sum(axis=1).max() * grid.cell

    pairs = [(random_cdfs(), random_cdfs()) for _ in range(20)]
    ratios = [(distance(psi(f), psi(g)) - grid.cell) / distance(f, g) for f, g in pairs]
    assert 0.5 * (1 - 2 * epsilon) < max(ratios) <= 1 - 2 * epsilon


@pytest.mark.parametrize(
    ("transition", "channel", "method"),
    [
        (entropy.bsc(0.05), entropy.bsc(0.2), "iterative"),
        (entropy.bsc(0.85), entropy.z_channel(0.4), "iterative"),
        (np.array([[0.95, 0.05], [0.2, 0.8]]), entropy.bsc(0.2), "iterative"),
        (np.array([[0.3, 0.7], [0.9, 0.1]]), entropy.z_channel(0.4), "linear"),
        (np.array([[0.5, 0.5], [1, 0]]), entropy.bsc(0.2), "iterative"),
    ],
)
def test_the_cdf_matches_a_simulated_filter(transition, channel, method):
    rng, count, law = np.random.default_rng(0), 40_000, stationary(transition)
    states, belief = rng.choice(2, count, p=law), np.tile(law, (count, 1))
    for _ in range(40):
        outputs = (rng.random(count) < channel[states, 1]).astype(int)
        belief = (belief * channel.T[outputs]) @ transition
        belief /= belief.sum(axis=1, keepdims=True)
        states = (rng.random(count) < transition[states, 1]).astype(int)
    llr, cdf = special.logit(belief[:, 0]), entropy.llr_cdf(transition, channel, method=method)
    for state, computed in enumerate([cdf.given_plus, cdf.given_minus]):
        empirical = (
            np.searchsorted(np.sort(llr[states == state]), cdf.llr) / (states == state).sum()
        )
        assert abs(computed - empirical).mean() < 0.005
        assert (computed[0], computed[-1]) == (0, 1)
        assert (np.diff(computed) >= 0).all()


def test_the_rate_by_a_grid_needs_a_symmetric_chain():
    with pytest.raises(ValueError, match="symmetric"):
        entropy.rate([[0.9, 0.1], [0.2, 0.8]], entropy.bsc(0.2), method="linear")


def test_the_quantised_filter_converges_too():
    errors = [quantised_filter_rate(0.05, entropy.bsc(0.2), m) - 0.8598611108 for m in (20, 5000)]
    assert abs(errors[1]) < 5e-6 < abs(errors[0]) < 5e-3


@pytest.mark.parametrize("method", ["linear", "iterative", "qp"])
@pytest.mark.parametrize(("epsilon", "delta", "samples"), [(1e-4, 0.499, 800), (1e-3, 0.46, 100)])
def test_a_coarse_grid_is_an_error(method, epsilon, delta, samples):
    with pytest.raises(ValueError, match=f"samples={samples} is too coarse"):
        entropy.rate(epsilon, entropy.bsc(delta), method=method, samples=samples)


@pytest.mark.parametrize(
    ("source", "samples", "message"),
    [
        ([[0.9, 0.1], [0, 1]], 800, "two recurrent states"),
        (1, 800, "below 1"),
        (0, 800, "stationary"),
        (0.1, 10**9, "samples"),
        (0.1, 80.5, "samples"),
    ],
)
def test_what_the_grid_cannot_do(source, samples, message):
    with pytest.raises((ValueError, TypeError), match=message):
        entropy.llr_cdf(source, entropy.bsc(0.2), samples=samples)
