"""Gaussian mixtures in scratch memory. Every lane has the same number of components.

Given the symbols, the antennas are independent and share one covariance. A lane that needs fewer
components holds dead ones, of log-weight -inf.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from hmmjoint._kernel.job import Shape
from hmmjoint._simd.algebra import Hermitian, Vector, identity, picked
from hmmjoint._simd.control import loop, select
from hmmjoint._simd.elementary import maximum
from hmmjoint._simd.lanes import Complex, Lanes, Number, lanes
from hmmjoint._simd.tables import Table
from hmmjoint._simd.tracing import Count

DEAD = -math.inf


def zero_number(is_complex: bool = True) -> Number:
    return Complex(lanes(0), lanes(0)) if is_complex else lanes(0)


def zero_vector(size: int) -> Vector:
    return (zero_number(),) * size


def zero_matrix(size: int, shape: Shape) -> Hermitian:
    return Hermitian.of(size, lambda *_: zero_number(shape.is_complex))


class Gaussian(NamedTuple):
    """A weighted component. Its means come one per antenna, and are found when asked for."""

    log_weight: Lanes
    covariance: Hermitian
    mean: Callable[[Count], Vector]

    def marginal(self, entries: Sequence[int]) -> "Gaussian":
        covariance = self.covariance.block(entries)
        return Gaussian(self.log_weight, covariance, lambda r: picked(self.mean(r), entries))


def prior(size: int, log_weight: Any) -> Gaussian:
    return Gaussian(log_weight, identity(size), lambda _: (0,) * size)


class Mixture:
    """Room for `count` components. The number in use is kept by the caller."""

    def __init__(self, shape: Shape, count: Count, antennas: Count) -> None:
        self.shape, self.antennas, self.size = shape, antennas, sum(shape.orders)
        self.log_weights = Table(lanes(0), count)
        self.covariances = Table(zero_matrix(self.size, shape), count)
        self.means = Table(zero_vector(self.size), count, antennas)

    def __getitem__(self, j: Any) -> Gaussian:
        return Gaussian(self.log_weights[j], self.covariances[j], lambda r: self.means[j, r])

    def __setitem__(self, j: Count, component: Gaussian) -> None:
        self.log_weights[j], self.covariances[j] = component.log_weight, component.covariance
        for r in loop(self.antennas):
            self.means[j, r] = component.mean(r)


class Leader(NamedTuple):
    """The greatest of the scores seen so far, and where it was."""

    score: Lanes
    place: Lanes

    @staticmethod
    def none() -> "Leader":
        return Leader(lanes(DEAD), lanes(0))

    def challenged(self, score: Lanes, index: Count) -> "Leader":
        return Leader(
            maximum(score, self.score), select(score > self.score, lanes(index), self.place)
        )
