import numpy as np
import pytest
from scipy import stats

import hmmjoint as hj
from tests.hmmjoint.support import STANDARD, arrays, assert_same

BP = hj.BeliefPropagation()


@pytest.mark.parametrize("receiver", [BP, hj.LinearReceiver(1), hj.ExactReceiver()])
def test_impulses_and_zeros_are_treated_as_masked(receiver):
    y = hj.simulate(STANDARD, 4, 6, rng=1).received
    masked = np.ma.array(y.copy())
    y[0, 2, 1], y[1, 1:4], y[2, 5], y[3] = 15j, 0, 1e300, 0
    masked[0, 2], masked[1, 1:4], masked[2, 5], masked[3] = (np.ma.masked,) * 4
    posterior = receiver(y, STANDARD)
    assert_same(posterior, receiver(masked, STANDARD))
    assert np.array_equal(posterior.missing, masked.mask[..., 0])
    np.testing.assert_allclose(posterior.llr[3], 0, atol=1e-6)


@pytest.mark.parametrize("lost", [slice(0, 5, 4), slice(80, 141), slice(0, 40, 4)])
def test_lost_pilots_leave_the_default_near_optimal(lost):
    frames = hj.simulate(STANDARD, 1000, 200, rng=6)
    frames.received[1:, lost] = 0
    heard = ~BP(frames.received[1], STANDARD).missing[STANDARD.desired.data_mask(200)]
    default, best = (
        np.logaddexp(0, -r(frames.received, STANDARD).llr * (1 - 2 * frames.bits))[:, heard].mean()
        for r in (BP, hj.BeliefPropagation(components=8))
    )
    assert default < 1.1 * best


def test_a_masked_prior_is_no_prior():
    frames = hj.simulate(STANDARD, 4, 40, rng=7)
    prior = np.ma.array(np.full(frames.bits.shape, 50.0), mask=True)
    assert_same(BP(frames.received, STANDARD, prior), BP(frames.received, STANDARD, prior.data * 0))


def test_an_impulse_in_each_frame_spares_the_other_symbols():
    rng = np.random.default_rng(2)
    frames = hj.simulate(STANDARD, 6000, 200, rng)
    hit = np.arange(200) == rng.integers(200, size=(6000, 1))
    y = frames.received.copy()
    y[hit] += 10 * STANDARD.total_power**0.5 * np.exp(2j * np.pi * rng.random((6000, 2)))
    others = ~hit[:, STANDARD.desired.data_mask(200)]
    clean, struck = (
        (BP(s, STANDARD).bits != frames.bits)[others].sum() for s in (frames.received, y)
    )
    assert 300 < struck < 1.1 * clean


@pytest.mark.parametrize("antennas", [1, 2, 8])
def test_thresholds_leave_under_1e_12_in_the_tails(antennas):
    link = hj.Link.from_db(10, 3, antennas=antennas)
    law = stats.gamma(antennas, scale=link.total_power)
    powers = [
        *np.full(9, law.mean()),
        law.ppf(5e-13),
        law.isf(5e-13),
        law.ppf(1e-13),
        law.isf(1e-13),
    ]
    y = np.sqrt(np.divide(powers, antennas))[:, None] * np.full(antennas, 1j)
    assert BP(y, link).missing.tolist() == [False] * 11 + [True] * 2


@pytest.mark.parametrize("amplitude", [1e-6, 0.1, 4, 1e4])
def test_a_wrong_scale_points_to_fit_link(amplitude):
    y = amplitude * hj.simulate(STANDARD, 50, 200, rng=3).received
    with pytest.raises(ValueError, match=r"scale.*fit_link"):
        BP(y, STANDARD)
    kept = hj.BeliefPropagation(outliers="keep")(y, STANDARD)
    assert not kept.missing.any()
    assert all(np.isfinite(array).all() for array in arrays(kept).values())


def test_a_lone_frame_in_a_deep_fade_is_not_a_wrong_scale():
    link = hj.Link.from_db(40, correlation=1)
    frames = hj.simulate(link, 2000, 20, rng=4)
    deepest = abs(frames.channel[:, 0, 0]).argmin()
    assert np.mean(abs(frames.received[deepest]) ** 2) < 0.01
    assert not BP(frames.received[deepest], link).missing.any()


@pytest.mark.parametrize("size", [1e2, 1e5, 1e11])
def test_a_kept_impulse_gives_no_nan(size):
    y = hj.simulate(STANDARD, 40, 50, rng=5).received
    y[np.arange(40), np.arange(40)] *= size
    for reduction in ("merge", "prune"):
        kept = hj.BeliefPropagation(reduction=reduction, outliers="keep")(y, STANDARD)
        assert all(np.isfinite(array).all() for array in arrays(kept).values())
