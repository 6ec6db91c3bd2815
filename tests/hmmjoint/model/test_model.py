import itertools
import pickle

import numpy as np
import pytest
from scipy import special, stats

import hmmjoint as hj
from tests.hmmjoint.support import STANDARD


def test_from_db_is_the_link_spelled_out():
    spelled = hj.Link(
        desired=hj.User(power=1.0, correlation=0.99, constellation=hj.BPSK, pilots=(1, 0, 0, 0)),
        interferer=hj.User(power=10**-0.3, correlation=0.99),
        noise_variance=0.01,
        antennas=2,
    )
    assert STANDARD == spelled == pickle.loads(pickle.dumps(spelled))
    assert (spelled.snr_db, spelled.sir_db) == pytest.approx((20, 3))
    assert hj.Link.from_db(20, np.inf).interferer is hj.Link.from_db(20, None).interferer is None


def test_a_table_sets_each_user_apart():
    own = {"constellation": "16-QAM", "pilot_period": 2, "preamble": ["1 + 1j", 0]}
    link = hj.Link.from_dict({"snr_db": 10, "sir_db": 0, "correlation": 0.9, "interferer": own})
    assert link.desired == hj.User(correlation=0.9, pilots=(1, 0, 0, 0))
    assert link.interferer == hj.User(
        correlation=0.9,
        constellation=hj.QAM16,
        pilots=(hj.QAM16.points[0], 0),
        preamble=(1 + 1j, 0),
    )


def test_labels_are_3gpps():
    for label, (a, b, c, d) in enumerate(itertools.product((1, -1), repeat=4)):
        assert hj.QAM16.points[label] == pytest.approx((a * (2 - c) + 1j * b * (2 - d)) / 10**0.5)
        assert hj.QPSK.points[label // 4] == pytest.approx((a + 1j * b) / 2**0.5)
    around = np.argsort(np.angle(hj.PSK8.points))
    assert all((a ^ b).bit_count() == 1 for a, b in zip(around, np.roll(around, 1), strict=True))
    assert [c.rotations for c in (hj.BPSK, hj.QPSK, hj.PSK8, hj.Constellation([0, 1]))] == [
        2,
        4,
        8,
        1,
    ]


@pytest.mark.parametrize("pilots", [(), (1, 0, 0, 0), (0, 0, 1, 0, 1)])
def test_counts_agree_with_the_mask(pilots):
    user = hj.User(constellation=hj.QPSK, pilots=pilots, preamble=(1, 0))
    carried = [2 * user.data_mask(n).sum() for n in range(40)]
    assert [user.bits_in(n) for n in range(40)] == carried
    assert [user.symbols_for(b) for b in range(30)] == np.searchsorted(carried, range(30)).tolist()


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
