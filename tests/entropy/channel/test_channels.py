from itertools import count, pairwise

import numpy as np
import pytest
from scipy import integrate, special, stats

import entropy
from tests.entropy.oracles import (
    bits,
    h2,
    holds,
)

# Two densities, and where either has a jump, a kink or a pole.
PAIRS = {
    "Laplace": (stats.laplace(-1), stats.laplace(0.3, 2), [-1, 0.3]),
    "Cauchy": (stats.cauchy(), stats.cauchy(30, 0.1), [0, 30]),
    "Rayleigh, Rice": (stats.rayleigh(), stats.rice(3), [0, 10]),
    "variances": (stats.norm(0, 1e-3), stats.norm(loc=1, scale=5), [-0.01, 0.01]),
    "supports": (stats.uniform(0, 1), stats.expon(0.5), [0, 0.5, 1]),
    "disjoint": (stats.uniform(0, 1), stats.uniform(2, 3), [0, 1, 2, 5]),
    "poles": (stats.gamma(0.7), stats.chi2(3), [0, 1]),
    "triangles": (stats.triang(0.3), stats.triang(0.8, 0.2, 2), [0, 0.2, 0.3, 1, 1.8, 2.2]),
    "histogram": (
        stats.rv_histogram(([1, 0, 3, 2], [0, 0.3, 0.55, 1.1, 2]), density=False),
        stats.logistic(),
        [0, 0.3, 0.55, 1.1, 2],
    ),
}


@pytest.mark.parametrize("name", PAIRS)
def test_independent_states_give_the_entropy_of_the_mixture(name):
    first, second, breaks = PAIRS[name]

    def integrand(y):
        return special.entr(0.3 * first.pdf(y) + 0.7 * second.pdf(y))

    pieces = pairwise([-np.inf, *breaks, np.inf])
    expected = sum(
        integrate.quad(integrand, *piece, epsabs=1e-11, limit=200)[0] for piece in pieces
    )
    result = entropy.rate([[0.3, 0.7]] * 2, [first, second], unit="nats")
    assert result.value == pytest.approx(expected, abs=1e-9)
    assert result.converged
    assert result.guarantee == "residual"


@pytest.mark.parametrize("epsilon", [1e-12, 0.05, 0.9])
def test_information_survives_a_change_of_variable(epsilon):
    def information(*channel):
        result = entropy.rate(epsilon, channel)
        assert result.converged
        return pytest.approx(result.mutual_information, abs=2e-13)

    assert information(stats.lognorm(1), stats.lognorm(2, scale=np.e)).expected == information(
        stats.norm(), stats.norm(1, 2)
    )
    assert information(stats.rayleigh(), stats.rayleigh(scale=2)).expected == information(
        stats.pareto(1), stats.pareto(0.25)
    )
    assert information(stats.laplace(1e9), stats.laplace(1e9 + 1)).expected == information(
        stats.laplace(0, 1e-20), stats.laplace(1e-20, 1e-20)
    )
    assert information(stats.uniform(0, 1), stats.uniform(0.7, 1)).expected == information(
        *entropy.bec(0.3)
    )


@pytest.mark.parametrize(
    "channel",
    [
        (stats.poisson(0), stats.poisson(3)),
        (stats.poisson(mu=50), stats.poisson(60, loc=2)),
        (stats.binom(100, 0.3), stats.geom(0.1)),
        (stats.skellam(3, 4), stats.randint(-2, 9)),
        (stats.rv_discrete(values=([0.5, 1], [0.2, 0.8])), stats.bernoulli(0.3)),
    ],
)
def test_discrete_distributions_match_their_matrix(channel):
    matrix = [distribution.pmf(np.arange(-60, 400, 0.5)) for distribution in channel]
    result = entropy.rate(0.1, channel)
    assert result.value == pytest.approx(entropy.rate(0.1, matrix).value, abs=1e-12)
    assert result.converged
    assert not result.differential


def test_a_large_poisson_mean_keeps_its_digits():
    mean = 1e5
    series = np.log(2 * np.pi * np.e * mean) / 2 - 1 / (12 * mean) - 1 / (24 * mean**2)
    result = entropy.rate(0.1, [stats.poisson(mean)] * 2, unit="nats")
    assert result.value == pytest.approx(series, abs=1e-12)
    assert result.converged


