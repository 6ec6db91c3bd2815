from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import block_diag

import hmmjoint as hj
from tests.hmmjoint import oracle
from tests.hmmjoint.support import arrays, errors, predicted_errors

IRC = hj.IRCReceiver()


def with_gaussian_interferers(snr_db, sirs_db, **settings):
    link = hj.Link.from_db(snr_db, **{"constellation": hj.QPSK} | settings)
    interferer = replace(link.desired, constellation=hj.GAUSSIAN, pilots=())
    others = [replace(interferer, power=10 ** (-sir / 10)) for sir in sirs_db]
    return replace(link, users=[link.desired, *others])


def test_the_first_round_is_the_dense_estimate_under_the_pilots_local_covariance():
    user = hj.User(
        fading=hj.Autoregressive([1.7, -0.75]), frequency_offset=0.02, pilots=(1j, 0, -2, 0)
    )
    link = hj.Link(users=[user], noise_variance=0.1, antennas=3)
    n = 24
    y = np.ma.array(hj.simulate(replace(link, interferer=hj.User()), 1, n, rng=1).received[0])
    y[4] = np.ma.masked
    x = user.known_symbols(n) * ~y.mask[:, 0]
    residuals = y.data - hj.LinearReceiver()(y, link).channel * x[:, None]
    precisions = []
    for t in range(n):
        weights = (1 - abs(np.arange(n) - t) / 44) * (x != 0) * (np.arange(n) != t)
        total = (residuals.T * weights) @ residuals.conj()
        count = weights.sum() + 0.003
        loading = (
            0.003 * (link.noise_variance + total.trace() / count) / count
            + 0.7 * link.noise_variance
        )
        precisions.append(np.linalg.inv(total / count + loading * np.eye(3)))
    prior, sent = np.kron(oracle.fading_covariance(user, n), np.eye(3)), np.repeat(x, 3)
    weighted = prior * sent.conj() @ block_diag(*precisions)
    expected = np.linalg.solve(np.eye(3 * n) + weighted * sent, weighted @ y.data.ravel())
    got = hj.IRCReceiver(iterations=1, outliers="keep")(y, link)
    np.testing.assert_allclose(got.channel.ravel(), expected, atol=1e-6)


@pytest.mark.parametrize(
    "link",
    [
        with_gaussian_interferers(20, [3], doppler=0.005, antennas=2),
        with_gaussian_interferers(12, [0], doppler=0.02, antennas=4),
        with_gaussian_interferers(15, [0, 3], doppler=0.005, antennas=4, constellation=hj.QAM16),
    ],
    ids=["slow", "fast", "two interferers"],
)
def test_it_rejects_interference_and_its_llrs_predict_its_errors(link):
    frames = hj.simulate(link, 1000, 200, rng=2)
    posterior = IRC(frames.received, link)
    counted = errors(posterior, frames)
    assert errors(hj.bounds.known_channel(frames, link), frames) < counted
    assert counted < errors(hj.LinearReceiver()(frames.received, link), frames) / 5
    assert 0.5 < counted / predicted_errors(posterior) < 2


def test_a_long_frame_is_as_good_as_a_stretch_of_it_alone_and_takes_priors():
    link = with_gaussian_interferers(20, [3], doppler=0.01, antennas=2, pilot_period=5)
    frames = hj.simulate(link, 1, 12_000, rng=3)
    prior = np.random.default_rng(3).normal(2, 2, frames.bits.shape) * (1 - 2 * frames.bits)
    whole = IRC(frames.received, link, prior)
    bits = slice(*map(link.desired.bits_in, (3000, 5000)))
    alone = IRC(frames.received[:, 3000:5000], link, prior[:, bits])
    assert np.corrcoef(whole.extrinsic_llr[0, bits], alone.extrinsic_llr[0])[0, 1] > 0.99
    assert np.mean(abs(whole.channel[0, 3100:4900] - alone.channel[0, 100:-100]) ** 2) < 1e-4
    unaided = np.count_nonzero((whole.extrinsic_llr < 0) != frames.bits)
    assert unaided < errors(IRC(frames.received, link), frames)


@pytest.mark.parametrize("snr_db", [-20, 28, 80])
@pytest.mark.parametrize("fading", [hj.Jakes(1e-4), hj.Jakes(0.5), hj.Jakes(0.01)], ids=repr)
def test_it_is_sound_at_any_snr_and_with_kept_impulses(snr_db, fading):
    link = with_gaussian_interferers(snr_db, [3], fading=fading, antennas=3)
    y = hj.simulate(link, 16, 200, rng=4).received
    y[0, 50:150], y[1] = 0, 0
    struck = y.copy()
    struck[np.arange(16), np.arange(16)] *= 1e10
    for posterior in (IRC(y, link), replace(IRC, outliers="keep")(struck, link)):
        assert all(np.isfinite(array).all() for array in arrays(posterior).values())
