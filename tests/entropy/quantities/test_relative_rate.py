import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import entropy
from tests.entropy.oracles import (
    block_divergence,
    holds,
    labelled,
    random_labelled,
    random_model,
    stationary,
)

GOLDEN_MEAN = [[0.5, 0.5], [1, 0]]
EVEN = np.array([[[0.5, 0], [0, 0]], [[0, 0.5], [1, 0]]])  # ones come in pairs


def test_two_binary_symmetric_models():
    result = entropy.relative_rate((0.2, entropy.bsc(0.1)), (0.3, entropy.bsc(0.2)))
    assert result.value == pytest.approx(0.043624200717719, abs=2e-15)
    assert (result.guarantee, result.converged) == ("residual", True)


@pytest.mark.parametrize("sizes", [(1, 2), (2, 1), (2, 2), (3, 2), (2, 3), (3, 4)], ids=str)
def test_random_models_match_their_blocks(sizes):
    rng = np.random.default_rng(sizes)
    first, second = (random_labelled(rng, states, 2) for states in sizes)
    before, last = np.diff([block_divergence(first, second, length) for length in (12, 13, 14)])
    result = entropy.relative_rate(first, second, tolerance=1e-7)
    assert result.converged
    assert holds(result, last, slack=5 * abs(last - before) + 1e-12)
    assert abs(last - before) < 1e-6


def test_independent_parts_add_though_one_rarely_flips():
    parts = [((1e-6, 0.2), (1e-3, 0.3)), ((0.2, 0.1), (0.3, 0.2))]
    total = sum(
        entropy.relative_rate(*(tuple(map(entropy.bsc, m)) for m in pair)) for pair in parts
    )
    first, second = (
        tuple(np.kron(entropy.bsc(a), entropy.bsc(b)) for a, b in zip(*side, strict=True))
        for side in zip(*parts, strict=True)
    )
    result = entropy.relative_rate(first, second, effort=0.1)
    assert holds(result, total)
    assert result.upper - result.lower < 1e-3


def test_a_filter_that_chance_seldom_takes_to_its_other_end(monkeypatch):
    """A v fitted only where the paths go has a tiny residual here, and a wrong average."""
    first = [[0.95, 0.05], [0.03, 0.97]], [[0.07, 0.93], [0.45, 0.55]]
    second = [[1 - 4e-5, 4e-5], [3e-5, 1 - 3e-5]], [[0.4, 0.6], [0.77, 0.23]]
    expected = entropy.relative_rate(first, second)
    monkeypatch.setattr("entropy._solvers.collocation.suits", lambda *_: False)
    result = entropy.relative_rate(first, second, effort=0.2)
    assert (expected.method, result.method) == ("collocation", "sampling")
    assert holds(result, expected)


def test_many_outputs_are_simulated():
    """Both models split each output in the same random way, which changes nothing."""
    rng = np.random.default_rng(0)
    models, split = [random_model(rng, 4, 2, stay=0.5) for _ in range(2)], rng.dirichlet([1] * 4000)
    fine = [
        (source, np.kron(channel, split) * rng.uniform(1 - 1e-8, 1, (4, 8000)))
        for source, channel in models
    ]
    result = entropy.relative_rate(*fine, effort=0.1)
    assert holds(result, entropy.relative_rate(*models, tolerance=1e-5))
    assert result.upper - result.lower < 0.02


def test_plain_chains_have_a_closed_form():
    rng = np.random.default_rng(0)
    first, second = (random_model(rng, 30, 2)[0] for _ in range(2))
    result = entropy.relative_rate(first, second, unit="nats")
    assert holds(result, stationary(first) @ special.rel_entr(first, second).sum(axis=1))
    assert (result.guarantee, result.converged) == ("proved", True)


def test_a_model_against_itself_and_against_noise():
    model = random_model(np.random.default_rng(0), 4, 3, stay=0.5)
    itself = entropy.relative_rate(model, model)
    assert (itself.lower, itself.converged) == (0, True)
    assert itself < 1e-13
    noise = entropy.relative_rate(model, ([[1]], [[1 / 3] * 3]))
    assert noise == pytest.approx(np.log2(3) - entropy.rate(*model).value, abs=1e-9)


