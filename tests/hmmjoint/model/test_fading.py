import numpy as np
import pytest
from scipy import optimize, special
from scipy.linalg import solve_toeplitz

import hmmjoint as hj
from tests.hmmjoint import oracle

FINITE = [
    hj.GaussMarkov(0.9),
    hj.GaussMarkov(1),
    hj.Autoregressive([1.7, -0.8]),
    hj.Autoregressive(-np.poly([0.9j, 0.8, -0.5 + 0.4j])[1:]),
    hj.Rician(5, hj.Autoregressive([1.2 + 0.1j, -0.5])),
    hj.Rician(np.inf),
]
LAWS = [*FINITE, hj.Jakes(0.03), hj.Rician(0, hj.Jakes(0.1))]


def implied_autocorrelation(a, n):
    return np.array([np.linalg.matrix_power(a, lag)[0, 0] for lag in range(n)])


@pytest.mark.parametrize("law", LAWS, ids=repr)
def test_drawn_fading_is_stationary_with_the_laws_autocorrelation(law):
    expected = oracle.autocorrelation(law, 30)
    np.testing.assert_allclose(law.autocorrelation(np.arange(30)), expected, atol=1e-12)
    np.testing.assert_allclose(law.autocorrelation(-np.arange(30)), expected.conj(), atol=1e-12)
    user = hj.User(power=4, fading=law, frequency_offset=-0.02)
    frames = hj.simulate(hj.Link(users=[user], noise_variance=1, antennas=2), 10_000, 30, rng=1)
    h = frames.channel.swapaxes(0, 1).reshape(30, -1)
    covariance = h @ h.conj().T / 20_000
    np.testing.assert_allclose(
        covariance, oracle.fading_covariance(user, 30), atol=16 / 20_000**0.5
    )


@pytest.mark.parametrize("law", FINITE, ids=repr)
def test_a_finite_state_is_exact(law):
    a = law.transition(1, 1.0)
    expected = oracle.autocorrelation(law, 30)
    np.testing.assert_allclose(implied_autocorrelation(a, 30), expected, atol=1e-12)
    assert np.linalg.norm(a, 2) < 1 + 1e-14  # so that I - A A^H is a covariance
    assert np.iscomplexobj(a) == np.iscomplexobj(expected)


@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_jakes_gets_a_sound_state_that_moves_smoothly(order):
    def innovation(doppler, noise):
        a = hj.Jakes(doppler).transition(order, noise)
        assert a.shape == (order, order)
        assert np.linalg.norm(a, 2) < 1 + 1e-14
        return np.log1p(-(np.linalg.det(a) ** 2))

    for noise in (1e-9, 1e-2, 1e3):
        path = [innovation(doppler, noise) for doppler in np.geomspace(1e-6, 0.1, 100)]
        assert abs(np.diff(path, 2)).max() < 0.1
        assert np.isfinite([innovation(doppler, noise) for doppler in (0.3, 0.4, 0.5)]).all()
    close = [innovation(0.02, 0.01 * np.exp(1e-4 * i)) for i in range(10)]
    assert abs(np.diff(close, 2)).max() < 1e-8
    assert hj.Jakes(0).transition(order, 1) == 1


@pytest.mark.parametrize(("doppler", "order", "noise"), [(0.04, 2, 0.03), (0.2, 3, 0.1)])
def test_no_autoregression_is_nearer_to_jakes_in_divergence(doppler, order, noise):
    w = (np.arange(4000) + 0.5) * np.pi / 4000
    rays = 2 * np.pi * doppler * np.cos(w[::10])
    waves = np.exp(-1j * np.outer(np.r_[w, rays], np.arange(1, order + 1)))

    def divergence(a):
        shape = 1 / abs(1 - waves @ a) ** 2
        flat, jakes = np.split(shape / shape[: len(w)].mean() + noise, [len(w)])
        return np.mean(np.log(flat) + noise / flat) + np.mean(1 / jakes)

    def yule_walker(r):
        return solve_toeplitz(r[:-1], r[1:])

    ours = implied_autocorrelation(hj.Jakes(doppler).transition(order, noise), order + 1)
    start = yule_walker(
        special.j0(2 * np.pi * doppler * np.arange(order + 1)) + 0.01 * np.eye(order + 1)[0]
    )
    best = optimize.minimize(divergence, start, method="Nelder-Mead", options={"fatol": 1e-9})
    assert divergence(yule_walker(ours)) == pytest.approx(best.fun, abs=1e-5)
