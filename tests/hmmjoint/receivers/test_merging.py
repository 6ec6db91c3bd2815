"""Real merging, against a filter written out in NumPy with dense matrices."""

import itertools

import numpy as np
import pytest
from scipy.special import logsumexp

import hmmjoint as hj


def children(mixture, y, hypotheses, noise):
    for (log_weight, means, p), u in itertools.product(mixture, hypotheses):
        s = (u @ p @ u.conj()).real + noise
        gain, residual = p @ u.conj() / s, y - means @ u
        fit = -np.sum(abs(residual) ** 2) / s - len(y) * np.log(np.pi * s)
        posterior = means + np.outer(residual, gain), p - s * np.outer(gain, gain.conj())
        yield log_weight + fit - np.log(len(hypotheses)), *posterior


def aligned(child, seed, rotations):
    """The squared distance at the best rotation of the interferer's channel, and the child so."""
    log_weight, means, p = child
    turns = [np.array([1, r]) for r in rotations]
    distances = [np.sum(abs(means * turn - seed[1]) ** 2) for turn in turns]
    turn = turns[np.argmin(distances)]
    return min(distances), (log_weight, means * turn, p * np.outer(turn, turn.conj()))


def matched(cluster):
    log_mass = logsumexp([c[0] for c in cluster])
    shares = [np.exp(c[0] - log_mass) for c in cluster]
    mean = sum(w * c[1] for w, c in zip(shares, cluster, strict=True))
    spreads = [p + (m - mean).T @ (m - mean).conj() / len(m) for _, m, p in cluster]
    return log_mass, mean, sum(w * s for w, s in zip(shares, spreads, strict=True))


def merged(mixture, count, rotations):
    seeds = [max(mixture, key=lambda c: c[0])]

    def nearest(child):
        options = [(*aligned(child, seed, rotations), k) for k, seed in enumerate(seeds)]
        return min(options, key=lambda option: option[0])

    while len(seeds) < count:
        costliest = max(mixture, key=lambda c: np.exp(c[0]) * nearest(c)[0] ** 2)
        if nearest(costliest)[0] < 1e-12:
            break
        seeds.append(costliest)
    placed = [nearest(child) for child in mixture]
    return [matched([c for _, c, at in placed if at == k]) for k in range(len(seeds))]


def log_likelihood(frame, link, count):
    a, points = link.desired.correlation, link.interferer.constellation.points
    rotations = np.array(points) / points[0]
    mixture, total = [(0.0, np.zeros((link.antennas, 2)), np.eye(2))], 0
    for y, pilot in zip(frame, link.desired.known_symbols(len(frame)), strict=True):
        pairs = itertools.product([pilot] if pilot else points, points)
        mixture = list(children(mixture, y, list(map(np.array, pairs)), link.noise_variance))
        term = logsumexp([c[0] for c in mixture])
        mixture = merged([(w - term, m, p) for w, m, p in mixture], count, rotations)
        mixture = [(w, a * m, a * a * p + (1 - a * a) * np.eye(2)) for w, m, p in mixture]
        total += term
    return total


@pytest.mark.parametrize("count", [1, 2, 3])
def test_the_merged_filter_matches_a_dense_one(count):
    link = hj.Link.from_db(8, 0, correlation=0.95, antennas=2, constellation=hj.QPSK)
    y = hj.simulate(link, 4, 16, rng=1).received
    expected = [log_likelihood(frame, link, count) for frame in y]
    got, larger = (
        hj.BeliefPropagation(n, precision="double")(y, link).log_likelihood for n in (count, 64)
    )
    np.testing.assert_allclose(got, expected, rtol=0, atol=1e-3)
    assert abs(larger - expected).max() > 0.1
