import itertools
from dataclasses import replace

import numpy as np
import pytest

import hmmjoint as hj
from tests.hmmjoint import oracle
from tests.hmmjoint.support import GENERAL, STANDARD, errors, log_loss

GAUSSIAN = hj.User(power=0.5, constellation=hj.GAUSSIAN, pilots=(0, 0, 0, 1))
LINKS = {
    "bpsk": STANDARD,
    "16-qam": hj.Link.from_db(15, 12, antennas=2, pilot_period=3, constellation=hj.QAM16),
    "jakes": hj.Link.from_db(40, 3, doppler=0.05, antennas=2, constellation=hj.QPSK),
    "general": GENERAL,
    "two gaussian users": replace(STANDARD, users=[*STANDARD.users, GAUSSIAN, GENERAL.users[2]]),
}


def log_density(y, mean, covariance):
    misfit = np.vdot(y - mean, np.linalg.solve(covariance, y - mean)).real
    return -misfit - np.linalg.slogdet(covariance)[1]


@pytest.mark.parametrize("link", LINKS.values(), ids=LINKS)
def test_genies_match_enumeration_over_one_symbol_time(link):
    n, constellation = 8, link.desired.constellation
    frames = hj.simulate(link, 1, n, rng=4)
    frames.received[0, 6] = 0
    n_discrete = sum(user.constellation is not hj.GAUSSIAN for user in link.users)
    discrete = replace(link, users=link.users[:n_discrete])
    h = np.array([user.channel[0] for user in frames.users])
    x = np.array([user.symbols[0] for user in frames.users])
    y = frames.received[0] - np.sum((h * x[..., None])[n_discrete:], axis=0)
    told_symbols, told_channel = [], []
    for t in np.flatnonzero(link.desired.data_mask(n)):
        hidden = [k for k in range(n_discrete, len(h)) if link.users[k].data_mask(n)[t]]
        sample = y[t] + x[hidden, t] @ h[hidden, t]
        noise = link.noise_variance * np.eye(2) + h[hidden, t].T @ h[hidden, t].conj()
        choices = [
            user.constellation.points if user.data_mask(n)[t] else [x[k, t]]
            for k, user in enumerate(discrete.users)
        ]
        sent, scores = x[:n_discrete].copy(), []
        for sent[:, t] in itertools.product(*choices):
            fading = [oracle.fading_covariance(user, n) for user in discrete.users]
            signal = sum(r * np.outer(s, s.conj()) for r, s in zip(fading, sent, strict=True))
            rest = ~np.isin(np.arange(n), [t, 6])
            seen = signal[rest][:, rest] + link.noise_variance * np.eye(rest.sum())
            weights = np.linalg.solve(seen.T, signal[t, rest])
            spread = (signal[t, t] - weights @ signal[rest, t]).real * np.eye(2)
            scores.append(
                (
                    log_density(sample, weights @ y[rest], noise + spread),
                    log_density(sample, sent[:, t] @ h[:n_discrete, t], noise),
                )
            )
        bits = np.repeat(constellation.labels, len(scores) // len(choices[0]), axis=0)
        for found, column in zip((told_symbols, told_channel), np.transpose(scores), strict=True):
            found.extend(oracle.llrs(column, bits) * (t != 6))
    got = hj.bounds.known_symbols(frames, link)
    np.testing.assert_allclose(got.llr[0], told_symbols, rtol=1e-5, atol=1e-5)
    _, channels, variance = oracle.given_symbols(y, discrete, x[:n_discrete], ~got.missing[0])
    np.testing.assert_allclose(got.channel[0], channels[0], atol=1e-7)
    np.testing.assert_allclose(got.channel_variance[0], variance, rtol=1e-5)
    got = hj.bounds.known_channel(frames, link)
    np.testing.assert_allclose(got.llr[0], told_channel, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("fading", [hj.Jakes(0.03), hj.Rician(3, hj.Jakes(0.03))], ids=repr)
@pytest.mark.parametrize("shape", [(500, 200), (20, 3000)])
def test_known_symbols_lies_between_the_other_genie_and_the_wiener_filter(fading, shape):
    link = hj.Link.from_db(30, fading=fading, constellation=hj.QAM16)
    frames = hj.simulate(link, *shape, rng=1)
    genies = [genie(frames, link) for genie in (hj.bounds.known_channel, hj.bounds.known_symbols)]
    losses = [log_loss(p, frames) for p in (*genies, hj.LinearReceiver()(frames.received, link))]
    assert losses == sorted(losses)


def test_a_genie_is_told_the_weakest_user_when_the_combinations_are_too_many():
    users = [hj.User(power=p, constellation=hj.QAM64) for p in (1, 0.1, 0.5)]
    link = hj.Link(users=users, noise_variance=0.01, antennas=2)
    frames = hj.simulate(link, 2, 5, rng=2)
    weakest = frames.users[1].channel * frames.users[1].symbols[..., None]
    fewer = hj.Frames(frames.received - weakest, users=frames.users[::2])
    expected = hj.bounds.known_channel(fewer, replace(link, users=users[::2]))
    np.testing.assert_allclose(hj.bounds.known_channel(frames, link).llr, expected.llr)


def test_references_that_cannot_follow_breaks_say_so():
    link = replace(STANDARD, break_probability=0.01)
    frames = hj.simulate(link, 1, 6, rng=3)
    with pytest.raises(ValueError, match="break_probability"):
        hj.bounds.known_symbols(frames, link)
    with pytest.raises(ValueError, match="break_probability"):
        hj.ExactReceiver()(frames.received, link)


@pytest.mark.parametrize("antennas", [1, 2])
def test_known_channel_ber_is_the_rayleigh_formula(antennas):
    link = hj.Link.from_db(snr_db=5, correlation=0, antennas=antennas)
    frames = hj.simulate(link, 2000, 200, rng=5)
    p = (1 - np.sqrt(1 / (1 + link.noise_variance))) / 2
    expected = frames.bits.size * (p if antennas == 1 else p**2 * (3 - 2 * p))
    assert abs(errors(hj.bounds.known_channel(frames, link), frames) - expected) < 4 * expected**0.5
