from decimal import Decimal

import numpy as np
import pytest

import entropy
from tests.entropy.oracles import (
    REFERENCE,
    birch,
    bits,
    channel_of,
    h2,
    stationary,
    two_state_model,
)


@pytest.mark.parametrize("case", REFERENCE, ids=lambda case: case["name"])
def test_reference_case(case):
    result = entropy.rate(case["transition"], channel_of(case))
    truth, two_states = case["entropy_rate_bits"], len(case["transition"]) == 2
    assert abs(result.value - truth) <= (1e-13 if two_states else 1e-9)
    assert result.lower - case["abs_error"] <= truth <= result.upper + case["abs_error"]
    assert result.converged
    assert result.upper - result.lower <= (1e-12 if two_states else 1e-9)
    assert result.differential == (case["channel"]["kind"] not in ("discrete", "poisson"))
    if "information_rate_bits" in case:
        assert result.mutual_information == pytest.approx(case["information_rate_bits"], abs=1e-12)


@pytest.mark.parametrize("rarest", [0.1, 1e-4, 1e-12])
def test_between_birch_bounds_and_unchanged_by_relabelling(rarest):
    rng = np.random.default_rng(1)
    for index in range(40):
        transition, _ = two_state_model(rng, rarest)
        transition = transition[:, ::-1] if index % 4 == 0 else transition  # nearly periodic
        emission = rng.dirichlet(np.full(rng.integers(2, 6), rng.choice([0.1, 1, 1000])), 2)
        result = entropy.rate(transition, emission)
        lower, upper = birch(transition, emission, words=2**10)
        assert result.converged
        assert lower - 1e-13 <= result.value <= upper + 1e-13
        relabelled = entropy.rate(transition[::-1, ::-1], rng.permutation(emission[::-1], axis=1))
        assert result.lower <= relabelled.value <= result.upper


@pytest.mark.parametrize("epsilon", [1e-300, 1e-12, 0.05, 0.5, 0.9, 1 - 1e-12, 1])
def test_closed_forms(epsilon):
    def value(channel):
        return pytest.approx(entropy.rate(epsilon, channel).value, abs=1e-12)

    assert value(entropy.bsc(0)) == h2(epsilon)
    assert value(entropy.bsc(0.5)) == 1
    assert value(entropy.z_channel(1)) == 0
    assert value(entropy.awgn(np.inf)) == h2(epsilon) + np.log2(2 * np.pi * np.e) / 2
    assert value(entropy.awgn(-np.inf)) == np.log2(2 * np.pi * np.e) / 2


@pytest.mark.parametrize(("epsilon", "erase"), [(1e-9, 0.5), (0.2, 0.95), (0.97, 0.1), (1, 0.3)])
def test_erasures_match_their_series(epsilon, erase):
    gaps = np.arange(1, 2000)
    doubts = [h2((1 - (1 - 2 * epsilon) ** gap) / 2) for gap in gaps]
    information = (1 - erase) ** 2 * erase ** (gaps - 1.0) @ doubts
    result = entropy.rate(epsilon, entropy.bec(erase))
    assert result.value == pytest.approx(h2(erase) + information, abs=1e-12)
    assert result.mutual_information == pytest.approx(information, abs=1e-12)
    assert result.equivocation == pytest.approx(h2(epsilon) - information, abs=1e-12)


def test_information_and_equivocation_of_an_asymmetric_chain():
    transition, emission = np.array([[0.9, 0.1], [0.3, 0.7]]), np.array([[0.6, 0.4], [0.05, 0.95]])
    law, result = stationary(transition), entropy.rate(transition, emission)
    assert result.value - result.mutual_information == pytest.approx(
        law @ list(map(bits, emission))
    )
    source = law @ list(map(bits, transition))
    assert result.mutual_information + result.equivocation == pytest.approx(source)


def test_nats():
    in_bits, in_nats = (entropy.rate(0.05, entropy.awgn(0), unit=u) for u in ("bits", "nats"))
    for name in ("value", "lower", "upper", "mutual_information", "equivocation"):
        assert getattr(in_nats, name) == pytest.approx(getattr(in_bits, name) * np.log(2))


@pytest.mark.parametrize("tolerance", [1e-2, 1e-5, 1e-9, 1e-13, 1e-16, 1e-40])
def test_a_tolerance_is_met_or_reported_missed(tolerance):
    result = entropy.rate(0.05, entropy.bsc(0.2), tolerance=tolerance)
    assert result.lower <= Decimal("0.859861110811728408871163") <= result.upper
    assert result.converged == (result.upper - result.lower <= tolerance) == (tolerance > 1e-15)
