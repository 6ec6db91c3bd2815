"""What a link says of a real receiver, and the link as a file."""

from dataclasses import replace

import numpy as np
import pytest

import hmmjoint as hj
from tests.hmmjoint.support import GENERAL, STANDARD

GAINS, OFFSET = (2, 0.1), (3, -1j)
FRONT_END = replace(STANDARD, antenna_gains=GAINS, dc_offset=OFFSET)


def test_receivers_undo_the_front_end_that_the_simulator_applies():
    plain, shifted = (hj.simulate(link, 3, 6, rng=0).received for link in (STANDARD, FRONT_END))
    np.testing.assert_allclose(shifted, plain * GAINS + OFFSET)
    expected = hj.ExactReceiver()(plain, STANDARD)
    found = hj.ExactReceiver()(shifted, FRONT_END)
    np.testing.assert_allclose(found.llr, expected.llr, rtol=1e-9)
    jacobian = 6 * np.log(np.prod(np.square(GAINS)))
    np.testing.assert_allclose(found.log_likelihood, expected.log_likelihood - jacobian)


def test_lost_samples_are_not_taken_for_minus_the_offset():
    received = hj.simulate(FRONT_END, 1, 200, rng=0).received
    received[0, 50:90] = 0
    assert hj.LinearReceiver()(received, FRONT_END).missing.sum() == 40


def test_breaks_shorten_the_channels_memory():
    link = replace(hj.Link.from_db(20, doppler=0.01), break_probability=0.05)
    h = hj.simulate(link, 4000, 30, rng=0).channel
    for lag in (0, 1, 10, 20):
        expected = 0.95**lag * hj.Jakes(0.01).autocorrelation(lag)
        assert np.mean(h[:, lag:] * h[:, : 30 - lag].conj()) == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize(
    "fields",
    [
        {"antenna_gains": (1,)},
        {"antenna_gains": (1, 0)},
        {"dc_offset": 1},
        {"break_probability": 1},
    ],
)
def test_bad_fields_are_named(fields):
    with pytest.raises((ValueError, TypeError), match=next(iter(fields))):
        replace(STANDARD, **fields)


@pytest.mark.parametrize(
    "link",
    [
        GENERAL,
        replace(FRONT_END, break_probability=1e-5),
        hj.Link.from_db(7, fading=hj.Rician(np.inf), constellation=hj.Constellation((1, 2j))),
    ],
)
def test_a_written_link_is_read_back_exactly(tmp_path, link):
    link.write(tmp_path / "link.toml")
    assert hj.Link.read(str(tmp_path / "link.toml")) == link


def test_a_faulty_file_is_named(tmp_path):
    (tmp_path / "link.toml").write_text("[link]\nsnr = 3")
    with pytest.raises(ValueError, match=r"link.toml: .*did you mean 'snr_db'"):
        hj.Link.read(tmp_path / "link.toml")
