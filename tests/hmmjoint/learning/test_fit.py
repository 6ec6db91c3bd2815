from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, special

import hmmjoint as hj
from tests.hmmjoint import oracle
from tests.hmmjoint.support import STANDARD, errors

BP = hj.BeliefPropagation()


@pytest.mark.parametrize("sir_db", [-10, 0, 10, None])
def test_a_fitted_link_detects_as_well_as_the_true_one(sir_db):
    link = hj.Link.from_db(10, sir_db, correlation=0.98, antennas=2)
    like = hj.Link.from_db(-5, sir_db and 30, correlation=0.5, antennas=2)
    fitted = hj.fit_link(1e5 * hj.simulate(link, 100, 200, rng=1).received, like=like).link
    test = hj.simulate(link, 1500, 200, rng=2)
    assert errors(BP(1e5 * test.received, fitted), test) < 1.05 * errors(
        BP(test.received, link), test
    )


def test_with_all_symbols_known_it_is_the_dense_gaussians_maximum():
    link = hj.Link.from_db(5, correlation=0.9, antennas=8, pilot_period=1)
    y = hj.simulate(link, 1, 120, rng=3).received[0]

    def misfit(theta):
        user = replace(link.desired, correlation=theta[0], power=theta[1])
        trial = replace(link, desired=user, noise_variance=theta[2])
        return -oracle.given_symbols(y, trial, [np.ones(120)])[0]

    best = optimize.minimize(
        misfit, [0.9, 1, 0.3], method="Nelder-Mead", bounds=[(0.1, 1.0), (0.1, 9), (0.1, 9)]
    )
    hessian = optimize.approx_fprime(
        best.x, lambda x: optimize.approx_fprime(x, misfit, 1e-5), 1e-4
    )
    expected_errors = np.sqrt(np.diag(np.linalg.inv(hessian)))
    fit = hj.fit_link(y, like=link)
    found = [fit.link.desired.correlation, fit.link.desired.power, fit.link.noise_variance]
    assert (abs(found - best.x) < 0.5 * expected_errors).all()
    assert fit.log_likelihood == pytest.approx(-best.fun, abs=0.1)
    np.testing.assert_allclose(list(fit.standard_errors.values()), expected_errors, rtol=0.2)


def test_standard_errors_match_the_scatter():
    link, z = hj.Link.from_db(10, 3, antennas=2), []
    for seed in range(12):
        fit = hj.fit_link(hj.simulate(link, 32, 200, rng=seed).received, like=link)
        found, true = (
            np.array([k.desired.correlation, k.desired.power, k.interferer.power, k.noise_variance])
            for k in (fit.link, link)
        )
        z.append((found - true) / list(fit.standard_errors.values()))
    rms = np.sqrt(np.mean(np.square(z), axis=0))
    assert ((rms > 0.4) & (rms < 1.8)).all(), rms


def test_outliers_are_masked_once_and_do_not_bias_the_fit():
    y = hj.simulate(STANDARD, 50, 200, rng=4).received
    y[:, 17], y[3, 50:90] = 1e4, 0
    fit = hj.fit_link(y, like=STANDARD)
    assert fit.missing.sum() == 90
    assert fit.link.desired.correlation == pytest.approx(0.99, abs=0.002)


def test_a_long_silence_is_not_taken_for_the_signal():
    link = hj.Link(desired=hj.User(preamble=(0,) * 120, pilots=(1, 0, 0, 0)), noise_variance=0.01)
    fit = hj.fit_link(hj.simulate(link, 100, 200, rng=8).received, like=link)
    assert not fit.missing.any()
    assert abs(fit.link.desired.power - 1) < 3 * fit.standard_errors["power"] < 0.5


def test_fixed_quantities_and_ratios_are_kept():
    y = 3 * hj.simulate(STANDARD, 32, 200, rng=5).received
    fit = hj.fit_link(y, like=STANDARD, fixed=("correlation", "sir_db", "snr_db"))
    assert (fit.link.snr_db, fit.link.sir_db, fit.link.desired.correlation) == pytest.approx(
        (20, 3, 0.99)
    )
    assert fit.link.desired.power == pytest.approx(9, rel=0.05)
    assert fit.standard_errors["correlation"] == 0
    assert hj.fit_link(y, like=STANDARD, fixed=list(fit.standard_errors)).link == STANDARD


def test_a_long_frame_is_fitted_from_an_excerpt():
    link = replace(STANDARD, desired=replace(STANDARD.desired, preamble=(1, -1, 1)))
    y = hj.simulate(link, 1, 100_000, rng=6).received
    fit = hj.fit_link(y, like=link, max_symbols=9000)
    assert fit.link.desired.correlation == pytest.approx(0.99, abs=0.002)
    assert fit.link.sir_db == pytest.approx(3, abs=1)


def test_on_jakes_fading_fitting_and_the_doppler_rule_find_the_best_correlation():
    rule = hj.Link.from_db(10, 3, doppler=0.005, antennas=2)
    frames = hj.simulate(rule, 6000, 200, rng=7, fading=hj.Jakes(0.005))

    def errors_assuming(correlation):
        link = hj.Link.from_db(10, 3, correlation=correlation, antennas=2)
        return errors(BP(frames.received, link), frames)

    fit = hj.fit_link(frames.received[:100], like=STANDARD)
    fitted, by_rule = (errors(BP(frames.received, link), frames) for link in (fit.link, rule))
    best = min(errors_assuming(a) for a in (0.985, 0.99, 0.994, 0.996, 0.998))
    assert max(fitted, by_rule) < 1.05 * best
    assert errors_assuming(special.j0(2 * np.pi * 0.005)) > 8 * fitted


def test_too_few_samples_are_refused():
    with pytest.raises(ValueError, match="too few samples"):
        hj.fit_link(np.zeros((5, 20, 2), complex), like=STANDARD)
