"""A sample that has Gaussian symbols in it. Such a user sends u + sigma z, with z ~ CN(0, 1).

The first group of antennas spans those users' channels, and there they are noise of covariance
V = t I + M M^H, where M holds their channels' means times sigma. That part of the sample also tells
z, so the rest is an ordinary Kalman update.
"""

from collections.abc import Sequence
from typing import NamedTuple

from hmmjoint._kernel.evidence import Evidence
from hmmjoint._kernel.job import ANY_PHASE, Shape
from hmmjoint._kernel.kalman import Kalman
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
from hmmjoint._simd.control import any_lane, loop, select, when
from hmmjoint._simd.elementary import abs2, conj, log, maximum, sqrt
from hmmjoint._simd.lanes import Lanes, lanes
from hmmjoint._simd.tracing import Count, Index

def T(e,i): return lanes(e.job.budget.knobs[i])

class Symbols(NamedTuple):
    """The posterior of z, given the first group's samples in white noise of variance t."""

    t: Lanes
    factors: Factors  # of M^H M + t I
    mean: Vector
    explained: Lanes  # how much of the residual's energy
    covariance: Hermitian


class GaussianUsers:
    def __init__(self, evidence: Evidence, shape: Shape) -> None:
        self.evidence, self.shape = evidence, shape
        self.kalman = Kalman(evidence, shape.channels)
        self.users = [k for k, is_gaussian in enumerate(shape.gaussian) if is_gaussian]
        self.entries = picked(shape.channels, self.users)

    @property
    def _sigmas(self) -> Vector:
        e = self.evidence
        return tuple(e.users[k].deviation.value * e.noise.heard for k in self.users)

    def _variances(self, part: Gaussian) -> Vector:
        """Of each user's channel, times sigma^2."""
        return tuple(part.covariance[i, i] * abs2(s) for i, s in zip(self.entries, self._sigmas))

    def _posterior(self, gram: Hermitian, u: Vector, t: Lanes) -> Symbols:
        n, sigma, at = len(self.users), self._sigmas, [1 + k for k in self.users]
        normal = Hermitian.of(n, lambda i, j: gram[at[j], at[i]] * (sigma[i] * sigma[j]))
        drive = (sum_of_products((-1, *u), gram.column(i)) * -s for i, s in zip(at, sigma))
        factors = factorised(normal.add_scaled(identity(n), t))
        w = factors.forward(tuple(drive))
        axes = [factors.forward(identity(n).column(k)) for k in range(n)]
        mean, explained = factors.backward(factors.divided(w)), factors.inner(w, w).real
        return Symbols(t, factors, mean, explained, factors.inners(axes, axes) * t)

    def _with(self, u: Vector, z: Symbols) -> Vector:
        moved = dict(zip(self.users, map(lambda x, s: x * s, z.mean, self._sigmas)))
        return tuple(x + moved.get(k, 0) for k, x in enumerate(u))

    def _inside(self, part: Gaussian, gram: Hermitian, u: Vector) -> Symbols:
        """Errors in all the channels count as noise."""
        noise = self.evidence.noise.variance + sum(self._variances(part))
        return self._posterior(gram, u, self.kalman.variance(part, u, noise))

    def _regressors(self, inside: Gaussian, gram: Hermitian, u: Vector) -> Symbols:
        noise = self.evidence.noise.variance + T(self.evidence,0) * sum(self._variances(inside))
        return self._posterior(gram, u, noise)

    def _noise_outside(self, part: Gaussian, gram: Hermitian, z: Symbols) -> Lanes:
        """What is not known of z adds to the noise."""
        noise, share = self.evidence.noise.variance, 1 / lanes(part.antennas.length)
        for i, (k, variance, sigma) in enumerate(zip(self.users, self._variances(part), self._sigmas)):
            noise += z.covariance[i, i] * (variance + gram[1 + k, 1 + k] * (abs2(sigma) * share))
        return noise

    def log_density(self, parent: Component, grams: Sequence[Hermitian], u: Vector) -> Lanes:
        inside = parent.parts[0]
        z = self._inside(inside, grams[0], u)
        total = (z.explained - grams[0].form((-1, *u))) / z.t - z.factors.log_determinant
        if not self.shape.subspaces:
            total -= lanes(inside.antennas.length - len(self.users)) * log(z.t)
        total *= self.evidence.noise.heard
        z = self._regressors(inside, grams[0], u)
        for part, gram in zip(parent.parts[1:], grams[1:], strict=True):
            noise = self._noise_outside(part, gram, z)
            total += self.kalman.log_density(part, gram, self._with(u, z), noise)
        return total

    def updated(self, parent: Component, grams: Sequence[Hermitian], u: Vector):
        before = parent.parts[0]
        z = self._inside(before, grams[0], u)
        parts = [self._updated_inside(before, grams[0], u, z)]
        regressors = self._regressors(before, grams[0], u)
        for part, gram in zip(parent.parts[1:], grams[1:], strict=True):
            noise = self._noise_outside(part, gram, regressors)
            outside = self.kalman.updated(part, self._with(u, regressors), noise)
            parts.append(self._tilted(outside, before, parts[0], regressors))
        return Component(parent.log_weight, tuple(parts)), self._with(u, z)

    def _updated_inside(self, part: Gaussian, gram: Hermitian, u: Vector, z: Symbols) -> Gaussian:
        """The mean moves by P times the gradient of the log-density, and P shrinks by P J P."""
        p, n, sigmas, full = part.covariance, len(self.users), self._sigmas, self._with(u, z)
        precision = self.evidence.noise.heard / z.t
        spare = sum(z.covariance[i, i] for i in range(n)) - n
        information = (1 + spare / lanes(part.antennas.length)) * precision  # tr V^-1, per antenna
        k = self.kalman.covariance_with_sample(p, u)
        shrunk = p.add_outer(scaled(k, -information), k)
        columns = [scaled(p.column(i), sigma) for i, sigma in zip(self.entries, sigmas)]
        for i, column in enumerate(columns):
            known = information * (1 - z.covariance[i, i]) * T(self.evidence,1)
            shrunk = shrunk.add_outer(scaled(column, -known), column)
        surprise = maximum(gram.form((-1, *full)), 0) * abs2(precision) * sum(self._variances(part))
        step = precision / (1 + T(self.evidence,2) * surprise)

        def mean(r: Count) -> Vector:
            m = part.mean(r)
            e = self.kalman.residual(m, full, r)
            own = tuple(m[i] * sigma for i, sigma in zip(self.entries, sigmas))
            m = add_scaled(m, k, e * precision)
            for i, column in enumerate(columns):
                gradient = conj(z.mean[i]) * e - sum_of_products(own, z.covariance.column(i))
                m = add_scaled(m, column, gradient * step)
            return m

        return Gaussian(part.antennas, shrunk, mean)

    def _tilted(self, outside: Gaussian, before: Gaussian, after: Gaussian, z: Symbols) -> Gaussian:
        size, sigmas = len(outside.covariance), self._sigmas
        pulls = [(0,) * len(self.users)] * size  # [entry][user]: M^H times the move
        for r in loop(before.antennas):
            m = before.mean(r)
            own = tuple(conj(m[i]) * s for i, s in zip(self.entries, sigmas))
            pulls = [add_scaled(p, own, d) for p, d in zip(pulls, difference(after.mean(r), m))]
        rows = []
        for i, pull in enumerate(pulls):
            solved = z.factors.backward(z.factors.divided(z.factors.forward(pull)))
            tilt = {j: x * (s*T(self.evidence,3)) for j, x, s in zip(self.entries, solved, sigmas)}
            rows.append(tuple(int(i == j) + tilt.get(j, 0) for j in range(size)))
        return outside.transformed(tuple(rows))

    def fix_phases(self, message: Mixture, j: Index) -> None:
        """A channel whose phase is free may be taken as positive on one antenna."""
        count = message.groups[0].length
        for r, (k, i) in enumerate(zip(self.users, self.entries)):
            if self.shape.rotations[k] != ANY_PHASE:
                continue
            with when(message.antennas > r):
                p, m = message.covariances[0][j], message.means[j, r]
                gained = maximum(T(self.evidence,4) * (p[i, i] + abs2(m[i])) - abs2(m[i]), 0)
                with when(any_lane(gained > 0)):
                    slope = scaled(p.column(i), 1 / p[i, i])
                    move = phase(m[i]) * (sqrt(abs2(m[i]) + gained) - sqrt(abs2(m[i])))
                    message.means[j, r] = add_scaled(m, slope, move)
                    message.covariances[0][j] = p.add_outer(scaled(slope, -gained / lanes(count)), slope)
