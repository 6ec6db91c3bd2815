"""Cut a mixture down to a fixed number of components, by pruning or by merging.

With symmetry, a component stands for all its rotations of h', so it is aligned before it is merged.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

from hmmjoint._kernel.gaussian import (
    Channels,
    Component,
    add_outer,
    capped,
    may_need_capping,
    prior_covariance,
    turned,
    turned_covariance,
)
from hmmjoint._kernel.mixture import (
    Mixture,
    challenged,
    new_mixture,
    next_greatest,
    no_leader,
    take,
    take_means,
    zero_matrix,
)
from hmmjoint._simd.compiling import inline
from hmmjoint._simd.elementary import (
    abs2,
    add_dot,
    add_inner,
    dot,
    exp,
    filled,
    log,
    minimum,
    select,
)
from hmmjoint._simd.lanes import Lanes, Number
from hmmjoint._simd.tables import Arena, Table, table
from hmmjoint._simd.tracing import any_lane, formula, is_complex, record


@record
@dataclass(frozen=True)
class Nearest:
    """A child's nearest seed so far, and the inner product of their means for h'."""

    distance: Lanes  # squared
    seed: Lanes
    overlap: Number


class Children(NamedTuple):
    """The components before reduction."""

    mixture: Mixture
    outer: Table  # the sum of m m^H over antennas
    weights: Table  # over the greatest
    weight_roots: Table  # their fourth roots
    nearest: Table


class Geometry(NamedTuple):
    """How the distance between two components is measured."""

    metric: Table  # [0]: how much each channel counts
    rotations: Table
    n_rotations: int


@inline
def _turns(geometry: Geometry) -> int:
    """How many rotations to try. On a real link that is a constant: a lone one is listed twice."""
    return geometry.n_rotations if is_complex(geometry.rotations[0]) else 2


@inline
def new_children(arena: Arena, zero: Number, count: int, antennas: int) -> Children:
    return Children(
        new_mixture(arena, zero, (count,), antennas),
        table(arena, zero_matrix(zero), (count,)),
        table(arena, zero.real, (count,)),
        table(arena, zero.real, (count,)),
        table(arena, Nearest(zero.real, zero.real, zero), (count,)),
    )


@inline
def set_weights(children: Children, count: int, heaviest: Lanes) -> Lanes:
    """Returns the log of the weights' sum."""
    total = filled(heaviest, 0)
    for c in range(count):
        children.weight_roots[c], children.weights[c] = _roots(
            children.mixture.components[c].log_weight - heaviest
        )
        total += children.weights[c]
    return heaviest + log(total)


@formula
def _roots(log_weight: Lanes) -> tuple[Lanes, Lanes]:
    """w^(1/4) and w, both 0 where w would underflow."""
    root = select(
        log_weight > log_weight.precision.least_exponent, exp(log_weight * 0.25), log_weight.lift(0)
    )
    return root, abs2(abs2(root))


@inline
def prune(children: Children, count: int, kept: Mixture, keep: int) -> None:
    """Keep the heaviest."""
    scores = children.weights
    for c in range(count):
        scores[c] = children.mixture.components[c].log_weight
    index = filled(scores[0], -1)
    for k in range(keep):
        leader = next_greatest(scores, count, index)
        log_weight, index = leader.score, leader.index
        take(children.mixture, count, index, kept, k)
        kept.components[k] = Component(log_weight, kept.components[k].covariance)


@inline
def merge(
    children: Children, count: int, heaviest: Lanes, kept: Mixture, keep: int, geometry: Geometry
) -> None:
    """Cluster the children around `keep` seeds, and match each cluster's moments.

    The first seed is the heaviest child. Each further one has the greatest w d^8, where d is the
    distance between its means and its nearest seed's. The high power keeps alive the light but
    distant components that a later pilot may prove right.
    """
    leader = no_leader(heaviest)
    for c in range(count):
        children.nearest[c] = filled(children.nearest[c], math.inf)
        leader = challenged(leader, children.mixture.components[c].log_weight)
    index = leader.index
    for k in range(keep):
        take_means(children.mixture, count, index, kept.means[k])
        index = _attract(children, count, kept.means[k], k, geometry)
    for c in range(count):
        _align(children, c, geometry)
    for k in range(keep):
        _match_moments(children, count, heaviest, kept, k)


