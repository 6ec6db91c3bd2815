"""Real merging, against a filter written out in NumPy with dense matrices."""

import itertools

import numpy as np
import pytest
from scipy.special import logsumexp

import hmmjoint as hj


def prior(link):
    return np.diag([user.power for user in link.users])


def innovation(link):
    return (1 - link.desired.correlation**2) * prior(link)


def subspaces(means, y):
    """Projectors on to the span of the channels and the rest, if there are antennas to spare."""
    if len(y) == 2:
        return [np.eye(2)]
    basis = np.linalg.qr(means + np.outer(y, [1e-14, 1e-8]))[0]  # y stands in for what they lack
    inside = basis @ basis.conj().T
    return [inside, np.eye(len(y)) - inside]


def children(mixture, y, hypotheses, noise, projectors):
    for (log_weight, means, ps), u in itertools.product(mixture, hypotheses):
        fit, moved, shrunk = -np.log(len(hypotheses)), means, []
        for p, projector in zip(ps, projectors, strict=True):
            s = (u @ p @ u.conj()).real + noise
            gain, residual = p @ u.conj() / s, projector @ (y - means @ u)
            fit -= np.sum(abs(residual) ** 2) / s + np.trace(projector).real * np.log(np.pi * s)
            moved = moved + np.outer(residual, gain)
            shrunk.append(p - s * np.outer(gain, gain.conj()))
        yield log_weight + fit, moved, np.array(shrunk)


def aligned(child, seed, rotations, metric):
    """The squared distance at the best rotation of the interferer's channel, and the child so."""
    log_weight, means, ps = child
    turns = [np.array([1, r]) for r in rotations]
    distances = [np.vdot(d := means * turn - seed[1], metric @ d).real for turn in turns]
    turn = turns[np.argmin(distances)]
    return min(distances), (log_weight, means * turn, ps * np.outer(turn, turn.conj()))


def matched(cluster, projectors):
    log_mass = logsumexp([c[0] for c in cluster])
    shares = [np.exp(c[0] - log_mass) for c in cluster]
    mean = sum(w * c[1] for w, c in zip(shares, cluster, strict=True))
    spreads = [
        ps + [(m - mean).T @ (q @ (m - mean)).conj() / np.trace(q) for q in projectors]
        for _, m, ps in cluster
    ]
    return log_mass, mean, sum(w * s for w, s in zip(shares, spreads, strict=True))


def merged(mixture, count, rotations, projectors, link):
    seeds, gained = [max(mixture, key=lambda c: c[0])], np.trace(innovation(link))
    wholes = np.trace(seeds[0][2], axis1=1, axis2=2).real + gained
    units = np.sqrt(wholes * np.minimum(wholes, link.noise_variance + gained))
    metric = sum(q / unit for q, unit in zip(projectors, units, strict=True))

    def nearest(child):
        options = [(*aligned(child, seed, rotations, metric), k) for k, seed in enumerate(seeds)]
        return min(options, key=lambda option: option[0])

    while len(seeds) < count:
        costliest = max(mixture, key=lambda c: np.exp(c[0]) * nearest(c)[0] ** 2)
        if nearest(costliest)[0] < 1e-12:
            break
        seeds.append(costliest)
    placed = [nearest(child) for child in mixture]
    clusters = ([c for _, c, at in placed if at == k] for k in range(len(seeds)))
    return [matched(cluster, projectors) for cluster in clusters]


def log_likelihood(frame, link, count):
    a, points = link.desired.correlation, link.interferer.constellation.points
    rotations = np.array(points) / points[0]
    ps = np.array([prior(link)] * (1 + (link.antennas > 2)))
    mixture, total = [(0.0, np.zeros((link.antennas, 2)), ps)], 0
    for y, pilot in zip(frame, link.desired.known_symbols(len(frame)), strict=True):
        projectors = subspaces(mixture[0][1], y)
        pairs = list(map(np.array, itertools.product([pilot] if pilot else points, points)))
        mixture = list(children(mixture, y, pairs, link.noise_variance, projectors))
        term = logsumexp([c[0] for c in mixture])
        mixture = [(w - term, m, p) for w, m, p in mixture]
        mixture = merged(mixture, count, rotations, projectors, link)
        mixture = [(w, a * m, a * a * p + innovation(link)) for w, m, p in mixture]
        total += term
    return total


@pytest.mark.parametrize("antennas", [2, 5])
@pytest.mark.parametrize("count", [1, 2, 3])
def test_the_merged_filter_matches_a_dense_one(count, antennas):
    link = hj.Link.from_db(8, 2, correlation=0.95, antennas=antennas, constellation=hj.QPSK)
    y = hj.simulate(link, 4, 16, rng=1).received
    expected = [log_likelihood(frame, link, count) for frame in y]
    got, larger = (
        hj.BeliefPropagation(n, precision="double")(y, link).log_likelihood for n in (count, 64)
    )
    np.testing.assert_allclose(got, expected, rtol=0, atol=1e-3)
    assert abs(larger - expected).max() > 0.1
