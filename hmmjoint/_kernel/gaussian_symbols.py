"""A sample with Gaussian symbols in it. Such a user sends u + sigma z, with z ~ CN(0, 1).

Given the channels' means, the whole sample tells z, and that gives a child's weight. The first
group of antennas spans those users' channels. Inside it they are noise, of covariance
V = t I + M M^H, where M has their means times sigma. Outside it the update is Kalman's.
"""

from collections.abc import Sequence
from typing import NamedTuple

from hmmjoint._kernel.evidence import Evidence
from hmmjoint._kernel.job import ANY_PHASE, Shape
from hmmjoint._kernel.kalman import Child, Kalman, bounded
from hmmjoint._kernel.mixture import Component, Gaussian, Mixture
from hmmjoint._kernel.symmetry import phase
from hmmjoint._simd.algebra import (
    Factors,
    Hermitian,
    Vector,
    add_scaled,
    conjugated,
    difference,
    factorised,
    identity,
    picked,
    scaled,
    sum_of_products,
)
from hmmjoint._simd.control import any_lane, fold, loop, when
from hmmjoint._simd.elementary import abs2, conj, log, maximum, minimum, sqrt
from hmmjoint._simd.lanes import Lanes, lanes
from hmmjoint._simd.tracing import Count, Index, index

# A search over random links set these, for the least log-loss.
_RIDGE = 0.3  # of the channels' variance, in the regression for z
_DAMPING = 0.2  # one loud sample can grow a channel by at most the inverse of this
_TURNING = 2.0  # times one turn's effect, since successive turns of the subspace add up
_IN_THE_MEAN = 0.65  # the least share of a channel's power; a Rayleigh variable's is pi / 4


class Posterior(NamedTuple):
    """Of z, given the channels' means and white noise of a variance t for each group."""

    precisions: Vector  # 1 / t
    factors: Factors  # of I plus the sum of M^H M / t
    mean: Vector
    covariance: Hermitian
    explained: Lanes  # of the sum of |y - u . m|^2 / t


class GaussianSymbols(Kalman):
    def __init__(self, evidence: Evidence, shape: Shape) -> None:
        super().__init__(evidence, shape)
        self.users = shape.gaussian_users
        self.entries = picked(shape.channels, self.users)

    def log_density(self, parent: Component, grams: Sequence[Hermitian], u: Vector) -> Lanes:
        z = self._as_noise(parent, grams, u, self._as_regressors(parent, grams, u))
        total = z.explained - z.factors.log_determinant
        for part, gram, precision in zip(parent.parts, grams, z.precisions, strict=True):
            total += log(precision) * part.antennas.length - gram.form((-1, *u)) * precision
        return total * self.evidence.noise.heard

    def child(self, parent: Component, grams: Sequence[Hermitian], u: Vector) -> Child:
        before, *outside = parent.parts
        z = self._as_regressors(parent, grams, u)
        noise = self._as_noise(parent, grams, u, z)
        parts = [after := self._updated_inside(before, grams[0], u, noise)]
        for part, gram in zip(outside, grams[1:], strict=True):
            updated = self._updated(part, self._with(u, z), self._noise(part, gram, z))
            parts.append(updated.transformed(self._tilt(before, after, z)))
        return Child(parent._replace(parts=tuple(parts)), self._with(u, noise))

    @property
    def _sigmas(self) -> Vector:
        e = self.evidence
        return tuple(e.users[k].deviation.value * e.noise.heard for k in self.users)

    def _times_sigma(self, v: Vector) -> Vector:
        return tuple(x * sigma for x, sigma in zip(v, self._sigmas, strict=True))

    def _variances(self, part: Gaussian) -> Vector:
        """Of the entries of M."""
        variances = tuple(part.covariance[i, i] for i in self.entries)
        return self._times_sigma(self._times_sigma(variances))

    def _with(self, u: Vector, z: Posterior) -> Vector:
        moves = dict(zip(self.users, self._times_sigma(z.mean), strict=True))
        return tuple(x + moves.get(k, 0) for k, x in enumerate(u))

    def _posterior(self, grams: Sequence[Hermitian], u: Vector, ts: Sequence[Lanes]) -> Posterior:
        n, sigma, at = len(self.users), self._sigmas, [1 + k for k in self.users]
        precisions, total = tuple(1 / t for t in ts), Hermitian.of(len(grams[0]), lambda *_: 0)
        for gram, precision in zip(grams, precisions, strict=True):
            total = total.add_scaled(gram, precision)
        normal = Hermitian.of(n, lambda i, j: total[at[j], at[i]] * (sigma[i] * sigma[j]))
        drive = self._times_sigma(tuple(-sum_of_products((-1, *u), total.column(i)) for i in at))
        factors = factorised(normal + identity(n))
        w, axes = factors.forward(drive), [factors.forward(row) for row in identity(n).rows]
        mean, covariance = factors.backward(factors.divided(w)), factors.inners(axes, axes)
        return Posterior(precisions, factors, mean, covariance, factors.inner(w, w).real)

    def _blurred(self, part: Gaussian, u: Vector) -> Lanes:
        """The noise, with the errors in all the channels."""
        return self._variance(part, u, sum(self._variances(part), self.evidence.noise.variance))

    def _as_regressors(self, parent: Component, grams: Sequence[Hermitian], u: Vector) -> Posterior:
        """Errors in the channels inside only rescale z, which the channels outside take up."""
        inside, *outside = parent.parts
        t = self.evidence.noise.variance + _RIDGE * sum(self._variances(inside))
        return self._posterior(grams, u, [t, *(self._blurred(part, u) for part in outside)])

    def _as_noise(
        self, parent: Component, grams: Sequence[Hermitian], u: Vector, z: Posterior
    ) -> Posterior:
        """Errors in the channels outside count in proportion to the regressors `z`."""
        (inside, *outside), noise = parent.parts, self.evidence.noise.variance
        unknown = z.covariance.diagonal
        floors = (sum_of_products(unknown, self._variances(p), noise) for p in outside)
        ts = (self._variance(p, self._with(u, z), t) for p, t in zip(outside, floors, strict=True))
        return self._posterior(grams, u, [self._blurred(inside, u), *ts])

    def _noise(self, outside: Gaussian, gram: Hermitian, z: Posterior) -> Lanes:
        """What is not known of z adds to it."""
        share = 1 / lanes(outside.antennas.length)
        entries = zip(self.users, self.entries, strict=True)
        powers = tuple(gram[1 + k, 1 + k] * share + outside.covariance[i, i] for k, i in entries)
        unknown = self._times_sigma(self._times_sigma(z.covariance.diagonal))
        return sum_of_products(unknown, powers, self.evidence.noise.variance)

    def _updated_inside(self, part: Gaussian, gram: Hermitian, u: Vector, z: Posterior) -> Gaussian:
        """m gains P times the gradient of the log-density, and P loses P J P for information J."""
        p, n, filled_in = part.covariance, len(self.users), self._with(u, z)
        precision = self.evidence.noise.heard * z.precisions[0]
        lost = minimum((n - sum(z.covariance.diagonal)) / lanes(part.antennas.length), 1)
        information = (1 - lost) * precision  # the mean eigenvalue of V^-1
        k = self._covariance_with_sample(p, u)
        shrunk = p.add_outer(scaled(k, -information), k)
        columns = [scaled(p.column(i), s) for i, s in zip(self.entries, self._sigmas, strict=True)]
        for column, variance in zip(columns, z.covariance.diagonal, strict=True):
            # The sample's power tells a modulus. The phase counts as told too, as it can't matter.
            told = information * (1 - variance) * (1 + 1 / n)
            shrunk = shrunk.add_outer(scaled(column, -told), column)
        miss = maximum(gram.form((-1, *filled_in)), 0)
        step = precision / (1 + _DAMPING * miss * abs2(precision) * sum(self._variances(part)))

        def mean(r: Count) -> Vector:
            m = part.mean(r)
            e, row = self._residual(m, filled_in, r), self._times_sigma(picked(m, self.entries))
            m = add_scaled(m, k, e * precision)
            for i, column in enumerate(columns):
                gradient = conj(z.mean[i]) * e - sum_of_products(row, z.covariance.column(i))
                m = add_scaled(m, column, gradient * step)
            return m

        least = self.evidence.noise.variance * precision
        return Gaussian(part.antennas, bounded(shrunk, p, least), mean)

    def _tilt(self, before: Gaussian, after: Gaussian, z: Posterior) -> tuple[Vector, ...]:
        """I + D M^-1, for the means' move D inside. It acts on the state outside.

        The move was along the true subspace, whose tilt is the users' channels outside, over M.
        """
        pulls: list[Vector] = [(0,) * len(self.users)] * len(before.covariance)  # M^H D
        for r in loop(before.antennas):
            m = before.mean(r)
            row, moves = self._times_sigma(picked(m, self.entries)), difference(after.mean(r), m)
            pulls = [add_scaled(p, conjugated(row), d) for p, d in zip(pulls, moves, strict=True)]

        def row_of(unit: Vector, pull: Vector) -> Vector:
            solved = z.factors.solved(scaled(pull, z.precisions[0]))
            tilt = dict(zip(self.entries, self._times_sigma(solved), strict=True))
            return tuple(x + tilt.get(j, 0) for j, x in enumerate(unit))

        return tuple(map(row_of, identity(len(pulls)).rows, pulls))


