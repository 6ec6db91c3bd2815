"""Cut a mixture down to a fixed number of components, by pruning or by merging.

With symmetry, a component stands for all its rotations of h', so it is aligned before it is merged.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

from hmmjoint._kernel.compiling import inline
from hmmjoint._kernel.elementary import (
    abs2,
    add_dot,
    add_inner,
    dot,
    filled,
    log,
    maximum,
    select,
    sqrt,
)
from hmmjoint._kernel.gaussian import (
    Component,
    add_outer,
    prior_covariance,
    turned,
    turned_covariance,
    with_eigenvalues_within,
)
from hmmjoint._kernel.lanes import Lanes, Number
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
from hmmjoint._kernel.tables import Arena, Table, table
from hmmjoint._kernel.tracing import record


@record
@dataclass(frozen=True)
class Nearest:
    """A child's nearest seed so far, and the inner product of their means for h'."""

    distance: Lanes
    seed: Lanes
    overlap: Number


class Children(NamedTuple):
    """The components before reduction."""

    mixture: Mixture
    outer: Table  # the sum of m m^H over antennas
    weights: Table  # normalised
    claims: Table  # the weights to the power 1/4
    nearest: Table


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
    children: Children, count: int, kept: Mixture, keep: int, rotations: Table, n_rotations: int
) -> None:
    """Cluster the children around `keep` seeds, and match each cluster's moments.

    The first seed is the heaviest child. Each further one has the greatest w d^8, where d is the
    distance between its means and its nearest seed's. The high power keeps alive the light but
    distant components that a later pilot may prove right.
    """
    leader = no_leader(children.weights[0])
    for c in range(count):
        children.nearest[c] = filled(children.nearest[c], math.inf)
        children.claims[c] = sqrt(sqrt(children.weights[c]))
        leader = challenged(leader, children.weights[c])
    index = leader.index
    for k in range(keep):
        take_means(children.mixture, count, index, kept.means[k])
        index = _attract(children, count, kept.means[k], k, rotations, n_rotations)
    for c in range(count):
        _align(children, c, rotations, n_rotations)
    for k in range(keep):
        _match_moments(children, count, kept, k)


@inline
def _attract(
    children: Children, count: int, seed: Table, k: int, rotations: Table, n_rotations: int
) -> Lanes:
    """Give seed `k` the children that are nearest to it, and return the next seed's index.

    |m - s|^2 is expanded, so that each rotation of m costs one product.
    """
    antennas, blank = children.mixture.antennas, filled(children.nearest[0], 0)
    energy, leader = blank.distance, no_leader(blank.distance)
    for antenna in range(antennas):
        energy += abs2(seed[antenna].desired) + abs2(seed[antenna].interferer)
    for c in range(count):
        means, inner, overlap = children.mixture.means[c], blank.distance, blank.overlap
        for antenna in range(antennas):
            inner = add_dot(inner, seed[antenna].desired, means[antenna].desired)
            overlap = add_inner(overlap, seed[antenna].interferer, means[antenna].interferer)
        aligned = overlap.real
        for r in range(1, n_rotations):
            aligned = maximum(aligned, dot(overlap, rotations[r]))
        distance = energy + children.outer[c].p00 + children.outer[c].p11 - 2 * (inner + aligned)
        here, nearest = Nearest(distance, filled(distance, k), overlap), children.nearest[c]
        children.nearest[c] = nearest = select(distance < nearest.distance, here, nearest)
        leader = challenged(leader, children.claims[c] * nearest.distance)
    return leader.index


@inline
def _align(children: Children, c: int, rotations: Table, n_rotations: int) -> None:
    """Rotate a child towards its seed, and turn its `outer` into its second moment."""
    mixture, overlap, best = children.mixture, children.nearest[c].overlap, rotations[0]
    for r in range(1, n_rotations):
        best = select(dot(overlap, rotations[r]) > dot(overlap, best), rotations[r], best)
    moment = mixture.components[c].covariance + children.outer[c] * (1 / mixture.antennas)
    children.outer[c] = turned_covariance(moment, best)
    for antenna in range(mixture.antennas):
        mixture.means[c][antenna] = turned(mixture.means[c][antenna], best)


@inline
def _share(children: Children, c: int, k: int) -> Lanes:
    weight = children.weights[c]
    return select(children.nearest[c].seed == k, weight, filled(weight, 0))


@inline
def _match_moments(children: Children, count: int, kept: Mixture, k: int) -> None:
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
    # Wider than the prior, a component would explode when the prior is divided out.
    capped = with_eigenvalues_within(covariance, 0.0, 1.0)
    dead = Component(filled(mass, -math.inf), prior_covariance(capped))
    kept.components[k] = select(alive, Component(log(mass), capped), dead)
