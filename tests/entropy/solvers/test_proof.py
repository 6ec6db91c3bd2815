import sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal, localcontext
from fractions import Fraction

import numpy as np
import pytest
from flint import acb, arb, ctx

import entropy
from entropy._solvers.collocation import Interval
from entropy._solvers.proof import STRIP, _BallFilter, _balls, _exact
from tests.entropy.oracles import REFERENCE, channel_of, two_state_model

CERTIFIED = [case for case in REFERENCE if "certified" in case["methods"]]


@pytest.mark.parametrize("case", CERTIFIED, ids=lambda case: case["name"])
def test_reference_digits(case):
    result = entropy.rate(case["transition"], channel_of(case), digits=24)
    assert f"{result.decimal:f}" == case["entropy_rate_bits_24_places"]
    assert result.guarantee == "proved"
    assert result.lower <= result.enclosure[0] <= result.enclosure[1] <= result.upper


def test_sixty_digits_match_the_erasure_series():
    with localcontext(prec=80):

        def h2(p):
            return -p * p.ln() - (1 - p) * (1 - p).ln()

        erase, decay = Decimal("0.3"), Decimal("0.8")
        gaps = sum(erase ** (k - 1) * h2((1 - decay**k) / 2) for k in range(1, 150))
        truth = h2(erase) + (1 - erase) ** 2 * gaps
        result = entropy.rate(0.1, entropy.bec(0.3), digits=60, unit="nats")
        assert result.enclosure[0] <= truth <= result.enclosure[1]
        assert result.decimal == round(truth, 60)


def test_inputs_are_the_decimals_written():
    def digits(source, channel):
        return entropy.rate(source, channel, digits=30).decimal

    expected = digits(Fraction(1, 20), entropy.bsc(Decimal("0.2")))
    assert digits(0.95, entropy.bsc(0.8)) == expected
    assert digits(0.05, [[0.8000000001, 0.2], [0.2, 1 - 0.2]]) == expected
    assert digits(Decimal("0.05000000000000000000001"), entropy.bsc(0.2)) != expected


def test_few_digits_cost_the_value_nothing():
    result = entropy.rate(0.05, entropy.bsc(0.2), digits=3)
    assert result.value == pytest.approx(0.859861110811728, abs=1e-14)
    assert result.converged
    assert not entropy.rate(0.05, entropy.bsc(0.2), digits=3, tolerance=1e-12).converged


def test_floating_point_brackets_hold_the_proved_value():
    rng = np.random.default_rng(3)
    for _ in range(15):
        model = two_state_model(rng, 1e-4)
        result, proved = entropy.rate(*model), entropy.rate(*model, digits=16)
        assert result.lower <= proved.decimal <= result.upper


@pytest.mark.parametrize("terms", [3, 12])
def test_both_bounds_of_the_proof_hold_for_a_poor_v(terms):
    transition, emission = np.array([[0.9, 0.1], [0.3, 0.7]]), entropy.z_channel(0.4)
    interval = Interval.covering(np.log(transition[:, 0] / transition[:, 1]))
    chain = _BallFilter(_balls(_exact(transition)), _balls(_exact(emission)), interval)
    average, coefficients = chain.collocate(terms)

    def largest_residual(points):
        x = np.array([acb(complex(point)) for point in points])
        g, probabilities, successors = chain.step(x)
        v = np.polynomial.Chebyshev(coefficients.astype(float))
        drift = (probabilities.astype(complex) * v(successors.astype(complex))).sum(1) - v(points)
        return abs(g.astype(complex) + drift - float(average)).max()

    on_axis = largest_residual(np.linspace(-1, 1, 500))
    assert on_axis < chain.residual_bound(average, coefficients, -25) < 10 * on_axis
    ellipse = np.cos(np.linspace(0, 2 * np.pi, 200) + 1j * np.arcsinh(STRIP / interval.radius))
    assert largest_residual(ellipse) < chain._bound_off_axis(coefficients) + arb(abs(average))


def test_threads_do_not_disturb_each_other_or_the_caller():
    before = ctx.prec
    with ThreadPoolExecutor(3) as pool:
        results = list(
            pool.map(lambda n: entropy.rate(0.05, entropy.bsc(0.2), digits=n), [24, 3, 9])
        )
    assert [str(r.decimal) for r in results] == [
        "0.859861110811728408871163",
        "0.860",
        "0.859861111",
    ]
    assert ctx.prec == before


@pytest.mark.parametrize(
    ("source", "channel", "digits", "message"),
    [
        ([[0.5, 0.5], [1, 0]], entropy.bsc(0.1), 10, "positive"),
        ([[1, 0], [1, 0]], entropy.bsc(0.1), 10, "positive"),
        (0.1, entropy.awgn(0), 10, "emission matrix"),
        (np.full((3, 3), 1 / 3), np.eye(3), 10, "two-state"),
        (1e-12, entropy.bsc(0.1), 200, "too large"),
        (0.1, entropy.bsc(0.1), 10**6, "digits"),
    ],
)
def test_what_cannot_be_proved(source, channel, digits, message):
    with pytest.raises(ValueError, match=message):
        entropy.rate(source, channel, digits=digits)


def test_a_missing_extra_gives_the_install_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "flint", None)
    monkeypatch.delitem(sys.modules, "entropy._solvers.proof")
    with pytest.raises(ImportError, match=r'pip install ".\[proofs\]"'):
        entropy.rate(0.1, entropy.bsc(0.1), digits=10)
