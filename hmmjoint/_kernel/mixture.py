"""Gaussian mixtures in scratch memory. Every lane has the same number of components.

A lane that needs fewer holds dead ones, of log-weight -inf.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from hmmjoint._kernel.gaussian import Channels, Component, Hermitian, prior_covariance
from hmmjoint._simd.compiling import inline
from hmmjoint._simd.elementary import filled, maximum, select
from hmmjoint._simd.lanes import Complex, Lanes, Number
from hmmjoint._simd.tables import Arena, Table, table
from hmmjoint._simd.tracing import formula, record


class Mixture(NamedTuple):
    """`components[j]` and `means[j][antenna]`. The count is kept by the caller."""

    components: Table
    means: Table
    antennas: int


@inline
def zero_matrix(zero: Number) -> Hermitian:
    return Hermitian(zero.real, zero, zero.real)


@inline
def zero_mean(zero: Number) -> Channels:
    return Channels(Complex(zero.real, zero.real), Complex(zero.real, zero.real))


@inline
def new_mixture(arena: Arena, zero: Number, shape: Any, antennas: int) -> Mixture:
    """Room for `shape[-1]` components; a leading axis makes a stack of mixtures."""
    components = table(arena, Component(zero.real, zero_matrix(zero)), shape)
    return Mixture(components, table(arena, zero_mean(zero), (*shape, antennas)), antennas)


@inline
def layer(stack: Mixture, index: int) -> Mixture:
    return Mixture(stack.components[index], stack.means[index], stack.antennas)


@inline
def set_to_prior(mixture: Mixture) -> int:
    blank = filled(mixture.components[0], 0)
    mixture.components[0] = Component(blank.log_weight, prior_covariance(blank.covariance))
    for antenna in range(mixture.antennas):
        mixture.means[0][antenna] = filled(mixture.means[0][antenna], 0)
    return 1


@inline
def copy(source: Mixture, count: int, target: Mixture) -> None:
    for j in range(count):
        target.components[j] = source.components[j]
        for antenna in range(source.antennas):
            target.means[j][antenna] = source.means[j][antenna]


@inline
def take_means(source: Mixture, count: int, index: Lanes, means: Table) -> None:
    """Copy the means of component `index`, which differs by lane."""
    for antenna in range(source.antennas):
        mean, j_lanes = source.means[0][antenna], filled(index, 0)
        for j in range(1, count):
            j_lanes += 1
            mean = select(index == j_lanes, source.means[j][antenna], mean)
        means[antenna] = mean


@inline
def take(source: Mixture, count: int, index: Lanes, target: Mixture, slot: int) -> None:
    """Copy component `index`, which differs by lane, into `slot` of the target."""
    component = source.components[0]
    for j in range(1, count):
        component = select(index == j, source.components[j], component)
    target.components[slot] = component
    take_means(source, count, index, target.means[slot])


@record
@dataclass(frozen=True)
class Leader:
    """The greatest of the scores seen so far, its index, and how many have been seen."""

    score: Lanes
    index: Lanes
    seen: Lanes


@formula
def no_leader(like: Lanes) -> Leader:
    return Leader(like.lift(-math.inf), like.lift(0), like.lift(0))


@formula
def challenged(leader: Leader, score: Lanes) -> Leader:
    index = select(score > leader.score, leader.seen, leader.index)
    return Leader(maximum(score, leader.score), index, leader.seen + 1)


@inline
def next_greatest(scores: Table, count: int, last: Lanes) -> Leader:
    """Strike out the score at index `last`, if there is one, and find the greatest that is left."""
    leader = no_leader(last)
    for j in range(count):
        scores[j] = select(leader.seen == last, filled(last, -math.inf), scores[j])
        leader = challenged(leader, scores[j])
    return leader


@inline
def greatest_log_weight(mixture: Mixture, first: int, stride: int, count: int) -> Lanes:
    greatest = mixture.components[first].log_weight
    for j in range(1, count):
        greatest = maximum(greatest, mixture.components[first + j * stride].log_weight)
    return greatest
