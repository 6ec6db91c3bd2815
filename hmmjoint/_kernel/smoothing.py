"""One symbol's posterior: multiply the past by the future, divide by the prior, and apply y[t]."""

from typing import NamedTuple

from hmmjoint._kernel.branching import Trial, branch, new_gains
from hmmjoint._kernel.gaussian import (
    Component,
    Hermitian,
    add_outer,
    product_covariance,
    product_log_weight,
    product_mean,
    times,
    turned,
    turned_covariance,
    widened,
    widening,
)
from hmmjoint._kernel.job import Job, most_hypotheses
from hmmjoint._kernel.mixture import Mixture, greatest_log_weight, new_mixture, next_greatest, take
from hmmjoint._kernel.reduction import Geometry
from hmmjoint._simd.compiling import inline
from hmmjoint._simd.elementary import abs2, exp, filled, floor, log, maximum
from hmmjoint._simd.lanes import Lanes, Number
from hmmjoint._simd.tables import Arena, Table, table

_PAIRS_AT_ONCE = 8


class Smoother(NamedTuple):
    past: Mixture
    future: Mixture  # with every rotation
    scores: Table  # [past * n_future + future]
    chosen: Mixture  # one component of the past and one of the future
    pairs: Mixture  # products
    posterior: Mixture  # [hypothesis], and then room for the children of the pairs
    gains: Table
    weights: Table


@inline
def new_smoother(arena: Arena, zero: Number, job: Job) -> Smoother:
    antennas, n_past = job.received.shape[2], job.budget.startup_components
    n_future = n_past * len(job.symmetry.rotations)
    n_scores = n_past * n_future if job.budget.pairs < n_past * n_future else 0
    n_children = (1 + _PAIRS_AT_ONCE) * most_hypotheses(job)
    return Smoother(
        new_mixture(arena, zero, (n_past,), antennas),
        new_mixture(arena, zero, (n_future,), antennas),
        table(arena, zero.real, (n_scores,)),
        new_mixture(arena, zero, (2,), antennas),
        new_mixture(arena, zero, (_PAIRS_AT_ONCE,), antennas),
        new_mixture(arena, zero, (n_children,), antennas),
        new_gains(arena, zero, n_children),
        table(arena, zero.real, (n_children,)),
    )


@inline
def widen(message: Mixture, count: int, target: Mixture) -> None:
    """Divide a message by the square root of the prior."""
    for j in range(count):
        c = message.components[j]
        g, outer = widening(c.covariance), filled(c.covariance, 0)
        for antenna in range(message.antennas):
            outer = add_outer(outer, message.means[j][antenna])
            target.means[j][antenna] = times(g, message.means[j][antenna])
        target.components[j] = widened(c, outer, message.antennas)


@inline
def unfold(message: Mixture, count: int, geometry: Geometry, target: Mixture) -> int:
    """Spell out the rotations that each component stands for."""
    for j in range(count):
        c = message.components[j]
        for r in range(geometry.n_rotations):
            slot, rotation = j * geometry.n_rotations + r, geometry.rotations[r]
            covariance = turned_covariance(c.covariance, rotation)
            target.components[slot] = Component(c.log_weight, covariance)
            for antenna in range(message.antennas):
                target.means[slot][antenna] = turned(message.means[j][antenna], rotation)
    return count * geometry.n_rotations


@inline
def weigh(s: Smoother, n_past: int, n_future: int, budget: int, trial: Trial) -> None:
    """Leave one Gaussian per hypothesis in `s.posterior`, from the `budget` heaviest pairs."""
    n_pairs, n_hypotheses = n_past * n_future, trial.n_x * trial.n_z
    choosing = n_pairs > budget
    for j in range(n_past if choosing else 0):
        for k in range(n_future):
            s.scores[j * n_future + k] = _log_weight(s.past, j, s.future, k)
    index, n_used = filled(s.weights[0], -1), min(n_pairs, budget)
    for start in range(0, n_used, _PAIRS_AT_ONCE):
        count, held = min(_PAIRS_AT_ONCE, n_used - start), int(start > 0)
        for slot in range(count):
            if choosing:
                log_weight, index = _choose(s, n_past, n_future, index)
                past, j, future, k = s.chosen, 0, s.chosen, 1
            else:
                past, future, (j, k) = s.past, s.future, divmod(start + slot, n_future)
                log_weight = _log_weight(past, j, future, k)
            covariance = _multiply(past, j, future, k, s.pairs.means[slot])
            s.pairs.components[slot] = Component(log_weight, covariance)
        branch(s.pairs, count, trial, s.posterior, held * n_hypotheses, s.gains, None)
        for i in range(n_hypotheses if held + count > 1 else 0):
            _collapse(s.posterior, i, n_hypotheses, held + count, s.weights)


@inline
def _choose(s: Smoother, n_past: int, n_future: int, last: Lanes) -> tuple[Lanes, Lanes]:
    """Copy out each lane's heaviest pair after pair `last`, and return its log-weight and index."""
    leader = next_greatest(s.scores, n_past * n_future, last)
    j = floor((leader.index + 0.5) * (1 / n_future))
    take(s.past, n_past, j, s.chosen, 0)
    take(s.future, n_future, leader.index - j * n_future, s.chosen, 1)
    return leader.score, leader.index


@inline
def _log_weight(past: Mixture, j: int, future: Mixture, k: int) -> Lanes:
    gap = filled(past.components[j].covariance, 0)
    for antenna in range(past.antennas):
        gap = add_outer(gap, future.means[k][antenna] - past.means[j][antenna])
    return product_log_weight(past.components[j], future.components[k], gap, past.antennas)


@inline
def _multiply(past: Mixture, j: int, future: Mixture, k: int, means: Table) -> Hermitian:
    """Write the means of a pair's product, and return its covariance."""
    a, b = past.components[j], future.components[k]
    for antenna in range(past.antennas):
        m = past.means[j][antenna]
        means[antenna] = product_mean(a, b, m, future.means[k][antenna] - m)
    return product_covariance(a, b)


@inline
def _collapse(mixture: Mixture, first: int, stride: int, count: int, weights: Table) -> None:
    """Replace component `first` by the sum of `count` evenly spaced ones.

    Of the covariance, only p00 is kept. It is taken about the new mean, and so stays accurate
    at any SNR.
    """
    heaviest = greatest_log_weight(mixture, first, stride, count)
    mass = within = between = filled(heaviest, 0)
    for j in range(count):
        c = mixture.components[first + j * stride]
        weights[j] = exp(c.log_weight - heaviest)
        mass, within = mass + weights[j], within + weights[j] * c.covariance.p00
    scale = 1 / maximum(mass, 1.0)  # the heaviest weighs 1, unless all are dead
    for antenna in range(mixture.antennas):
        mean = filled(mixture.means[first][antenna], 0)
        for j in range(count):
            mean += mixture.means[first + j * stride][antenna] * weights[j]
        mean *= scale
        for j in range(count):
            shift = mixture.means[first + j * stride][antenna].desired - mean.desired
            between += weights[j] * abs2(shift)
        mixture.means[first][antenna] = mean
    variance = (within + between * (1 / mixture.antennas)) * scale
    covariance = filled(mixture.components[first].covariance, variance)
    mixture.components[first] = Component(heaviest + log(mass), covariance)
