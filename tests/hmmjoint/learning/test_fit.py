from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize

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
        fit = hj.fit_link(hj.simulate(link, 32, 200, rng=seed).received, link, fixed="interference")
        found, true = (
            np.array([k.desired.correlation, k.desired.power, k.interferer.power, k.noise_variance])
            for k in (fit.link, link)
        )
        names = "correlation", "power", "interferer_power", "noise_variance"
        z.append((found - true) / [fit.standard_errors[name] for name in names])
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


def link_of(desired, interferer, snr_db=20):
    users = [replace(STANDARD.desired, **desired), replace(STANDARD.interferer, **interferer)]
    return replace(STANDARD, users=users, noise_variance=10 ** (-snr_db / 10))


def fitted(link, like=STANDARD, **options):
    return hj.fit_link(hj.simulate(link, 50, 200, rng=1).received, like, **options)


def test_each_user_has_its_own_speed():
    link = fitted(link_of({}, {"correlation": 1})).link
    assert link.desired.correlation == pytest.approx(0.99, abs=0.002)
    assert link.interferer.correlation > 0.9999 and link.sir_db == pytest.approx(3, abs=1.5)


@pytest.mark.parametrize(("doppler", "snr_db"), [(0.005, 10), (0.02, 20), (0.04, 25)])
def test_jakes_fading_is_recognised_and_its_snr_is_right(doppler, snr_db):
    fit = fitted(hj.Link.from_db(snr_db, 3, doppler=doppler, antennas=2))
    assert [user.fading.doppler for user in fit.link.users] == pytest.approx([doppler] * 2, rel=0.1)
    assert fit.link.snr_db == pytest.approx(snr_db, abs=1.5) and not fit.undetermined


def test_a_line_of_sight():
    law = fitted(link_of({"fading": hj.Rician(8, hj.Jakes(0.02))}, {})).link.desired.fading
    assert law.k_db == pytest.approx(8, abs=1.5)
    assert law.scatter.doppler == pytest.approx(0.02, rel=0.15)


def test_an_autoregression():
    law = fitted(
        link_of({"fading": hj.Autoregressive([1.7, -0.8])}, {"power": 0.1})
    ).link.desired.fading
    np.testing.assert_allclose(law.coefficients, [1.7, -0.8], atol=0.05)


@pytest.mark.parametrize("offsets", [(0.02, 0.02), (-0.1, 0.04), (0.23, 0), (0, -0.15)])
def test_each_users_frequency_offset_even_beyond_the_pilots_reach(offsets):
    link = fitted(link_of(*({"frequency_offset": offset} for offset in offsets))).link
    assert [user.frequency_offset for user in link.users] == pytest.approx(offsets, abs=1e-3)


@pytest.mark.parametrize("theirs", [None, hj.BPSK, hj.QPSK, hj.PSK8, hj.QAM16, hj.GAUSSIAN])
def test_the_interference_is_chosen(theirs):
    alone = replace(STANDARD, interferer=None)
    true = link_of(
        {"correlation": 0.998}, {"correlation": 0.998, "constellation": theirs or hj.BPSK}
    )
    link = fitted(true, alone).link if theirs else fitted(alone).link
    assert [user.constellation for user in link.users[1:]] == [theirs] * (theirs is not None)
    assert link.snr_db == pytest.approx(20, abs=1.5)


def test_a_second_interferer_is_found_unless_the_interference_is_fixed():
    """The still one hides the fast one at first."""
    true = link_of({"correlation": 0.9995}, {"fading": hj.Jakes(0.02)})
    still = hj.User(correlation=1, constellation=hj.QPSK, frequency_offset=0.03)
    true = replace(true, users=[*true.users, still])
    link = fitted(true).link
    assert sorted(user.constellation.name for user in link.users) == ["bpsk", "bpsk", "qpsk"]
    assert link.snr_db == pytest.approx(20, abs=1.5)
    assert link.total_power == pytest.approx(true.total_power, rel=0.3)
    assert len(fitted(true, fixed="interference").link.users) == 2


def test_a_second_interferer_is_found_on_one_antenna():
    """There it leaves no trace in the residual."""
    sight = {"fading": hj.Rician(12, hj.Jakes(0.005))}
    true = link_of(sight, {"power": 0.25, "constellation": hj.QPSK})
    true = replace(true, users=[*true.users, hj.User(power=0.12, correlation=0.9995)], antennas=1)
    link = fitted(true, replace(STANDARD, antennas=1)).link
    assert len(link.users) == 3 and link.snr_db == pytest.approx(20, abs=1.5)


def test_an_offset_that_sparse_pilots_cannot_show():
    user = hj.User(fading=hj.Rician(np.inf), frequency_offset=1e-3, pilots=[1] * 36 + [0] * 1440)
    true = hj.Link(desired=user, noise_variance=0.2)
    like = replace(STANDARD, antennas=1, desired=hj.User(pilots=user.pilots))
    link = hj.fit_link(hj.simulate(true, 1, 14_760, rng=1).received, like).link
    assert link.desired.frequency_offset == pytest.approx(1e-3, rel=0.01)
    assert link.noise_variance == pytest.approx(0.2, rel=0.05)


def test_noise_that_the_fading_hides_is_undetermined():
    fit = fitted(hj.Link.from_db(50, 3, antennas=2))
    assert fit.undetermined == ("noise_variance",)


def test_one_users_law_can_be_fixed_alone():
    fit = fitted(link_of({"correlation": 0.98}, {"correlation": 0.998}), fixed=["desired_fading"])
    assert fit.link.desired.fading == STANDARD.desired.fading
    assert fit.link.interferer.correlation > 0.995


def test_a_dead_antenna_and_an_unknown_name_are_refused():
    y = hj.simulate(STANDARD, 5, 200, rng=1).received
    with pytest.raises(ValueError, match="antenna 1"):
        hj.fit_link(y * [1, 0], STANDARD)
    with pytest.raises(ValueError, match="did you mean 'interference'"):
        hj.fit_link(y, STANDARD, fixed=["interferences"])


def test_too_few_samples_are_refused():
    with pytest.raises(ValueError, match="too few samples"):
        hj.fit_link(np.zeros((5, 20, 2), complex), like=STANDARD)