@pytest.mark.parametrize(
    ("distribution", "nats"),
    [
        (stats.beta(0.5, 0.5), np.log(np.pi / 4)),
        (stats.zipf(3), np.log(special.zeta(3)) + 3 * 0.19812624288563685 / special.zeta(3)),
    ],
    ids=["pole at 1", "power law"],
)
def test_what_cannot_be_tabulated_fully_widens_the_bracket(distribution, nats):
    result = entropy.rate(0.1, [distribution] * 2, unit="nats")
    assert result.lower <= nats <= result.upper
    assert not result.converged


def test_a_fractional_location_keeps_equal_outputs_equal():
    def value(*locations):
        return entropy.rate(0.05, [stats.poisson(3, loc) for loc in locations]).value

    assert value(0.14, 1.14) == pytest.approx(value(0, 1), abs=1e-13)


@pytest.mark.parametrize("shape", [0.05, 0.2])
def test_a_steep_pole(shape):
    nats = shape + special.gammaln(shape) + (1 - shape) * special.digamma(shape)
    result = entropy.rate(0.1, [stats.gamma(shape)] * 2, unit="nats")
    assert result.lower <= nats <= result.upper < result.lower + 1e-9


@pytest.mark.parametrize("phase", [0, 1, np.pi, -20])
def test_von_mises_outputs_are_angles(phase):
    """The trapezoidal rule is exact to rounding for a smooth periodic function."""
    channel = [stats.vonmises(3, loc=phase), stats.vonmises(2, loc=phase + np.pi)]
    angles, step = np.linspace(0, 2 * np.pi, 400, endpoint=False, retstep=True)
    expected = entropy.rate(0.05, [step * each.pdf(angles) for each in channel]).value
    result = entropy.rate(0.05, channel)
    assert result.value == pytest.approx(expected + np.log2(step), abs=1e-12)
    assert result.converged


def test_a_slow_noisy_density_gets_a_wide_bracket_when_time_is_up(monkeypatch, capsys):
    ticks = count()

    class Rough(stats.rv_continuous):
        def _pdf(self, y):
            return stats.norm.pdf(y) * (1 + 1e-7 * np.sin(1e9 * y))

        def _ppf(self, q):
            return special.ndtri(q)

    monkeypatch.setattr("entropy._channel.quadrature.thread_time", lambda: next(ticks))
    result = entropy.rate(0.05, [Rough()(loc=1), Rough()(loc=-1)], progress=True)
    assert next(ticks) == 11  # ten seconds, where the clock gains a second at each look
    assert result.lower <= entropy.rate(0.05, entropy.awgn(0)).value <= result.upper
    assert 1e-9 < result.upper - result.lower < 1e-5
    assert "Tabulating" in capsys.readouterr().err


def test_named_channels_follow_the_conventions():
    assert entropy.z_channel(0.3).tolist() == [[1, 0], [0.3, 0.7]]
    assert entropy.awgn(snr_db=20)[0].means == (10,)
    assert entropy.rate(0.5, entropy.bec(0.3)).value == pytest.approx(bits(np.r_[0.35, 0.3, 0.35]))
    for make in (entropy.bsc, entropy.bec, entropy.z_channel):
        with pytest.raises(ValueError, match=r"must be in \[0, 1\]"):
            make(1.5)
    with pytest.raises(ValueError, match="snr_db"):
        entropy.awgn(np.nan)


@pytest.mark.parametrize("scale", [1, 1e-7])
def test_a_fitted_channel_gives_the_true_one_s_information(scale):
    rng = np.random.default_rng(0)
    states = rng.choice([1, -1], 6000)
    outputs = np.where(states == 1, rng.choice([-2, 2], 6000), 0) + 0.7 * rng.normal(size=6000)
    channel = entropy.fit_channel(states, scale * outputs, max_components=3)
    assert [len(channel[state].means) for state in (1, -1)] == [2, 1]
    true = [entropy.GaussianMixture([0.5, 0.5], [-2, 2], [0.7, 0.7]), stats.norm(0, 0.7)]
    chain = [[0.95, 0.05], [0.4, 0.6]]
    expected = entropy.rate(chain, true)
    assert entropy.rate(chain, channel).value == pytest.approx(
        expected.value + np.log2(scale), abs=0.05
    )


