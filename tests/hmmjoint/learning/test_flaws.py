"""Recordings with the usual flaws give the bits that the true link gives without them."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

import hmmjoint as hj
from tests.hmmjoint.support import STANDARD, errors

BP = hj.BeliefPropagation()
STILL = hj.Link.from_db(15, correlation=1)


def noise(shape, variance):
    return (
        np.random.default_rng(2).normal(0, np.sqrt(variance / 2), (*shape, 2)).view(complex)[..., 0]
    )


def assert_as_good(llr, frames, link):
    """Errors come in bursts, so a few more are chance."""
    count = np.count_nonzero((llr.reshape(frames.bits.shape) < 0) != frames.bits)
    assert count <= 1.3 * errors(BP(frames.received, link), frames) + 10


def detect_with_fitted(received, antennas=2):
    fit = hj.fit_link(received, replace(STANDARD, antennas=antennas))
    return fit.link, BP(received, fit.link).llr


@pytest.mark.parametrize("offset", [1, 0.1j, 30])
def test_a_dc_offset(offset):
    frames = hj.simulate(STANDARD, 50, 200, rng=1)
    link, llr = detect_with_fitted(frames.received + offset)
    np.testing.assert_allclose(link.dc_offset, offset, atol=0.02)
    assert_as_good(llr, frames, STANDARD)


def test_a_dc_offset_beside_a_steady_channel():
    frames = hj.simulate(hj.Link.from_db(20), 40, 200, rng=1)
    received = np.exp(0.7j) * frames.symbols[..., None] + 0.3 + noise((40, 200, 1), 0.01)
    _, llr = detect_with_fitted(received, antennas=1)
    np.testing.assert_array_equal(llr < 0, frames.bits)


def test_unequal_antennas():
    true, gains = hj.Link.from_db(15, 3, antennas=3), np.array([1, 0.3, 0.1])
    frames = hj.simulate(true, 50, 200, rng=1)
    link, llr = detect_with_fitted(frames.received * gains, antennas=3)
    np.testing.assert_allclose(
        np.divide(link.antenna_gains, link.antenna_gains[0]), gains, rtol=0.05
    )
    assert_as_good(llr, frames, true)


def test_a_stream_of_independent_frames():
    frames = hj.simulate(STANDARD, 100, 200, rng=1)
    link, llr = detect_with_fitted(frames.received.reshape(-1, 2))
    assert link.break_probability == pytest.approx(1 / 200, rel=0.4)
    assert_as_good(llr, frames, STANDARD)


def test_a_sound_recording_gets_none_of_these_terms():
    fit = hj.fit_link(hj.simulate(STANDARD, 50, 200, rng=1).received, STANDARD)
    assert not (fit.link.dc_offset or fit.link.antenna_gains or fit.link.break_probability)
    assert not fit.missing.any() and fit.confirmed


@pytest.mark.parametrize("n_idle", [5, 50, 400])
def test_frames_of_noise_alone(n_idle):
    true = hj.Link.from_db(25, antennas=2)
    frames = hj.simulate(true, 40, 200, rng=1)
    received = np.concatenate([frames.received, noise((n_idle, 200, 2), true.noise_variance)])
    found = hj.detect(received, STANDARD)
    assert found.fit.idle[40:].mean() > 0.999 and found.fit.idle[:40].mean() < 0.001
    assert not found.posterior.llr[~found.heard].any() and found.predicted_ber < 1e-3
    assert found.fit.link.desired.power == pytest.approx(1, rel=0.3)
    assert_as_good(found.posterior.llr[:40], frames, true)
    llr = BP(received, found.fit.link).llr
    assert_as_good(llr[:40], frames, true)
    assert np.mean(llr[40:] == 0) > 0.999


def test_a_drop_in_gain_is_not_idle():
    true = hj.Link.from_db(20, correlation=0.999, antennas=2)
    frames = hj.simulate(true, 50, 200, rng=1)
    found = hj.detect(frames.received * np.repeat([1, 0.03], [35, 15])[:, None, None], STANDARD)
    assert not found.fit.idle.any()
    assert_as_good(found.posterior.llr, frames, true)


def test_a_long_deep_fade_is_not_idle():
    true = hj.Link.from_db(8, correlation=0.9999, pilot_period=8)
    frames = hj.simulate(true, 1, 10_000, rng=1)
    gains = np.interp(np.arange(10_000), [4000, 4500, 5500, 6000], [1, 0.17, 0.17, 1])
    received = (gains * frames.symbols)[..., None] + noise((1, 10_000, 1), true.noise_variance)
    assert not hj.fit_link(received, true, fixed="interference").idle.any()


def test_a_tone_is_not_taken_for_the_desired_user():
    tone = 2 * np.exp(-0.04j * np.pi * np.arange(200))[:, None]
    received = hj.simulate(hj.Link.from_db(20, antennas=2), 20, 200, rng=1).received + tone
    with pytest.raises(ValueError, match="tone"):
        hj.fit_link(received, STANDARD, fixed="interference")


@pytest.mark.parametrize("interferer_stays", [False, True])
def test_bursts_in_a_stream(interferer_stays):
    frames = hj.simulate(STANDARD, 60, 200, rng=1)
    received, is_idle = frames.received.copy(), np.arange(60) % 3 == 1
    for user in frames.users[: 2 - interferer_stays]:
        received[is_idle] -= (user.channel * user.symbols[..., None])[is_idle]
    found = hj.detect(received.reshape(-1, 2), STANDARD)
    marked = found.fit.idle.reshape(60, 200)
    assert marked[is_idle].mean() > 0.95 and not marked[~is_idle].any()
    for posterior in (found.posterior, BP(received.reshape(-1, 2), found.fit.link)):
        llr = posterior.llr.reshape(60, -1)
        assert_as_good(llr[~is_idle], frames.only(~is_idle), STANDARD)
        assert np.mean(llr[is_idle] == 0) > 0.95


@pytest.mark.parametrize("shape", [(0, 200), (1, 1), (3, 5), (20, 200)])
def test_an_intermittent_link_changes_nothing_while_the_user_sends(shape, tmp_path):
    replace(STANDARD, intermittent=True).write(tmp_path / "link.toml")
    link, received = hj.Link.read(tmp_path / "link.toml"), hj.simulate(STANDARD, *shape, 1).received
    assert link.intermittent
    np.testing.assert_array_equal(BP(received, link).llr, BP(received, STANDARD).llr)


def test_a_still_channel_is_not_carried_across_a_gap():
    frames = hj.simulate(STILL, 40, 200, rng=1)
    gains = np.repeat([1, 0, -1, 0, 1j], 8)[:, None, None]
    received = gains * frames.symbols[..., None] + noise((40, 200, 1), 0.03)
    link = hj.fit_link(received.reshape(-1, 1), STILL).link
    llr, is_sent = BP(received.reshape(-1, 1), link).llr.reshape(40, -1), gains.ravel() != 0
    np.testing.assert_array_equal(llr[is_sent] < 0, frames.bits[is_sent])
    assert np.mean(llr[~is_sent] == 0) > 0.99


def test_a_dc_offset_that_the_mean_cannot_show():
    true = hj.Link.from_db(30, 3, correlation=0.9999, antennas=2)
    link, _ = detect_with_fitted(hj.simulate(true, 50, 200, rng=1).received + 0.03)
    np.testing.assert_allclose(link.dc_offset, 0.03, atol=0.003)
    assert link.noise_variance == pytest.approx(1e-3, rel=0.1)


def test_an_echo_is_not_taken_for_dropped_samples():
    true = hj.Link.from_db(20, 6, correlation=0.9995)
    frames = hj.simulate(true, 50, 200, rng=1)
    echo = np.roll(frames.symbols, 1, axis=1) - frames.interferer_symbols
    received = frames.received + frames.interferer_channel * echo[..., None]
    assert_as_good(hj.detect(received, true).posterior.llr, frames, true)


@pytest.mark.parametrize("step", [0.4, 0.8])
def test_the_noise_is_no_less_than_a_coarse_quantiser_adds(step):
    true = hj.Link.from_db(25, doppler=0.002)
    received = step * np.round(hj.simulate(true, 50, 200, rng=1).received / step)
    link = hj.fit_link(received, true, fixed="interference").link
    assert link.noise_variance == pytest.approx(true.noise_variance + step**2 / 6, rel=0.2)


def test_llrs_allow_for_heavy_tails():
    frames = hj.simulate(STILL, 100, 200, rng=1)
    scales = np.sqrt(4 / np.random.default_rng(3).chisquare(4, (100, 200, 1)))
    received = frames.symbols[..., None] + scales * noise((100, 200, 1), 0.05)
    found = hj.detect(received, STILL, fixed="interference")
    count = errors(found.posterior, frames)
    assert count > 3 * expit(-abs(BP(received, found.fit.link).llr)).sum()
    assert found.predicted_ber * found.heard.sum() == pytest.approx(count, rel=0.5)


def test_llrs_are_no_surer_than_held_out_pilots_allow():
    """A sample of the wrong sign lies on a point, so no residual shows it."""
    frames = hj.simulate(STILL, 50, 200, rng=1)
    signs = np.random.default_rng(0).choice([1, -1], (50, 200), p=[0.99, 0.01])
    received = (signs * frames.symbols)[..., None] + noise((50, 200, 1), 0.1)
    found = hj.detect(received, STILL, fixed=["interference", "break_probability"])
    count = errors(found.posterior, frames)
    assert found.predicted_ber * found.heard.sum() == pytest.approx(count, rel=0.5)
