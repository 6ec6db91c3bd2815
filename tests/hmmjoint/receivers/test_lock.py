"""Slow fading and large constellations, where a filter can settle on the wrong channels."""

import numpy as np
import pytest
from scipy.special import expit

import hmmjoint as hj
from tests.hmmjoint.support import errors

BP = hj.BeliefPropagation()


def slow(constellation, snr_db, correlation=1, **changes):
    settings = {"sir_db": 3, "antennas": 2} | changes
    return hj.Link.from_db(snr_db, correlation=correlation, constellation=constellation, **settings)


def detect(link, n_frames):
    frames = hj.simulate(link, n_frames, 200, rng=1)
    return BP(frames.received, link), frames


@pytest.mark.parametrize("snr_db", [30, 50])
def test_qpsk_on_a_static_channel_makes_next_to_no_errors(snr_db):
    assert errors(*detect(slow(hj.QPSK, snr_db), 1024)) <= 5


@pytest.mark.parametrize(("correlation", "n_frames", "ber"), [(1, 48, 3e-4), (0.9999, 64, 4e-4)])
def test_16_qam_on_slow_fading(correlation, n_frames, ber):
    posterior, frames = detect(slow(hj.QAM16, 30, correlation), n_frames)
    assert errors(posterior, frames) < ber * frames.bits.size
    assert (abs(posterior.llr[posterior.bits != frames.bits]) < 12).all()


def test_a_filter_that_starts_far_from_a_pilot_is_not_believed_over_a_settled_one():
    link = slow(hj.QAM16, 45, 0.999, sir_db=0, antennas=4, pilot_period=25)
    frames = hj.simulate(link, 32, 200, rng=1)
    posterior = hj.BeliefPropagation(precision="double")(frames.received, link)
    assert errors(posterior, frames) < 1e-3 * frames.bits.size


@pytest.mark.parametrize("constellation", [hj.QPSK, hj.QAM16])
def test_errors_do_not_grow_with_the_snr(constellation):
    counts = [errors(*detect(slow(constellation, snr), 48)) for snr in (15, 25, 35, 50)]
    assert counts[0] > 20
    assert (np.diff(counts) <= 3).all(), counts


def test_both_filters_recover_from_channels_that_jump():
    link = slow(hj.QPSK, 30)
    first, second = (hj.simulate(link, 64, 100, rng) for rng in (1, 2))
    posterior = BP(np.hstack([first.received, second.received]), link)
    wrong = posterior.bits != np.hstack([first.bits, second.bits])
    assert wrong.mean() < 2e-3
    assert wrong.sum() < 2 * expit(-abs(posterior.llr)).sum() + 10


@pytest.mark.parametrize("slip", ["phase", "user"])
def test_a_pilot_undoes_a_slip_that_no_single_sample_shows(slip):
    link = slow(hj.QPSK, 3, sir_db=0, antennas=8, pilot_period=8)
    frames = hj.simulate(link, 32, 200, rng=1)
    own, other = frames.users
    after = (1j * own.channel, other.channel) if slip == "phase" else (other.channel, own.channel)
    y = frames.received.copy()
    for user, channel in zip(frames.users, after, strict=True):
        y[:, 100:] += ((channel - user.channel) * user.symbols[..., None])[:, 100:]
    wrong = BP(y, link).bits != frames.bits
    far = abs(np.flatnonzero(link.desired.data_mask(200)).repeat(2) - 100) > 40
    assert wrong[:, far].mean() < 2e-3


@pytest.mark.parametrize("correlation", [0.9999, 1])
def test_the_information_rate_stays_under_its_ceiling(correlation):
    link = slow(hj.QAM16, 30, correlation)
    assert (hj.information_density(hj.simulate(link, 32, 200, rng=1), link) <= 600).all()
    assert 3.95 < hj.information_rate(link, n_frames=32, rng=1).value <= 4