def test_fitting_refuses_what_it_cannot_fit():
    with pytest.raises(ValueError, match="distinct values in state 0"):
        entropy.fit_channel([0, 1] * 50, [0, 1] * 50)
    with pytest.raises(ValueError, match="as long"):
        entropy.fit_channel([0, 1], [0.1])


@pytest.mark.parametrize(("mass", "far"), [(1e-7, 500), (1e-12, 500), (1e-9, 1e8)])
def test_rare_distant_counts(mass, far):
    """The distant outputs are the same in both states, so they erase the state."""

    class Contaminated(stats.rv_discrete):
        def _pmf(self, k, mean):
            return (1 - mass) * stats.poisson.pmf(k, mean) + mass * stats.poisson.pmf(k, far)

    matrix = [[*(1 - mass) * stats.poisson(mean).pmf(range(60)), mass] for mean in (1, 5)]
    expected = entropy.rate(0.05, matrix).value + mass * np.log2(2 * np.pi * np.e * far) / 2
    result = entropy.rate(0.05, [Contaminated()(1), Contaminated()(5)])
    assert holds(result, expected, slack=1e-3 * mass + 1e-14)
    assert result.converged == (far == 500)


@pytest.mark.parametrize(("mass", "far"), [(1e-3, 500), (1e-7, 500), (1e-7, 1e9)])
def test_a_rare_distant_peak(mass, far):
    class Contaminated(stats.rv_continuous):
        def _pdf(self, y):
            return (1 - mass) * stats.norm.pdf(y) + mass * stats.norm.pdf(y, far)

        def _ppf(self, q):
            return special.ndtri(q / (1 - mass))

    result = entropy.rate(0.05, [Contaminated()()] * 2)
    assert holds(result, h2(mass) + np.log2(2 * np.pi * np.e) / 2)
    assert (result.upper - result.lower < 1e-10) == (far == 500)


@pytest.mark.parametrize(
    ("law", "bins"), [(stats.t(2), 500), (stats.t(3), 500), (stats.norm(), 2000)]
)
def test_histograms_are_exact(law, bins):
    rng = np.random.default_rng(0)
    pair = [stats.rv_histogram(np.histogram(law.rvs(10**5, random_state=rng), bins)) for _ in "ab"]
    edges = np.union1d(pair[0]._hbins, 1 + 2 * pair[1]._hbins)
    channel = [pair[0], pair[1](loc=1, scale=2)]
    widths = np.diff(edges)
    masses = np.array([each.pdf(edges[:-1] + widths / 2) * widths for each in channel])
    result = entropy.rate(0.05, channel)
    assert holds(result, entropy.rate(0.05, masses).value + masses.mean(axis=0) @ np.log2(widths))
    assert result.converged


def test_kernel_density_estimates():
    rng = np.random.default_rng(0)
    channel = [
        stats.gaussian_kde(rng.normal(mean, size=200), weights=rng.random(200)) for mean in (0, 2)
    ]
    y = np.arange(-8, 10, 0.02)
    expected = entropy.rate(0.05, [0.02 * each(y) for each in channel]).value + np.log2(0.02)
    assert entropy.rate(0.05, channel).value == pytest.approx(expected, abs=1e-11)


@pytest.mark.skipif(not hasattr(stats, "Binomial"), reason="needs SciPy 1.16")
def test_random_variables_match_frozen_distributions():
    mixture = stats.Mixture(
        [stats.Normal(), stats.Normal(mu=900, sigma=0.1)], weights=[1 - 1e-7, 1e-7]
    )
    for new, old in [
        ((stats.Normal(mu=1, sigma=2), stats.Normal()), (stats.norm(1, 2), stats.norm())),
        ((stats.Binomial(n=9, p=0.3), stats.poisson(2)), (stats.binom(9, 0.3), stats.poisson(2))),
        (
            (2 * stats.Uniform(a=0, b=1) + 1, stats.truncate(stats.Normal(), 0, 2)),
            (stats.uniform(1, 2), stats.truncnorm(0, 2)),
        ),
        (
            (mixture, stats.Normal(mu=1, sigma=1)),
            (entropy.GaussianMixture([1 - 1e-7, 1e-7], [0, 900], [1, 0.1]), stats.norm(1)),
        ),
    ]:
        result = entropy.rate(0.05, new)
        assert holds(result, entropy.rate(0.05, old).value)
        assert result.converged
