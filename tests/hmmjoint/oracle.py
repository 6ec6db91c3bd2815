"""The posterior by brute force: a dense Gaussian per symbol sequence."""

import itertools
from types import SimpleNamespace

import numpy as np
from scipy import signal, special
from scipy.linalg import toeplitz
from scipy.special import log_expit, logsumexp

import hmmjoint as hj


def sequences(user, n, prior=None):
    """Every (symbols, bits, log-probability) that a user might send."""
    cycle = [0 if pilot is hj.SILENT else pilot or None for pilot in user.pilots or (0,)]
    slots = list(itertools.islice(itertools.chain(user.preamble, itertools.cycle(cycle)), n))
    points = user.constellation.points
    width = round(np.log2(len(points)))
    found = []
    for bits in itertools.product((0, 1), repeat=width * slots.count(None)):
        labels = (
            int("".join(map(str, bits[i : i + width])), 2) for i in range(0, len(bits), width)
        )
        symbols = [points[next(labels)] if slot is None else slot for slot in slots]
        llr = np.zeros(len(bits)) if prior is None else prior
        found.append((np.array(symbols), bits, log_expit(llr * (1 - 2 * np.array(bits))).sum()))
    return found


def autocorrelation(law, n):
    """At lags 0 to n - 1, from the law's parameters alone."""
    lags = np.arange(n)
    match law:
        case hj.GaussMarkov(a):
            return a**lags
        case hj.Jakes(doppler):
            return special.j0(2 * np.pi * doppler * lags)
        case hj.Rician(k_db, scatter):
            return 1 + (autocorrelation(scatter, n) - 1) / (1 + 10 ** (k_db / 10))
    denominator = np.r_[1, -np.array(law.coefficients)]
    length = n + 100 + int(20 / (1 - abs(np.roots(denominator)).max()))
    response = signal.lfilter([1], denominator, signal.unit_impulse(length))
    r = signal.correlate(response, response)[length - 1 :][:n]
    return r / r[0].real


def fading_covariance(user, n):
    """E[h[t] h[s]*]."""
    turn = np.exp(2j * np.pi * user.frequency_offset * np.arange(n))
    return user.power * toeplitz(autocorrelation(user.fading, n) * turn)


def given_symbols(y, link, symbols, present=None, extra_noise=0.0, covariances=None):
    """log p(y), each user's E h, and user 0's var h, given y[symbol, antenna] and all `symbols`."""
    n = len(y)
    present = np.ones(n, bool) if present is None else present
    priors = covariances or [fading_covariance(user, n) for user in link.users]
    sent = [np.diag(x)[present] for x in symbols]
    crosses = [prior @ x.conj().T for prior, x in zip(priors, sent, strict=True)]
    noise = np.diag((link.noise_variance + extra_noise + np.zeros(n))[present])
    covariance = noise + sum(x @ cross for x, cross in zip(sent, crosses, strict=True))
    solved = np.linalg.solve(covariance, y[present])
    log_density = -np.vdot(y[present], solved).real
    log_density -= y.shape[1] * np.linalg.slogdet(np.pi * covariance)[1]
    explained = crosses[0] @ np.linalg.solve(covariance, crosses[0].conj().T)
    return log_density, np.array(crosses) @ solved, np.diag(priors[0] - explained).real


def llrs(log_weights, bits):
    columns = np.array(bits).reshape(len(log_weights), -1).T
    return np.array(
        [logsumexp(log_weights[b == 0]) - logsumexp(log_weights[b == 1]) for b in columns]
    )


def posterior(y, link, prior=None, interferer_prior=None, present=None, *, priors=None):
    """Every field of one frame's posterior. `users[k]` has each one's `llr` and `channel`."""
    priors = priors or [prior, interferer_prior, None, None]
    covariances = [fading_covariance(user, len(y)) for user in link.users]
    choices = [sequences(user, len(y), priors[k]) for k, user in enumerate(link.users)]
    rows = []
    for choice in itertools.product(*choices):
        x, bits, log_priors = zip(*choice, strict=True)
        log_density, h, variance = given_symbols(y, link, x, present, covariances=covariances)
        rows.append((bits, x, sum(log_priors) + log_density, h, variance))
    bits, *numbers = zip(*rows, strict=True)
    x, log_weights, h, variance = map(np.array, numbers)
    weights = np.exp(log_weights - logsumexp(log_weights))
    users = [
        SimpleNamespace(llr=llrs(log_weights, own), channel=channel)
        for own, channel in zip(zip(*bits, strict=True), np.tensordot(weights, h, 1), strict=True)
    ]
    spread = np.mean(abs(h[:, 0] - users[0].channel) ** 2, axis=-1)
    return SimpleNamespace(
        users=users,
        llr=users[0].llr,
        channel=users[0].channel,
        interferer_llr=users[1].llr if users[1:] else None,
        interferer_channel=users[1].channel if users[1:] else None,
        channel_variance=weights @ (variance + spread),
        interference=np.tensordot(weights, (h * x[..., None])[:, 1:].sum(axis=1), 1),
        log_likelihood=logsumexp(log_weights),
    )