def test_a_second_model_with_forbidden_moves():
    first, second = (
        labelled(entropy.bsc(0.3), entropy.bsc(0.1)),
        labelled(GOLDEN_MEAN, entropy.bsc(0.2)),
    )
    expected = block_divergence(first, second, 17) - block_divergence(first, second, 16)
    assert entropy.relative_rate(first, second) == pytest.approx(expected, abs=1e-6)
    other = np.array([[[0.8, 0], [0, 0]], [[0, 0.2], [1, 0]]])
    expected = 2 / 3 * special.rel_entr([0.5, 0.5], [0.8, 0.2]).sum()
    assert holds(entropy.relative_rate(EVEN, other, unit="nats", tolerance=1e-4), expected)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (0.5, GOLDEN_MEAN),
        (GOLDEN_MEAN, EVEN),
        ([[0.5, 0.5], [1 - 1e-200, 1e-200]], GOLDEN_MEAN),
        ((0.1, entropy.bec(0.1)), (0.1, entropy.bec(0))),
        (0.5, entropy.best_markov_input(np.eye(2), 1, entropy.run_length(0, 1)).source),
        ((0.1, entropy.awgn(0)), (0.1, [stats.uniform(-60, 120)] * 2)),
        ((0.1, [stats.poisson(1)] * 2), (0.1, [stats.binom(5000, 2e-4)] * 2)),
        ((0.1, [stats.cauchy()] * 2), (0.1, entropy.awgn(0))),
        ((0.1, [stats.t(2)] * 2), (0.1, entropy.awgn(0))),
        ((0.1, [stats.cauchy()] * 2), (0.1, [stats.laplace()] * 2)),
        ((0.1, [stats.zipf(2)] * 2), (0.1, [stats.geom(0.1)] * 2)),
        (
            (0.5, [stats.uniform(), stats.uniform(1)]),
            (GOLDEN_MEAN, [stats.uniform(), stats.uniform(1)]),
        ),
    ],
)
def test_infinite_rates(first, second):
    result = entropy.relative_rate(first, second)
    assert result == result.lower == result.upper == np.inf
    assert result.converged


def test_the_impossible_word_may_be_long():
    """The second model counts zeros, and forbids the fortieth in a row."""
    counter = np.zeros((2, 40, 40))
    counter[0], counter[1, :, 0] = np.eye(40, k=1) / 2, np.r_[[0.5] * 39, 1]
    assert entropy.relative_rate(0.5, counter) == np.inf
    assert entropy.relative_rate(counter, 0.5) < 1e-11


@pytest.mark.parametrize(
    ("first", "second", "nats"),
    [
        (stats.norm(), stats.norm(3, 0.01), np.log(0.01) + 10 / 2e-4 - 0.5),
        (stats.t(3), stats.norm(), np.log(2 * np.pi) / 2 + 1.5 - stats.t(3).entropy()),
        (
            stats.norm(),
            stats.laplace(0, 1e-3),
            np.log(2e-3) + 1e3 * np.sqrt(2 / np.pi) - stats.norm.entropy(),
        ),
        (stats.uniform(0.1, 0.2), stats.uniform(0, 0.3 + 1e-16), np.log(1.5)),
        (stats.expon(), stats.gamma(3), 2 * np.euler_gamma + np.log(2)),
        (stats.poisson(400), stats.poisson(1), 400 * np.log(400) - 399),
        (stats.binom(9, 0.5), stats.binom(9, 0.1), 9 * special.rel_entr(0.5, [0.1, 0.9]).sum()),
    ],
)
def test_independent_outputs_match_their_closed_forms(first, second, nats):
    result = entropy.relative_rate((0.1, [first] * 2), (0.3, [second] * 2), unit="nats")
    assert holds(result, nats)
    assert result.upper - result.lower < 1e-9 * max(nats, 1)


def test_gaussian_outputs_match_a_fine_matrix():
    """The trapezoidal rule is exact to rounding here."""
    y = np.linspace(-12, 12, 481)
    models = [
        (0.05, entropy.awgn(0)),
        ([[0.8, 0.2], [0.4, 0.6]], [stats.norm(0.5), stats.norm(-2, 0.8)]),
    ]
    sampled = [(source, [0.05 * each.pdf(y) for each in channel]) for source, channel in models]
    result = entropy.relative_rate(*models)
    assert holds(result, entropy.relative_rate(*sampled))
    assert result.converged


def test_outputs_follow_their_labels():
    emission = pd.DataFrame([[0.9, 0.1], [0.3, 0.7]], columns=["x", "y"])
    assert entropy.relative_rate((0.1, emission), (0.1, emission[["y", "x"]])) < 1e-13
    only_y = nx.DiGraph([(0, 0, {"output": "y"})])
    assert entropy.relative_rate(only_y, (0.5, emission)) == pytest.approx(-np.log2(0.4))
    assert entropy.relative_rate((0.5, emission), only_y) == np.inf
    with pytest.raises(ValueError, match=r"\['x', 'Y'\].*\['x', 'y'\]"):
        entropy.relative_rate((0.1, emission), (0.1, emission.rename(columns={"y": "Y"})))


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ((0.1, entropy.bsc(0.1)), (0.1, entropy.bec(0.1)), "do not match"),
        ((0.1, entropy.bsc(0.1)), (0.1, entropy.awgn(0)), "both be matrices"),
        ((0.1, [stats.poisson(1)] * 2), (0.1, entropy.awgn(0)), "discrete"),
        (0.1, (0, entropy.bsc(0.1)), "second model: source has no single"),
        ([GOLDEN_MEAN, GOLDEN_MEAN], 0.1, "ambiguous"),
        ((0.5, entropy.awgn(40)), (GOLDEN_MEAN, entropy.awgn(40)), "double precision"),
    ],
)
def test_bad_input_is_named(first, second, message):
    with pytest.raises((ValueError, TypeError), match=message):
        entropy.relative_rate(first, second)
