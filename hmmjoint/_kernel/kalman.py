"""A sample y = u . h + n on one group of antennas, where the symbols u are given."""

from collections.abc import Sequence

from hmmjoint._kernel.evidence import Evidence
from hmmjoint._kernel.mixture import Gaussian
from hmmjoint._simd.algebra import (
    Hermitian,
    Vector,
    add_scaled,
    conjugated,
    picked,
    scaled,
    sum_of_products,
)
from hmmjoint._simd.elementary import log, maximum
from hmmjoint._simd.lanes import Lanes, Number
from hmmjoint._simd.tracing import Count


class Kalman:
    """`entries` are the state's channels. A part's `gram` sums v v^H over its antennas, where v is
    the sample followed by the channels' means.
    """

    def __init__(self, evidence: Evidence, entries: Sequence[int]) -> None:
        self.evidence, self.entries = evidence, entries

    def variance(self, part: Gaussian, u: Vector, noise: Lanes) -> Lanes:
        """Of the predicted sample."""
        return maximum(part.covariance.block(self.entries).form(u, noise), noise)

    def log_density(self, part: Gaussian, gram: Hermitian, u: Vector, noise: Lanes) -> Lanes:
        """Less pi^-antennas."""
        s, heard = self.variance(part, u, noise), self.evidence.noise.heard
        miss = gram.form((-1, *u))  # the sum of |y - u . m|^2
        return -miss * (heard / s) - (heard * part.antennas.length) * log(s)

    def residual(self, mean: Vector, u: Vector, r: Count) -> Number:
        return sum_of_products((-x for x in u), picked(mean, self.entries), self.evidence.y(r))

    def covariance_with_sample(self, p: Hermitian, u: Vector) -> Vector:
        rows = range(len(p))
        return tuple(sum_of_products((p[i, c] for c in self.entries), conjugated(u)) for i in rows)

    def updated(self, part: Gaussian, u: Vector, noise: Lanes) -> Gaussian:
        p, heard = part.covariance, self.evidence.noise.heard
        k = self.covariance_with_sample(p, u)
        precision = heard / maximum(sum_of_products(u, picked(k, self.entries), noise).real, noise)
        gain = scaled(k, precision)
        shrunk, least = p.add_outer(scaled(gain, -1.0), k), noise * precision

        def entry(i: int, j: int) -> Number:  # rounding must not take a variance below its bound
            return maximum(shrunk[i, i], p[i, i] * least) if i == j else shrunk[i, j]

        def mean(r: Count) -> Vector:
            m = part.mean(r)
            return add_scaled(m, gain, self.residual(m, u, r))

        return Gaussian(part.antennas, Hermitian.of(len(p), entry), mean)
