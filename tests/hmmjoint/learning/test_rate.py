from dataclasses import replace

import numpy as np
import pytest

import hmmjoint as hj
from tests.hmmjoint import oracle


@pytest.mark.parametrize(("constellation", "n"), [(hj.BPSK, 5), (hj.QPSK, 3)])
def test_information_density_matches_enumeration(constellation, n):
    link = hj.Link.from_db(5, 3, correlation=0.95, antennas=2, constellation=constellation)
    frames = hj.simulate(link, 4, n, rng=1)
    expected = []
    for y, x in zip(frames.received, frames.symbols, strict=True):
        told = replace(link, desired=replace(link.desired, preamble=x))
        given_x, alone = (oracle.posterior(y, k).log_likelihood for k in (told, link))
        expected.append((given_x - alone) / np.log(2))
    np.testing.assert_allclose(
        hj.information_density(frames, link, components=1024), expected, atol=1e-4
    )
    np.testing.assert_allclose(hj.information_density(frames, link), expected, atol=0.05)


@pytest.mark.parametrize(
    ("antennas", "snr_db", "expected"),
    [(1, -5, 0.226), (1, 10, 0.832), (2, 0, 0.715), (2, 5, 0.916)],
)
def test_rates_agree_with_an_independent_implementation(antennas, snr_db, expected):
    rate = hj.information_rate(hj.Link.from_db(snr_db, 3, antennas=antennas), 200, 20_000, rng=2)
    assert abs(rate.value - expected) < 3 * np.hypot(rate.standard_error, 0.003)
    assert rate.standard_error < 0.005
    assert rate.per_channel_use == pytest.approx(0.75 * rate.value)


def test_memoryless_fading_carries_nothing():
    rate = hj.information_rate(hj.Link.from_db(20, 3, correlation=0), n_frames=32, rng=3)
    assert abs(rate.value) < 1e-5


def test_symbols_of_another_constellation_are_refused():
    link = hj.Link.from_db(5, 3, correlation=0.95, antennas=2, constellation=hj.QPSK)
    turned = replace(link.desired, constellation=hj.Constellation([1, 1j, -1j, -1]))
    with pytest.raises(ValueError, match="not in the link's constellation"):
        hj.information_density(hj.simulate(link, 2, 20, rng=1), replace(link, desired=turned))