@inline
def _attract(children: Children, count: int, seed: Table, k: int, geometry: Geometry) -> Lanes:
    """Give seed `k` the children that are nearest to it, and return the next seed's index.

    |m - s|^2 is expanded, so that each rotation of m costs one product.
    """
    antennas, metric = children.mixture.antennas, geometry.metric[0]
    blank = filled(children.outer[0], 0)
    energy, leader = blank.p00, no_leader(blank.p00)
    for antenna in range(antennas):
        s = seed[antenna]
        pull = Channels(s.desired * metric.desired, s.interferer * metric.interferer)
        energy += dot(s.desired, pull.desired) + dot(s.interferer, pull.interferer)
        seed[antenna] = pull * -2.0
    for c in range(count):
        means, outer, overlap = children.mixture.means[c], children.outer[c], blank.p01
        distance = energy + metric.desired * outer.p00 + metric.interferer * outer.p11
        for antenna in range(antennas):
            distance = add_dot(distance, seed[antenna].desired, means[antenna].desired)
            overlap = add_inner(overlap, seed[antenna].interferer, means[antenna].interferer)
        aligned = overlap.real
        for r in range(1, _turns(geometry)):
            aligned = minimum(aligned, dot(overlap, geometry.rotations[r]))
        here = Nearest(distance + aligned, filled(distance, k), overlap)
        nearest = select(here.distance < children.nearest[c].distance, here, children.nearest[c])
        children.nearest[c] = nearest
        leader = challenged(leader, children.weight_roots[c] * nearest.distance)
    return leader.index


@inline
def _align(children: Children, c: int, geometry: Geometry) -> None:
    """Rotate a child towards its seed, and turn its `outer` into its second moment."""
    mixture, overlap, best = children.mixture, children.nearest[c].overlap, geometry.rotations[0]
    for r in range(1, _turns(geometry)):
        other = geometry.rotations[r]
        best = select(dot(overlap, other) < dot(overlap, best), other, best)
    moment = mixture.components[c].covariance + children.outer[c] * (1 / mixture.antennas)
    children.outer[c] = turned_covariance(moment, best)
    for antenna in range(mixture.antennas):
        mixture.means[c][antenna] = turned(mixture.means[c][antenna], best)


@inline
def _share(children: Children, c: int, k: int) -> Lanes:
    weight = children.weights[c]
    return select(children.nearest[c].seed == k, weight, filled(weight, 0))


@inline
def _match_moments(children: Children, count: int, heaviest: Lanes, kept: Mixture, k: int) -> None:
    """One Gaussian for cluster `k`. The spread of the means is averaged over antennas."""
    mass, moment = filled(children.weights[0], 0), filled(children.outer[0], 0)
    for c in range(count):
        mass += _share(children, c, k)
        moment += children.outer[c] * _share(children, c, k)
    alive = mass > 0
    scale, outer = select(alive, 1 / mass, mass), filled(moment, 0)
    for antenna in range(kept.antennas):
        total = filled(kept.means[k][antenna], 0)
        for c in range(count):
            total += children.mixture.means[c][antenna] * _share(children, c, k)
        kept.means[k][antenna] = total * scale
        outer = add_outer(outer, total * scale)
    covariance = moment * scale + outer * (-1 / kept.antennas)
    if any_lane(may_need_capping(covariance)):
        covariance = capped(covariance)
    dead = Component(filled(mass, -math.inf), prior_covariance(covariance))
    kept.components[k] = select(alive, Component(heaviest + log(mass), covariance), dead)
