from dataclasses import replace

import numpy as np
import pytest
from scipy import linalg, stats

import hmmjoint as hj
from hmmjoint._engine.observation import observe, observe_unscreened
from tests.hmmjoint.support import GENERAL, STANDARD, arrays, assert_same, errors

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


def erased(y, link):
    return observe(y, link, "erase").missing


@pytest.mark.parametrize("antennas", [1, 2, 8])
def test_the_link_itself_loses_under_1e_12_of_its_samples(antennas):
    link = hj.Link.from_db(10, 3, antennas=antennas)
    law = stats.gamma(antennas, scale=link.total_power)
    powers = [*np.full(9, law.mean() / 5), law.ppf(1e-20), law.isf(5e-13), law.isf(1e-13)]
    y = np.sqrt(np.divide(powers, antennas))[:, None] * np.full(antennas, 1j)
    assert erased(y, link)[0].tolist() == [False] * 11 + [True]


@pytest.mark.parametrize("antennas", [1, 2, 8])
def test_shadowing_is_not_erased_but_its_impulses_are(antennas):
    link, rng = hj.Link.from_db(10, 3, antennas=antennas), np.random.default_rng(1)
    frames = hj.simulate(link, 500, 200, rng)
    gains = 10 ** (rng.normal(0, 8, (500, 1, 1)) / 20)
    y = frames.received * gains
    assert not erased(y, link).any()
    if antennas == 8:
        assert errors(BP(y, link), frames) < 3e-3 * frames.bits.size
    y[:, 70] = 30 * np.maximum(gains[:, 0], 1)
    assert np.array_equal(erased(y, link), np.tile(np.arange(200) == 70, (500, 1)))


def test_correlated_antennas_are_not_erased():
    link = hj.Link.from_db(20, 3, antennas=16)
    frames = hj.simulate(link, 200, 200, rng=1)
    signal = sum(user.channel * user.symbols[..., None] for user in frames.users)
    mixing = np.linalg.cholesky(linalg.toeplitz(0.9 ** np.arange(16)))
    posterior = BP(frames.received - signal + signal @ mixing.T, link)
    assert not posterior.missing.any()
    assert errors(posterior, frames) == 0


@pytest.mark.parametrize("amplitude", [0.03, 8])
def test_a_change_of_gain_is_not_erased_but_a_short_burst_is(amplitude):
    y = hj.simulate(STANDARD, 300, 200, rng=1).received
    y[:100, 120:] *= amplitude
    y[100:150, 60:130] *= amplitude
    y[150:, 50:70] = 40
    assert np.array_equal(erased(y, STANDARD), y[..., 0] == 40)


@pytest.mark.parametrize("n_idle", [50, 2000])
def test_idle_frames_neither_erase_the_signal_nor_make_its_scale_wrong(n_idle):
    link, rng = hj.Link.from_db(25, antennas=2), np.random.default_rng(1)
    frames = hj.simulate(link, 40, 200, rng)
    noise = rng.normal(0, (link.noise_variance / 2) ** 0.5, (n_idle, 200, 2, 2)) @ [1, 1j]
    y = np.concatenate([frames.received, noise])
    posterior = BP(y, link)
    assert not posterior.missing.any()
    assert np.array_equal(posterior.bits[:40], frames.bits)
    y[3, 5] = y[45, 7] = 20
    unscaled = observe_unscreened(1e-4 * y, link, 1, "erase")
    assert np.argwhere(unscaled.missing).tolist() == [[3, 5], [45, 7]]


def test_a_general_link_loses_no_samples():
    loud = replace(GENERAL, users=[*GENERAL.users[:2], replace(GENERAL.users[2], power=100)])
    for link in (GENERAL, loud):
        assert not erased(hj.simulate(link, 2000, 200, rng=1).received, link).any()


def test_users_that_cannot_be_told_apart_are_refused():
    twin = replace(STANDARD.desired, pilots=(-1j, 0, 0, 0))
    y, exact = hj.simulate(STANDARD, 1, 6, rng=1).received, hj.ExactReceiver()
    for receiver in (BP, hj.LinearReceiver(), exact):
        with pytest.raises(ValueError, match=r"users 0 and 1 can't be told apart.*same pilots"):
            receiver(y, replace(STANDARD, interferer=twin))
    exact(y, replace(STANDARD, interferer=twin), prior_llr=np.ones((1, 4)))
    for change in ({"power": 0.1}, {"frequency_offset": 0.1}, {"pilots": (1, 0, 0, 0, -1)}):
        assert exact(y, replace(STANDARD, interferer=replace(twin, **change))).llr.shape == (1, 4)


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
