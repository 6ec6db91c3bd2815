from dataclasses import replace

import numpy as np
import pytest

import hmmjoint as hj
from tests.hmmjoint import oracle
from tests.hmmjoint.support import STANDARD, errors

QAM = hj.Link.from_db(15, 12, correlation=0.98, antennas=2, pilot_period=3, constellation=hj.QAM16)
LATE = replace(STANDARD, interferer=replace(STANDARD.interferer, preamble=(0,) * 9))


@pytest.mark.parametrize("link", [STANDARD, QAM, LATE], ids=["bpsk", "16-qam", "late interferer"])
def test_linear_receiver_is_the_dense_pilot_lmmse(link):
    n, points = 40, np.array(link.desired.constellation.points)
    y = hj.simulate(link, 1, n, rng=1).received[0]
    is_data, alone = link.desired.data_mask(n), replace(link, interferer=None)
    interference = link.interferer.power * link.interferer.data_mask(n)
    pilots = link.desired.known_symbols(n)
    _, [h], variance = oracle.given_symbols(y, alone, [pilots], ~is_data, interference)
    expected = []
    for t in np.flatnonzero(is_data):
        s = abs(points) ** 2 * variance[t] + interference[t] + link.noise_variance
        scores = -(abs(y[t] - np.outer(points, h[t])) ** 2).sum(axis=1) / s - 2 * np.log(s)
        expected.extend(oracle.llrs(scores, link.desired.constellation.labels))
    got = hj.LinearReceiver()(y, link)
    np.testing.assert_allclose(got.channel, h, atol=1e-5)
    np.testing.assert_allclose(got.channel_variance, variance, rtol=1e-4)
    np.testing.assert_allclose(got.llr, expected, rtol=1e-4, atol=1e-4)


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


@pytest.mark.parametrize("link", [STANDARD, QAM], ids=["bpsk", "16-qam"])
def test_genies_match_enumeration_over_one_symbol_time(link):
    n, constellation = 6, link.desired.constellation
    frames = hj.simulate(link, 1, n, rng=4)
    y, h, g = frames.received[0], frames.channel[0], frames.interferer_channel[0]
    bits = np.repeat(constellation.labels, len(constellation.points), axis=0)
    told_symbols, told_channel = [], []
    for t in np.flatnonzero(link.desired.data_mask(n)):
        x, z, scores = frames.symbols[0].copy(), frames.interferer_symbols[0].copy(), []
        for x[t] in constellation.points:
            for z[t] in constellation.points:
                miss = np.sum(abs(y[t] - h[t] * x[t] - g[t] * z[t]) ** 2)
                scores.append(
                    (oracle.given_symbols(y, link, [x, z])[0], -miss / link.noise_variance)
                )
        for found, column in zip((told_symbols, told_channel), np.transpose(scores), strict=True):
            found.extend(oracle.llrs(column, bits))
    got = hj.bounds.known_symbols(frames, link).llr[0]
    np.testing.assert_allclose(got, told_symbols, rtol=1e-4, atol=1e-3)
    np.testing.assert_allclose(
        hj.bounds.known_channel(frames, link).llr[0], told_channel, atol=1e-9
    )


@pytest.mark.parametrize("antennas", [1, 2])
def test_known_channel_ber_is_the_rayleigh_formula(antennas):
    link = hj.Link.from_db(snr_db=5, correlation=0, antennas=antennas)
    frames = hj.simulate(link, 2000, 200, rng=5)
    p = (1 - np.sqrt(1 / (1 + link.noise_variance))) / 2
    expected = frames.bits.size * (p if antennas == 1 else p**2 * (3 - 2 * p))
    assert abs(errors(hj.bounds.known_channel(frames, link), frames) - expected) < 4 * expected**0.5
