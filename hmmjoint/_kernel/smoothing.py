"""One symbol's posterior: multiply the past by the future, divide by the prior, and apply y[t]."""

from dataclasses import dataclass
from typing import NamedTuple

from hmmjoint._kernel.compiling import inline
from hmmjoint._kernel.elementary import add_dot, exp, filled, floor, log, maximum, select
from hmmjoint._kernel.gaussian import (
    Component,
    Hermitian,
    add_outer,
    log_likelihood,
    product,
    product_mean,
    residual,
    times,
    turned,
    turned_covariance,
    update,
    widened,
    widening,
)
from hmmjoint._kernel.job import Job
from hmmjoint._kernel.lanes import Lanes, Number
from hmmjoint._kernel.mixture import Mixture, new_mixture, next_greatest, take, zero_mean
from hmmjoint._kernel.tables import Arena, Table, table
from hmmjoint._kernel.tracing import formula, record

_NOTHING = -1e37  # below every live log-weight, and finite so that -inf can be taken from it


@record
@dataclass(frozen=True)
class Tally:
    """The pairs so far under one hypothesis. Their weights sum to mass e^scale."""

    scale: Lanes
    mass: Lanes
    variance: Lanes  # of h, averaged over antennas

    @property
    def log_evidence(self) -> Lanes:
        return self.scale + log(self.mass)


class Smoother(NamedTuple):
    budget: int
    past: Mixture
    future: Mixture  # with every rotation
    scores: Table
    chosen: Mixture  # [0] from the past, [1] from the future, [2] their product
    tallies: Table  # [hypothesis]
    means: Table  # [hypothesis][antenna]
    weights: Table  # [hypothesis], for the marginals to work in


@inline
def new_smoother(arena: Arena, zero: Number, job: Job) -> Smoother:
    real, antennas = zero.real, job.received.shape[2]
    n_past, n_future = (
        job.budget.opening_components,
        job.budget.opening_components * len(job.symmetry.rotations),
    )
    n_hypotheses = len(job.senders[0].pattern.points) * len(job.senders[1].pattern.points)
    return Smoother(
        job.budget.pairs,
        new_mixture(arena, zero, (n_past,), antennas),
        new_mixture(arena, zero, (n_future,), antennas),
        table(arena, real, (n_past * n_future if job.budget.pairs < n_past * n_future else 0,)),
        new_mixture(arena, zero, (3,), antennas),
        table(arena, Tally(real, real, real), (n_hypotheses,)),
        table(arena, zero_mean(zero), (n_hypotheses, antennas)),
        table(arena, real, (n_hypotheses,)),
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
def unfold(
    message: Mixture, count: int, rotations: Table, n_rotations: int, target: Mixture
) -> int:
    """Spell out the rotations that each component stands for."""
    for j in range(count):
        c = message.components[j]
        for r in range(n_rotations):
            slot, covariance = j * n_rotations + r, turned_covariance(c.covariance, rotations[r])
            target.components[slot] = Component(c.log_weight, covariance)
            for antenna in range(message.antennas):
                target.means[slot][antenna] = turned(message.means[j][antenna], rotations[r])
    return count * n_rotations


@inline
def weigh(
    s: Smoother, n_past: int, n_future: int, y: Table, hypotheses: Table, n_hypotheses: int
) -> None:
    """Fill each hypothesis's tally and means, from the heaviest pairs that the budget allows."""
    for i in range(n_hypotheses):
        zero = filled(s.tallies[i].mass, 0)
        s.tallies[i] = Tally(zero + _NOTHING, zero + 1, zero)
        for antenna in range(s.past.antennas):
            s.means[i][antenna] = filled(s.means[i][antenna], 0)
    n_pairs = n_past * n_future
    if n_pairs > s.budget:
        for j in range(n_past):
            for k in range(n_future):
                s.scores[j * n_future + k] = _pair(s.past, j, s.future, k).log_weight
    index = filled(s.tallies[0].mass, -1)
    for p in range(min(n_pairs, s.budget)):
        if n_pairs > s.budget:
            leader = next_greatest(s.scores, n_pairs, index)
            log_weight, index = leader.score, leader.index
            row = floor((index + 0.5) * (1 / n_future))
            take(s.past, n_past, row, s.chosen, 0)
            take(s.future, n_future, index - row * n_future, s.chosen, 1)
            pair = Component(log_weight, _multiply(s.chosen, 0, s.chosen, 1, s.chosen.means[2]))
        else:
            j, k = divmod(p, n_future)
            log_weight = _pair(s.past, j, s.future, k).log_weight
            pair = Component(log_weight, _multiply(s.past, j, s.future, k, s.chosen.means[2]))
        for i in range(n_hypotheses):
            _tally(s, pair, s.chosen.means[2], y, hypotheses, i)


@inline
def _pair(past: Mixture, j: int, future: Mixture, k: int) -> Component:
    gap = filled(past.components[j].covariance, 0)
    for antenna in range(past.antennas):
        gap = add_outer(gap, future.means[k][antenna] - past.means[j][antenna])
    return product(past.components[j], future.components[k], gap, past.antennas)


@inline
def _multiply(past: Mixture, j: int, future: Mixture, k: int, means: Table) -> Hermitian:
    """Write the means of a pair's product, and return its covariance."""
    a, b = past.components[j], future.components[k]
    for antenna in range(past.antennas):
        m = past.means[j][antenna]
        means[antenna] = product_mean(a, b, m, future.means[k][antenna] - m)
    return product(a, b, a.covariance, past.antennas).covariance


@formula
def _grown(tally: Tally, log_weight: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The scale and mass with one more weight, and that weight's share of the sum."""
    heavier, ratio = log_weight > tally.scale, exp(-abs(log_weight - tally.scale))
    new = select(heavier, ratio.lift(1), ratio)
    mass = select(heavier, tally.mass * ratio, tally.mass) + new
    return maximum(log_weight, tally.scale), mass, new / mass


@inline
def _tally(s: Smoother, pair: Component, means: Table, y: Table, hypotheses: Table, i: int) -> None:
    """Apply y[t] to a pair under hypothesis `i`, and add it in by Welford's rule."""
    u, antennas = hypotheses[i], s.past.antennas
    change, miss = update(pair.covariance, u), filled(pair.log_weight, 0)
    for antenna in range(antennas):
        e = residual(y[antenna], means[antenna], u)
        miss = add_dot(miss, e, e)
    scale, mass, share = _grown(
        s.tallies[i], pair.log_weight + log_likelihood(change, miss, antennas)
    )
    spread = filled(miss, 0)
    for antenna in range(antennas):
        mean = means[antenna] + change.gain * residual(y[antenna], means[antenna], u)
        shift = mean - s.means[i][antenna]
        s.means[i][antenna] += shift * share
        spread = add_dot(spread, shift.desired, shift.desired)
    before = s.tallies[i].variance + share * spread * (1 / antennas)
    s.tallies[i] = Tally(scale, mass, (1 - share) * before + share * change.desired_variance)
