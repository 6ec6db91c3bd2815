from dataclasses import replace

import numpy as np
import pytest
from scipy.special import log_expit

import hmmjoint as hj
from tests.hmmjoint import oracle
from tests.hmmjoint.support import GENERAL, STANDARD, assert_same, errors, predicted_errors, scaled

QAM = hj.Link.from_db(15, 12, correlation=0.98, antennas=2, pilot_period=3, constellation=hj.QAM16)
JAKES = hj.Link.from_db(30, 20, doppler=0.03, antennas=2, constellation=hj.QPSK)


def with_interferer(link, **changes):
    return replace(link, interferer=replace(link.interferer, **changes))


LINKS = {
    "bpsk": STANDARD,
    "16-qam": QAM,
    "late interferer": with_interferer(STANDARD, preamble=(0,) * 9),
    "shared pilot slots": with_interferer(STANDARD, pilots=(1, 0, 0, 0, -1, 0, 0, 0)),
    "jakes": JAKES,
    "jakes at 80 dB": hj.Link.from_db(80, doppler=0.01, antennas=2),
    "jakes, shared slots": with_interferer(JAKES, pilots=(1j, 0, 0), correlation=0.9),
    "general": GENERAL,
}


def dense_wiener(y, link, present):
    """The channel and its variance from the pilots, and the white noise at each symbol."""
    n = len(y)
    known = [user.known_symbols(n) for user in link.users]
    data = sum(user.power * user.data_mask(n) for user in link.users[1:])
    _, h, variance = oracle.given_symbols(y, link, known, present & (known[0] != 0), data)
    pilots = sum(u.power * abs(x) ** 2 for u, x in zip(link.users[1:], known[1:], strict=True))
    return h[0], variance, np.full(n, link.noise_variance) + data + pilots


@pytest.mark.parametrize("link", LINKS.values(), ids=LINKS)
def test_it_is_the_dense_wiener_filter(link):
    n, constellation, rng = 60, link.desired.constellation, np.random.default_rng(1)
    frames, points = hj.simulate(link, 2, n, rng), np.array(constellation.points)
    y, prior = np.ma.array(frames.received), rng.normal(0, 2, frames.bits.shape)
    y[1, 10:14] = np.ma.masked
    y.data[y.mask] = np.nan
    got = hj.LinearReceiver()(y, link, prior)
    for frame, present in enumerate(~got.missing):
        h, variance, noise = dense_wiener(y.data[frame], link, present)
        expected, times = [], np.flatnonzero(link.desired.data_mask(n))
        for t, own in zip(times, prior[frame].reshape(len(times), -1), strict=True):
            s = abs(points) ** 2 * variance[t] + noise[t]
            misfits = (abs(y.data[frame, t] - np.outer(points, h[t])) ** 2).sum(axis=1)
            scores = np.where(present[t], -misfits / s - 2 * np.log(s), 0)
            scores += log_expit(own * (1 - 2 * constellation.labels)).sum(axis=1)
            expected.extend(oracle.llrs(scores, constellation.labels))
        np.testing.assert_allclose(got.channel[frame], h, atol=1e-7)
        np.testing.assert_allclose(got.channel_variance[frame], variance, rtol=1e-5)
        np.testing.assert_allclose(got.llr[frame], expected, rtol=1e-5, atol=1e-5)


def test_each_user_with_pilots_is_detected_as_if_it_were_the_desired_one():
    y = hj.simulate(GENERAL, 3, 40, rng=2).received
    swapped = replace(GENERAL, users=[GENERAL.users[k] for k in (1, 0, 2)])
    _, second, third = hj.LinearReceiver()(y, GENERAL).users
    assert np.array_equal(second.llr, hj.LinearReceiver()(y, swapped).llr)
    assert third.llr is third.channel is None


def test_a_long_frame_of_jakes_fading_is_nearly_as_good_as_whole():
    link = hj.Link.from_db(20, doppler=0.05, antennas=2)
    frames = hj.simulate(link, 1, 2001, rng=3)
    y = np.ma.array(frames.received[0])
    y[1500:1503] = np.ma.masked
    got = hj.LinearReceiver()(y, link)
    h, variance, _ = dense_wiener(y.data, link, ~got.missing)
    assert np.mean(abs(got.channel - h) ** 2) < 0.02 * variance.mean()
    np.testing.assert_allclose(got.channel_variance, variance, rtol=0.05)


@pytest.mark.parametrize("receiver", [hj.LinearReceiver(), hj.IRCReceiver()])
def test_neighbours_workers_and_scale_change_nothing(receiver):
    y = hj.simulate(JAKES, 300, 60, rng=4).received
    y[::3, 10:20] = 0
    whole = receiver(y, JAKES)
    for frames in (7, 9, slice(5, 38), np.random.default_rng(0).permutation(len(y))):
        assert_same(replace(receiver, workers=3)(y[frames], JAKES), whole, frames)
    tiny = receiver(1e-30 * y, scaled(JAKES, 1e-30))
    np.testing.assert_allclose(tiny.llr, whole.llr, rtol=1e-3, atol=1e-3)
    assert receiver(y[:0], JAKES).llr.shape == (0, 90)


@pytest.mark.parametrize("receiver", [hj.LinearReceiver(), hj.IRCReceiver()])
def test_a_preamble_serves_a_whole_long_frame_of_slow_fading(receiver):
    user = hj.User(fading=hj.Jakes(1e-6), preamble=(1,) * 8)
    link = hj.Link(users=[user], noise_variance=0.01, antennas=2)
    frames = hj.simulate(link, 2, 10_000, rng=6)
    assert errors(receiver(frames.received, link), frames) == 0


def test_feedback_with_certain_priors_is_the_smoother_on_the_true_symbols():
    link = replace(QAM, interferer=None)
    frames = hj.simulate(link, 1, 40, rng=2)
    certain = np.where(frames.bits, -np.inf, np.inf)
    got = hj.LinearReceiver(iterations=1)(frames.received, link, prior_llr=certain)
    _, [h], _ = oracle.given_symbols(frames.received[0], link, frames.symbols)
    np.testing.assert_allclose(got.channel[0], h, atol=1e-5)


def test_feedback_is_a_stronger_rival_but_not_as_strong_as_bp():
    frames = hj.simulate(STANDARD, 500, 200, rng=3)
    receivers = (hj.LinearReceiver(), hj.LinearReceiver(iterations=3), hj.BeliefPropagation())
    pilots, feedback, bp = (errors(r(frames.received, STANDARD), frames) for r in receivers)
    assert pilots > 3 * feedback > 6 * bp > 0


@pytest.mark.parametrize("iterations", [1, 3])
@pytest.mark.parametrize(
    ("link", "n_frames"),
    [
        (STANDARD, 1000),
        (hj.Link.from_db(30, 3, antennas=2), 1000),
        (hj.Link.from_db(22, -5, correlation=0.9995, antennas=3, constellation=hj.QAM16), 100),
        (hj.Link.from_db(8, 14, correlation=0.999, antennas=2, constellation=hj.QAM16), 20),
    ],
    ids=["standard", "30 dB", "strong interferer", "low snr"],
)
def test_feedbacks_llrs_predict_its_errors(link, n_frames, iterations):
    frames = hj.simulate(link, n_frames, 200, rng=5)
    posterior = hj.LinearReceiver(iterations)(frames.received, link)
    counted = errors(posterior, frames)
    assert 0.5 < counted / predicted_errors(posterior) < 2
    assert counted < 1.05 * errors(hj.LinearReceiver()(frames.received, link), frames)
