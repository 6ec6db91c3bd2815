from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats

import hmmjoint as hj
from tests.hmmjoint.support import GENERAL, STANDARD


def test_frames_obey_the_model():
    frames = hj.simulate(STANDARD, 500, 100, rng=1, carrier_offset=0.01)
    is_data = STANDARD.desired.data_mask(100)
    assert np.array_equal(frames.symbols[:, is_data], 1 - 2 * frames.bits)
    assert (frames.symbols[:, ~is_data] == 1).all()
    noise = frames.received - frames.channel * frames.symbols[..., None]
    noise -= frames.interferer_channel * frames.interferer_symbols[..., None]
    for part in (noise.real, noise.imag):
        assert stats.kstest(part.ravel() / 0.005**0.5, "norm").pvalue > 1e-3
    assert abs(np.mean(noise**2)) < 2e-4  # circular
    assert abs(np.mean(noise[..., 0] * noise[..., 1].conj())) < 2e-4


@pytest.mark.parametrize(
    ("settings", "autocorrelation"),
    [
        ({}, lambda lag: 0.99**lag),
        ({"fading": hj.Jakes(0.02)}, lambda lag: special.j0(2 * np.pi * 0.02 * lag)),
        ({"fading": hj.Jakes(0.5)}, lambda lag: special.j0(np.pi * lag)),
        ({"carrier_offset": 0.03}, lambda lag: (0.99 * np.exp(0.06j * np.pi)) ** lag),
    ],
)
def test_fading_is_stationary_with_its_autocorrelation(settings, autocorrelation):
    frames = hj.simulate(STANDARD, 8000, 80, rng=2, **settings)
    tolerance = 4 / 16_000**0.5
    for h in (frames.channel, frames.interferer_channel / STANDARD.interferer.power**0.5):
        measured = np.mean(h * h[:, :1].conj(), axis=(0, 2))
        np.testing.assert_allclose(measured, autocorrelation(np.arange(80)), atol=tolerance)
        np.testing.assert_allclose(np.mean(abs(h) ** 2, axis=(0, 2)), 1, atol=tolerance)
    assert abs(np.mean(frames.channel * frames.interferer_channel.conj())) < tolerance


def test_a_seed_repeats_and_given_bits_are_sent():
    bits = np.random.default_rng(3).integers(2, size=(4, 30))
    first, second = (hj.simulate(STANDARD, bits=bits, rng=r) for r in (5, np.random.default_rng(5)))
    assert np.array_equal(first.received, second.received)
    assert np.array_equal(first.bits, bits)
    assert first.received.shape == (4, 40, 2)
    with pytest.raises(ValueError, match="bits must have shape"):
        hj.simulate(STANDARD, 4, 44, bits=bits)
    with pytest.raises(ValueError, match="only 0 and 1"):
        hj.simulate(STANDARD, bits=2 * bits - 1)


def test_a_general_links_frames_are_the_sum_over_its_users():
    bits = np.ones((400, 50), int)
    frames = hj.simulate(GENERAL, 400, 100, rng=4, user_bits=[None, bits, None])
    noise = frames.received - sum(u.channel * u.symbols[..., None] for u in frames.users)
    assert np.mean(abs(noise) ** 2) == pytest.approx(0.05, rel=0.02)
    assert (frames.users[1].symbols == np.tile([0, 1j, -1, -1], 25)).all()
    assert frames.users[2].bits is None
    assert stats.kstest(abs(frames.users[2].symbols.ravel()) ** 2, "expon").pvalue > 1e-3


def test_a_line_of_sight_has_a_fixed_magnitude_and_a_random_phase():
    h = hj.simulate(STANDARD, 2000, 5, rng=5, fading=hj.Rician(np.inf)).channel
    np.testing.assert_allclose(h * h[:, :1].conj(), 1)
    assert stats.kstest(np.angle(h[:, 0]).ravel(), "uniform", (-np.pi, 2 * np.pi)).pvalue > 1e-3
    assert abs(np.mean(h[..., 0] * h[..., 1].conj())) < 0.07


def test_frames_can_be_replaced_by_either_kind_of_name():
    frames = hj.simulate(GENERAL, 3, 8, rng=6)
    h = np.zeros_like(frames.channel)
    changed = replace(frames, interferer_channel=h)
    assert [u.channel is h for u in changed.users] == [False, True, False]
    changed = replace(frames, users=[replace(u, channel=h) for u in frames.users])
    assert changed.channel is changed.interferer_channel is changed.users[2].channel is h
    assert hj.Frames(frames.received, users=frames.users[:1]).interferer_channel is None
    assert replace(frames, users=frames.users[:1]).interferer_symbols is None
    assert np.array_equal(frames.only([2]).users[2].symbols, frames.users[2].symbols[2:])


def test_a_posterior_keeps_a_place_for_a_user_of_unknown_sign():
    posterior = hj.ExactReceiver()(hj.simulate(STANDARD, 2, 4, rng=7).received, STANDARD)
    flipped = replace(posterior, llr=-posterior.llr)
    first, second = flipped.users
    assert np.array_equal(first.bits, 1 - posterior.bits)
    assert second.llr is second.bits is second.channel is second.extrinsic_llr is None
    assert len(hj.Posterior(posterior.llr).users) == 1
