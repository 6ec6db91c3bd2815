"""Belief propagation beyond two like users on first-order fading."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

import hmmjoint as hj
from hmmjoint._engine import runner
from hmmjoint._engine.budget import automatic, tightened
from hmmjoint._engine.observation import observe
from tests.hmmjoint import oracle
from tests.hmmjoint.support import GENERAL, arrays, assert_same, errors

BP = hj.BeliefPropagation()
THREE_USERS = hj.Link(
    users=[
        hj.User(
            fading=hj.Autoregressive([1.7, -0.8]),
            frequency_offset=0.03,
            pilots=(0, 1j, 0, hj.SILENT),
        ),
        hj.User(power=0.7, fading=hj.Rician(3, hj.GaussMarkov(0.9)), pilots=(-1, hj.SILENT, 0, 0)),
        hj.User(power=0.4, fading=hj.Autoregressive([1.2 + 0.1j, -0.5]), preamble=(0,)),
    ],
    noise_variance=0.05,
    antennas=2,
)


def jakes(constellation, doppler, snr_db, sir_db=3, antennas=2):
    settings = {"doppler": doppler, "antennas": antennas, "constellation": constellation}
    return hj.Link.from_db(snr_db, sir_db, **settings)


def with_third_user(link):
    return replace(link, users=[*link.users, replace(link.interferer, power=10**-0.6)])


def with_gaussian(link, count=1):
    other = replace(link.interferer, constellation=hj.GAUSSIAN)
    others = [replace(other, power=other.power / 4**k) for k in range(count)]
    return replace(link, users=[link.desired, *others])


def test_three_users_match_a_dense_gaussian_oracle():
    rng = np.random.default_rng(1)
    frames = hj.simulate(THREE_USERS, 3, 5, rng)
    priors = [None, rng.normal(0, 2, frames.users[1].bits.shape), None]
    y = np.ma.array(frames.received)
    y[2, 2] = np.ma.masked
    got = hj.BeliefPropagation(1024, precision="double")(y, THREE_USERS, priors=priors)
    assert got.users[2].llr is None
    for i in range(3):
        present, own = ~y.mask[i, :, 0], [None, priors[1][i], None]
        expected = oracle.posterior(y.data[i], THREE_USERS, present=present, priors=own)
        pairs = [(got, expected, n) for n in ("channel_variance", "interference", "log_likelihood")]
        pairs += [(got.users[k], expected.users[k], n) for k in (0, 1) for n in ("llr", "channel")]
        for found, wanted, name in pairs:
            np.testing.assert_allclose(getattr(found, name)[i], getattr(wanted, name), 0, 1e-8)


# With the BER of an independent scalar receiver that tracks Jakes fading by AR(2).
@pytest.mark.parametrize(
    ("link", "n_frames", "ber"),
    [
        (jakes(hj.QPSK, 0.02, 20), 1024, 2.9e-4),
        (jakes(hj.QPSK, 0.04, 22), 1024, 2.4e-4),
        (jakes(hj.QAM16, 0.01, 25), 128, 2.0e-3),
        (with_third_user(jakes(hj.BPSK, 0.01, 15)), 1024, 8.0e-4),
        (with_gaussian(jakes(hj.QPSK, 0.005, 20)), 128, 5.8e-3),
        (with_gaussian(jakes(hj.QPSK, 0.02, 20, 0)), 64, 1.2e-2),
        (with_gaussian(jakes(hj.QPSK, 0.02, 12, 0, 4)), 256, 7.7e-4),
    ],
)
def test_error_rates_are_low_and_as_the_llrs_predict(link, n_frames, ber):
    frames = hj.simulate(link, n_frames, 200, rng=1)
    posterior = BP(frames.received, link)
    assert errors(posterior, frames) < 1.3 * ber * frames.bits.size
    assert 0.5 < errors(posterior, frames) / expit(-abs(posterior.llr)).sum() < 1.5


def test_two_gaussian_interferers_are_rejected_as_well_as_by_irc():
    link = hj.Link.from_db(15, 0, correlation=0.995, antennas=3, constellation=hj.QPSK)
    link = with_gaussian(link, count=2)
    frames = hj.simulate(link, 64, 200, rng=1)
    ours, irc = (errors(r(frames.received, link), frames) for r in (BP, hj.IRCReceiver()))
    assert ours < 1.3 * irc


def test_fast_fading_beside_a_weak_gaussian_interferer_is_tracked_as_well_as_by_irc():
    link = with_gaussian(jakes(hj.QPSK, 0.04, 14, 12))
    frames = hj.simulate(link, 1024, 200, rng=1)
    ours, irc = (errors(r(frames.received, link), frames) for r in (BP, hj.IRCReceiver()))
    assert ours < 1.05 * irc


def test_beside_a_gaussian_interferer_errors_do_not_rise_as_the_noise_vanishes():
    receiver = hj.BeliefPropagation(precision="double")

    def errors_at(snr_db):
        link = with_gaussian(jakes(hj.QPSK, 0.02, snr_db))
        frames = hj.simulate(link, 1024, 200, rng=1)
        return errors(receiver(frames.received, link), frames)

    assert errors_at(70) < errors_at(35)


def test_a_faint_gaussian_interferer_does_not_spoil_the_null_on_a_strong_one():
    link = with_gaussian(jakes(hj.QPSK, 0.005, 20, 0))
    link = replace(
        link, users=[link.desired, replace(link.interferer, power=0.03), link.interferer]
    )
    frames = hj.simulate(link, 128, 200, rng=1)
    posterior = BP(frames.received, link)
    assert len(posterior.users) == 3
    assert errors(posterior, frames) < 1.3 * errors(hj.IRCReceiver()(frames.received, link), frames)


@pytest.mark.parametrize(
    ("sir_db", "duty", "late", "ber"),
    [(3, 1, True, 6.2e-3), (3, 0.25, False, 6e-3), (-5, 1, False, 8e-3)],
)
def test_qpsk_that_is_late_bursty_or_strong_can_be_taken_as_gaussian(sir_db, duty, late, ber):
    link, rng = jakes(hj.QPSK, 0.005, 20, sir_db), np.random.default_rng(1)
    frames = hj.simulate(link, 256, 200, rng)
    x = frames.interferer_symbols
    sent = (x + np.roll(x, 1, axis=1)) / np.sqrt(2) if late else x
    sent = sent * (rng.random((256, 8)) < duty).repeat(25, axis=1) / np.sqrt(duty)
    y = frames.received + frames.interferer_channel * (sent - x)[..., None]
    posterior = BP(y, with_gaussian(link))
    assert errors(posterior, frames) < ber * frames.bits.size
    assert 0.5 < errors(posterior, frames) / expit(-abs(posterior.llr)).sum() < 2


def test_a_gaussian_interferer_is_not_taken_for_the_desired_user():
    link = with_gaussian(jakes(hj.QPSK, 0.002, 8, 0, 8))
    link = replace(link, desired=replace(link.desired, pilots=[1] + [0] * 9))
    frames = hj.simulate(link, 128, 200, rng=1)
    assert errors(BP(frames.received, link), frames) <= 10


def test_a_frame_depends_on_neither_its_neighbours_nor_the_scale():
    y = hj.simulate(GENERAL, 20, 40, rng=2).received
    y[::3, 10:14] = 0
    whole = BP(y, GENERAL)
    assert_same(hj.BeliefPropagation(workers=1)(y[5:14], GENERAL), whole, slice(5, 14))
    users = [replace(user, power=user.power * 2.0**-40) for user in GENERAL.users]
    faint = replace(GENERAL, users=users, noise_variance=GENERAL.noise_variance * 2.0**-40)
    np.testing.assert_allclose(BP(y * 2.0**-20, faint).llr, whole.llr, atol=1e-6)


@pytest.mark.parametrize("snr_db", [-20, 10, 80])
@pytest.mark.parametrize("doppler", [0.001, 0.04, 0.1])
def test_results_are_sound_over_the_whole_range(snr_db, doppler):
    link = jakes(hj.QPSK, doppler, snr_db)
    frames = hj.simulate(link, 8, 60, rng=3)
    posterior = hj.BeliefPropagation(precision="double")(frames.received, link)
    assert all(np.isfinite(array).all() for array in arrays(posterior).values())
    assert errors(posterior, frames) < 2 * expit(-abs(posterior.llr)).sum() + 10
    mse = np.mean(abs(posterior.channel - frames.channel) ** 2)
    assert 0 < mse < 3 * posterior.channel_variance.mean()


@pytest.mark.parametrize(
    ("user", "count", "cause"),
    [
        (hj.User(constellation=hj.QAM64), 3, "262,144 combinations"),
        (hj.User(fading=hj.Autoregressive([0.1] * 7)), 2, r"7 \+ 7 entries"),
    ],
)
def test_links_past_the_limits_are_refused(user, count, cause):
    users = [replace(user, pilots=(1, 0))] + [user] * (count - 1)
    link = hj.Link(users=users, noise_variance=0.1)
    with pytest.raises(ValueError, match=cause):
        BP(hj.simulate(link, 1, 20, rng=1).received, link)


def test_where_few_pilots_tell_three_users_apart_their_powers_still_count():
    link = with_third_user(jakes(hj.BPSK, 0.01, 15))
    frames = hj.simulate(link, 4096, 20, rng=1)
    seen, large = observe(frames.received, link, "keep"), tightened(automatic(link), 128, 1e-3)
    cold = runner.run(seen, link, runner.Recipe(budget=large, wanted=runner.DETECTION), None)
    best = cold["extrinsic_llrs"][0]
    expected = expit(np.where(BP(frames.received, link).llr < 0, best, -best))
    assert expected.sum() < 1.15 * expit(-abs(best)).sum()
