"""A sample y = u . h + n on one group of antennas, where the symbols u are given.

A group's `gram` sums v v^H over its antennas, where v is the sample and then the channels' means.
"""

from collections.abc import Sequence
from typing import NamedTuple

from hmmjoint._kernel.evidence import Evidence
from hmmjoint._kernel.job import Shape
from hmmjoint._kernel.mixture import Component, Gaussian
from hmmjoint._simd.algebra import (
    Hermitian,
    Vector,
    add_scaled,
    conjugated,
    picked,
    scaled,
    sum_of_products,
    zero_matrix,
)
from hmmjoint._simd.control import fold
from hmmjoint._simd.elementary import log, maximum
from hmmjoint._simd.lanes import Lanes, Number
from hmmjoint._simd.tracing import Count


class Child(NamedTuple):
    component: Component
    symbols: Vector


def bounded(shrunk: Hermitian, before: Hermitian, least_share: Lanes) -> Hermitian:
    """Rounding must not take a variance below its bound."""

    def entry(i: int, j: int) -> Number:
        return maximum(shrunk[i, i], before[i, i] * least_share) if i == j else shrunk[i, j]

    return Hermitian.of(len(shrunk), entry)


class Kalman:
    """Log-densities are less pi^-antennas."""

    def __init__(self, evidence: Evidence, shape: Shape) -> None:
        self.evidence, self.shape = evidence, shape

    def log_density(self, parent: Component, grams: Sequence[Hermitian], u: Vector) -> Lanes:
        noise, parts = self.evidence.noise.variance, zip(parent.parts, grams, strict=True)
        terms: list[Lanes] = [self._log_density(part, gram, u, noise) for part, gram in parts]
        return sum(terms[1:], terms[0])

    def child(self, parent: Component, grams: Sequence[Hermitian], u: Vector) -> Child:
        return Child(parent.map(self._updated, u, self.evidence.noise.variance), u)

    def gram(self, part: Gaussian) -> Hermitian:
        def add_antenna(total: Hermitian, r: Count) -> Hermitian:
            v = (self.evidence.y(r), *picked(part.mean(r), self.shape.channels))
            return total.add_outer(v, v)

        nothing = zero_matrix(1 + len(self.shape.orders), self.shape.is_complex)
        return fold(part.antennas, nothing, add_antenna)

    def _variance(self, part: Gaussian, u: Vector, noise: Lanes) -> Lanes:
        """Of the predicted sample."""
        return maximum(part.covariance.block(self.shape.channels).form(u, noise), noise)

    def _log_density(self, part: Gaussian, gram: Hermitian, u: Vector, noise: Lanes) -> Lanes:
        s, heard = self._variance(part, u, noise), self.evidence.noise.heard
        miss = gram.form((-1, *u))  # the sum of |y - u . m|^2
        return -miss * (heard / s) - (heard * part.antennas.length) * log(s)

    def _residual(self, mean: Vector, u: Vector, r: Count) -> Number:
        channels = picked(mean, self.shape.channels)
        return sum_of_products((-x for x in u), channels, self.evidence.y(r))

    def _covariance_with_sample(self, p: Hermitian, u: Vector) -> Vector:
        rows = ((p[i, c] for c in self.shape.channels) for i in range(len(p)))
        return tuple(sum_of_products(row, conjugated(u)) for row in rows)

    def _updated(self, part: Gaussian, u: Vector, noise: Lanes) -> Gaussian:
        p = part.covariance
        k = self._covariance_with_sample(p, u)
        s = sum_of_products(u, picked(k, self.shape.channels), noise).real
        precision = self.evidence.noise.heard / maximum(s, noise)
        gain = scaled(k, precision)

        def mean(r: Count) -> Vector:
            m = part.mean(r)
            return add_scaled(m, gain, self._residual(m, u, r))

        shrunk = p.add_outer(scaled(gain, -1.0), k)
        return Gaussian(part.antennas, bounded(shrunk, p, noise * precision), mean)