def fix_phases(message: Mixture, j: Index) -> None:
    """Take each channel of free phase as positive on one axis, so that its mean is not 0.

    At 0 no sample would move it.
    """
    shape = message.shape
    for r, k in enumerate(shape.gaussian_users):
        if shape.rotations[k] != ANY_PHASE:
            continue
        i = shape.channels[k]
        with when(index(message.antennas) > r):
            p, m = message.covariances[0][j], message.means[j, r]
            gained = maximum(_IN_THE_MEAN * (p[i, i] + abs2(m[i])) - abs2(m[i]), 0)
            with when(any_lane(gained > 0)):
                slope = scaled(p.column(i), 1 / p[i, i])
                move = phase(m[i]) * (sqrt(abs2(m[i]) + gained) - sqrt(abs2(m[i])))
                message.means[j, r] = add_scaled(m, slope, move)
                loss = gained / lanes(message.groups[0].length)
                message.covariances[0][j] = p.add_outer(scaled(slope, -loss), slope)


def with_turning(predicted: Component, before: Component, shape: Shape) -> Component:
    """As the subspace turns, some of the uncertainty inside it comes to lie outside."""
    entries = picked(shape.channels, shape.gaussian_users)
    inside, *outside = predicted.parts

    def add_power(total: Lanes, r: Count) -> Lanes:
        return sum((abs2(inside.mean(r)[i]) + inside.covariance[i, i] for i in entries), total)

    def widened(new: Gaussian, old: Gaussian) -> Gaussian:
        def add_move(total: Lanes, r: Count) -> Lanes:
            return sum(map(abs2, picked(difference(new.mean(r), old.mean(r)), entries)), total)

        sine2 = fold(new.antennas, 0.0, add_move) / fold(inside.antennas, 0.0, add_power)
        share = minimum(sine2 * (_TURNING / lanes(new.antennas.length)), 0.5)
        covariance = (new.covariance * (1 - share)).add_scaled(inside.covariance, share)
        return new._replace(covariance=covariance)

    return predicted._replace(parts=(inside, *map(widened, outside, before.parts[1:])))
