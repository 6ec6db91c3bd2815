"""Gaussian mixtures in scratch memory. Every lane has the same number of components.

Given the symbols, the antennas are independent and share one covariance. Where there are
subspaces, they are in groups with a covariance each. A lane that needs fewer components holds dead
ones, of log-weight -inf.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from hmmjoint._kernel.job import Shape
from hmmjoint._simd.algebra import (
    Hermitian,
    Matrix,
    Vector,
    identity,
    picked,
    times,
    zero_matrix,
    zero_vector,
)
from hmmjoint._simd.control import Span, loop, select
from hmmjoint._simd.elementary import maximum
from hmmjoint._simd.lanes import Lanes, lanes
from hmmjoint._simd.tables import Table
from hmmjoint._simd.tracing import Count

DEAD = -math.inf


def groups(shape: Shape, antennas: Count) -> tuple[Span, ...]:
    """The antennas that share a covariance: those of each subspace, and the rest."""
    edges: list[Any] = [*itertools.accumulate(map(len, shape.subspaces), initial=0), antennas]
    return tuple(Span(start, end - start) for start, end in itertools.pairwise(edges))


class Gaussian(NamedTuple):
    """The state on a group of antennas. Each has its own mean, which is found when asked for."""

    antennas: Span
    covariance: Hermitian
    mean: Callable[[Count], Vector]

    def marginal(self, entries: Sequence[int]) -> "Gaussian":
        covariance = self.covariance.block(entries)
        return Gaussian(self.antennas, covariance, lambda r: picked(self.mean(r), entries))

    def transformed(self, a: Matrix) -> "Gaussian":
        covariance = self.covariance.transformed(a)
        return Gaussian(self.antennas, covariance, lambda r: times(a, self.mean(r)))


class Component(NamedTuple):
    log_weight: Lanes
    parts: tuple[Gaussian, ...]  # one for each group of antennas

    def scaled(self, log_factor: Lanes) -> "Component":
        return self._replace(log_weight=self.log_weight + log_factor)

    def map(self, function: Callable[..., Gaussian], *arguments: Any) -> "Component":
        return self._replace(parts=tuple(function(part, *arguments) for part in self.parts))


class Mixture:
    """Room for `count` components. The number in use is kept by the caller."""

    def __init__(self, shape: Shape, count: Count, antennas: Count) -> None:
        self.shape, self.antennas, self.size = shape, antennas, sum(shape.orders)
        self.groups = groups(shape, antennas)
        self.log_weights = Table(lanes(0), count)
        self.covariances = [
            Table(zero_matrix(self.size, shape.is_complex), count) for _ in self.groups
        ]
        self.means = Table(zero_vector(self.size), count, antennas)

    def __getitem__(self, j: Any) -> Component:
        parts = (
            Gaussian(group, covariances[j], lambda r: self.means[j, r])
            for group, covariances in zip(self.groups, self.covariances, strict=True)
        )
        return Component(self.log_weights[j], tuple(parts))

    def __setitem__(self, j: Count, component: Component) -> None:
        self.log_weights[j] = component.log_weight
        for covariances, part in zip(self.covariances, component.parts, strict=True):
            covariances[j] = part.covariance
        for part in component.parts:
            for r in loop(part.antennas):
                self.means[j, r] = part.mean(r)

    def prior(self, log_weight: Any) -> Component:
        parts = (Gaussian(g, identity(self.size), lambda _: (0,) * self.size) for g in self.groups)
        return Component(log_weight, tuple(parts))


class Leader(NamedTuple):
    """An argmax: the greatest of the scores seen so far, and where it was."""

    score: Lanes
    place: Lanes

    @staticmethod
    def none() -> "Leader":
        return Leader(lanes(DEAD), lanes(0))

    def challenged(self, score: Lanes, index: Count) -> "Leader":
        return Leader(
            maximum(score, self.score), select(score > self.score, lanes(index), self.place)
        )
