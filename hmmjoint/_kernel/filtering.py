"""One step of the mixture filter. The fading is reversible, so it serves both directions."""

import math
from typing import NamedTuple

from hmmjoint._kernel.compiling import inline
from hmmjoint._kernel.elementary import add_dot, cast, exp, filled, log, maximum
from hmmjoint._kernel.gaussian import (
    Channels,
    Component,
    Fading,
    add_outer,
    log_likelihood,
    predicted_covariance,
    predicted_mean,
    residual,
    update,
)
from hmmjoint._kernel.job import Job
from hmmjoint._kernel.lanes import Lanes, Number
from hmmjoint._kernel.mixture import Mixture, copy
from hmmjoint._kernel.reduction import Children, merge, new_children, prune
from hmmjoint._kernel.tables import Arena, Table, table


class Filter(NamedTuple):
    merges: bool
    fading: Table  # [0]
    rotations: Table
    n_rotations: int
    children: Children


@inline
def new_filter(arena: Arena, zero: Number, job: Job) -> Filter:
    both, n_rotations = Channels(zero.real, zero.real), len(job.symmetry.rotations)
    n_children = (
        job.budget.opening_components
        * len(job.senders[0].pattern.points)
        * len(job.senders[1].pattern.points)
    )
    return Filter(
        job.budget.merge,
        table(arena, Fading(both, both), (1,)),
        table(arena, zero, (n_rotations,)),
        n_rotations,
        new_children(arena, zero, n_children, job.received.shape[2]),
    )


@inline
def set_up(f: Filter, zero: Number, job: Job) -> None:
    a, b = job.senders[0].pattern.correlation, job.senders[1].pattern.correlation
    f.fading[0] = Fading(
        Channels(filled(zero.real, a), filled(zero.real, b)),
        Channels(filled(zero.real, (1 - a) * (1 + a)), filled(zero.real, (1 - b) * (1 + b))),
    )
    for r in range(f.n_rotations):
        f.rotations[r] = cast(zero, job.symmetry.rotations[r])


@inline
def step(
    f: Filter,
    message: Mixture,
    count: int,
    y: Table,
    hypotheses: Table,
    n_hypotheses: int,
    keep: int,
) -> tuple[int, Lanes]:
    """Turn p(h[t] | earlier y) into p(h[t+1] | y[t] and earlier), in place.

    Returns the new number of components, and log p(y[t] | earlier y) + antennas log pi.
    """
    n_children = count * n_hypotheses
    heaviest = _branch(message, count, y, hypotheses, n_hypotheses, f.children)
    log_total = _normalise(f.children, n_children, heaviest)
    if n_children <= keep:
        copy(f.children.mixture, n_children, message)
    elif f.merges:
        merge(f.children, n_children, message, keep, f.rotations, f.n_rotations)
    else:
        prune(f.children, n_children, message, keep)
    count = min(n_children, keep)
    _predict(message, count, f.fading[0])
    return count, log_total


@inline
def _branch(
    parents: Mixture, count: int, y: Table, hypotheses: Table, n_hypotheses: int, children: Children
) -> Lanes:
    """Update every component under every hypothesis. Returns the greatest log-weight."""
    heaviest = filled(parents.components[0].log_weight, -math.inf)
    for j in range(count):
        parent, means = parents.components[j], parents.means[j]
        for i in range(n_hypotheses):
            c, u = j * n_hypotheses + i, hypotheses[i]
            change = update(parent.covariance, u)
            miss, outer = filled(heaviest, 0), filled(parent.covariance, 0)
            for antenna in range(parents.antennas):
                e = residual(y[antenna], means[antenna], u)
                mean = means[antenna] + change.gain * e
                miss, outer = add_dot(miss, e, e), add_outer(outer, mean)
                children.mixture.means[c][antenna] = mean
            log_weight = (
                parent.log_weight + u.log_prior + log_likelihood(change, miss, parents.antennas)
            )
            children.mixture.components[c] = Component(log_weight, change.covariance)
            children.outer[c], heaviest = outer, maximum(heaviest, log_weight)
    return heaviest


@inline
def _normalise(children: Children, count: int, heaviest: Lanes) -> Lanes:
    """Make the weights sum to 1, and return the log of what they summed to."""
    components, total = children.mixture.components, filled(heaviest, 0)
    for c in range(count):
        children.weights[c] = exp(components[c].log_weight - heaviest)
        total += children.weights[c]
    log_total, scale = heaviest + log(total), 1 / total
    for c in range(count):
        children.weights[c] *= scale
        components[c] = Component(components[c].log_weight - log_total, components[c].covariance)
    return log_total


@inline
def _predict(message: Mixture, count: int, fading: Fading) -> None:
    for j in range(count):
        c = message.components[j]
        message.components[j] = Component(c.log_weight, predicted_covariance(c.covariance, fading))
        for antenna in range(message.antennas):
            message.means[j][antenna] = predicted_mean(message.means[j][antenna], fading)
