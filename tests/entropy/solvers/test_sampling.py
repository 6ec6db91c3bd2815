import numpy as np
import pytest
from scipy import stats

import entropy
from tests.entropy.oracles import (
    FAMILIES_OF_MODELS,
    REFERENCE,
    bits,
    h2,
    holds,
    product_model,
    random_model,
    two_state_model,
)

CASES = {case["name"]: case for case in REFERENCE}
CHAIN = np.array([[0.9, 0.1], [0.3, 0.7]])


@pytest.mark.parametrize("family", FAMILIES_OF_MODELS)
def test_brackets_hold(family):
    """benchmarks/entropy_coverage.py runs many more, at the full effort."""
    rng = np.random.default_rng(11)
    for seed in range(8):
        transition, emission, lower, upper = FAMILIES_OF_MODELS[family](rng)
        result = entropy.rate(transition, emission, rng=seed, effort=0.1)
        assert lower - 1e-13 <= result.upper
        assert result.lower <= upper + 1e-13


@pytest.mark.parametrize(("states", "tolerance"), [(3, 1e-11), (4, 1e-9), (8, 1e-7)])
def test_default_accuracy_and_relabelling(states, tolerance):
    rng = np.random.default_rng(states)
    transition, emission = random_model(rng, states, 3, stay=0.95)
    order = rng.permutation(states)
    first = entropy.rate(transition, emission)
    second = entropy.rate(transition[order][:, order], emission[order, ::-1], tolerance=tolerance)
    assert first.guarantee == "statistical"
    assert first.converged
    assert first.upper - first.lower <= tolerance
    assert abs(first.value - second.value) <= tolerance


def test_sixty_four_states():
    rng = np.random.default_rng(0)
    *model, truth = product_model([two_state_model(rng, 0.01) for _ in range(6)])
    result = entropy.rate(*model, effort=0.4)
    assert result.lower <= truth <= result.upper < result.lower + 1e-3


def test_rare_flips_are_not_overlooked():
    *model, truth = product_model([(entropy.bsc(e), entropy.bsc(0.2)) for e in (1e-7, 0.1)])
    result = entropy.rate(*model)
    assert result.converged
    assert result.lower <= truth <= result.upper


def test_continuous_outputs():
    """A second chain that is seen exactly, as a shift far beyond the noise, adds its own rate."""
    channel = [stats.norm(mean + shift) for mean in (1, -1) for shift in (0, 100)]
    result = entropy.rate(np.kron(entropy.bsc(0.05), entropy.bsc(0.2)), channel)
    assert (
        result.lower
        <= CASES["awgn eps=0.05 snr=0dB"]["entropy_rate_bits"] + h2(0.2)
        <= result.upper
    )
    assert result.converged
    assert result.differential


def test_a_periodic_chain():
    *model, _ = product_model([(CHAIN, entropy.bsc(0.1)), (entropy.bsc(1), entropy.bsc(0.3))])
    truth = entropy.rate(CHAIN, entropy.bsc(0.1)).value + h2(0.3)
    assert entropy.rate(*model).value == pytest.approx(truth, abs=1e-9)


def test_seeded_and_repeatable(capsys):
    model = random_model(np.random.default_rng(0), 5, 3, stay=0.8)
    first = entropy.rate(*model, effort=0.02, progress=True)
    assert "100%" in capsys.readouterr().err
    assert entropy.rate(*model, effort=0.02) == first
    assert entropy.rate(*model, effort=0.02, rng=np.random.default_rng(1)).value != first.value
    assert not entropy.rate(*model, effort=0.02, tolerance=1e-15).converged


@pytest.mark.parametrize("family", FAMILIES_OF_MODELS)
def test_brackets_hold_when_only_plain_simulation_is_affordable(family):
    rng = np.random.default_rng(12)
    for seed in range(5):
        *model, lower, upper = FAMILIES_OF_MODELS[family](rng)
        assert holds(entropy.rate(*model, rng=seed, effort=0.002), lower, upper)


def test_many_outputs_are_simulated_without_building_the_kernel(monkeypatch):
    """Each output is split at random into 625, which adds the entropy of the split."""
    rng = np.random.default_rng(0)
    transition, emission, truth = product_model([two_state_model(rng, 0.05) for _ in range(4)])
    split = rng.dirichlet(np.ones(625))
    monkeypatch.delattr("entropy._model.trellis.Trellis.kernel")
    result = entropy.rate(transition, np.kron(emission, split), effort=0.1)
    assert holds(result, truth + bits(split))
    assert result.upper - result.lower < 0.01
