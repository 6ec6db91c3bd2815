"""The posterior by brute force: a dense Gaussian per symbol sequence."""

import itertools
from types import SimpleNamespace

import numpy as np
from scipy.linalg import toeplitz
from scipy.special import log_expit, logsumexp


def sequences(user, n, prior=None):
    """Every (symbols, bits, log-probability) that a user might send."""
    if user is None:
        return [(np.zeros(n), (), 0.0)]
    cycle = itertools.cycle([pilot or None for pilot in user.pilots or (0,)])
    slots = list(itertools.islice(itertools.chain(user.preamble, cycle), n))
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


def fading_covariance(user, n):
    return (
        np.zeros((n, n))
        if user is None
        else user.power * toeplitz(user.correlation ** np.arange(n))
    )


def given_symbols(y, link, x, z, present=None, extra_noise=0.0):
    """log p(y), E h, E h' and var h, for y[symbol, antenna]."""
    n = len(y)
    present = np.ones(n, bool) if present is None else present
    first, second = fading_covariance(link.desired, n), fading_covariance(link.interferer, n)
    a, b = np.diag(x)[present], np.diag(z)[present]
    noise = np.diag((link.noise_variance + extra_noise + np.zeros(n))[present])
    covariance = a @ first @ a.conj().T + b @ second @ b.conj().T + noise
    solved = np.linalg.solve(covariance, y[present])
    log_density = -np.vdot(y[present], solved).real
    log_density -= y.shape[1] * np.linalg.slogdet(np.pi * covariance)[1]
    variance = np.diag(first - first @ a.conj().T @ np.linalg.solve(covariance, a @ first)).real
    return log_density, first @ a.conj().T @ solved, second @ b.conj().T @ solved, variance


def llrs(log_weights, bits):
    columns = np.array(bits).reshape(len(log_weights), -1).T
    return np.array(
        [logsumexp(log_weights[b == 0]) - logsumexp(log_weights[b == 1]) for b in columns]
    )


def posterior(y, link, prior=None, interferer_prior=None, present=None):
    """Every field of one frame's posterior."""
    pairs = itertools.product(
        sequences(link.desired, len(y), prior), sequences(link.interferer, len(y), interferer_prior)
    )
    rows = [
        (own_bits, other_bits, z, own + other, *given_symbols(y, link, x, z, present))
        for (x, own_bits, own), (z, other_bits, other) in pairs
    ]
    bits, other_bits, z, log_prior, log_density, h, g, variance = map(
        np.array, zip(*rows, strict=True)
    )
    log_weights = log_prior + log_density
    weights = np.exp(log_weights - logsumexp(log_weights))
    channel = np.tensordot(weights, h, 1)
    return SimpleNamespace(
        llr=llrs(log_weights, bits),
        interferer_llr=llrs(log_weights, other_bits),
        channel=channel,
        interferer_channel=np.tensordot(weights, g, 1),
        channel_variance=weights @ (variance + np.mean(abs(h - channel) ** 2, axis=-1)),
        interference=np.tensordot(weights, g * z[..., None], 1),
        log_likelihood=logsumexp(log_weights),
    )
