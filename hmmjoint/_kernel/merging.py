"""Cut a mixture down: cluster its components around seeds, and match each cluster's moments."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from hmmjoint._kernel.job import Job, Shape
from hmmjoint._kernel.mixture import DEAD, Gaussian, Leader, Mixture, zero_vector
from hmmjoint._kernel.symmetry import aligned, best_rotation, rotated, zero_overlap
from hmmjoint._simd.algebra import (
    Vector,
    add_scaled,
    identity,
    scaled,
    sum_of_products,
)
from hmmjoint._simd.control import Variable, any_lane, fold, loop, repeat, select
from hmmjoint._simd.elementary import abs2, conj, exp, log, sqrt
from hmmjoint._simd.lanes import Lanes, Mask, add_product, lanes
from hmmjoint._simd.records import filled
from hmmjoint._simd.tables import Choice, Table
from hmmjoint._simd.tracing import Count, Index

_WIDEST = 100.0  # times the prior's variance


class Nearest(NamedTuple):
    """A child's nearest seed so far."""

    distance: Lanes  # squared
    seed: Lanes
    overlaps: Vector  # for each user, the inner product of their means


class Merger:
    """Takes the children one by one, and gives back a smaller mixture.

    The first seed is the heaviest child. Each further one has the greatest w d^8, where d is the
    distance from its means to its nearest seed's, in standard deviations. The high power
    keeps alive the light but distant components that a later pilot may prove right. Seeds are
    added for as long as that score is above the tolerance.
    """

    def __init__(self, job: Job, shape: Shape, antennas: Count) -> None:
        n, self.job, self.shape, self.antennas = job.budget.children, job, shape, antennas
        self.children = Mixture(shape, n, antennas)
        self._weights, self._roots, self._energies = (Table(lanes(0), n) for _ in range(3))
        overlaps = tuple(map(zero_overlap, shape.rotations))
        self._nearest = Table(Nearest(lanes(0), lanes(0), overlaps), n)
        self._seed = Table(zero_vector(self.children.size), antennas)
        self._heaviest = Variable(Leader.none())

    @property
    def _metric(self) -> Vector:
        return tuple(lanes(self.job.dynamics.metric[i]) for i in range(self.children.size))

    def add(self, c: Index, child: Gaussian) -> None:
        children, metric = self.children, self._metric
        children[c] = child
        self._roots[c] = root = exp(child.log_weight * 0.25)
        alive = child.log_weight > root.precision.least_exponent
        self._weights[c] = select(alive, abs2(abs2(root)), 0)
        self._energies[c] = fold(
            self.antennas,
            0.0,
            lambda e, r: sum_of_products(metric, map(abs2, children.means[c, r]), e),
        )
        self._nearest[c] = filled(self._nearest.like, math.inf)
        self._heaviest.value = select(c == 0, Leader.none(), self._heaviest.value).challenged(
            root, c
        )

    def clusters(
        self, count: Index, limit: Index, noise: Lanes, merged: Mixture
    ) -> Iterator[Index]:
        """A loop that writes each cluster's Gaussian into `merged`, and yields its index."""
        n_seeds = self._find_seeds(count, limit, noise)
        for c in loop(count):
            self._align(c)
        for k in loop(n_seeds):
            self._match_moments(count, k, merged)
            yield k

    def _find_seeds(self, count: Index, limit: Index, noise: Lanes) -> Index:
        leader, n_seeds = Variable(self._heaviest.value), Variable(0)
        p = self.children.covariances[Choice(leader.value.index, count)]
        q = self.job.dynamics.innovation
        errors = (p[i, i] + q[0, i, i].real for i in range(len(p)))
        variance = sum_of_products(self._metric, errors, noise * self.job.budget.knobs[0])
        enough = sqrt(sqrt(lanes(self.job.budget.tolerance))) * variance * self.job.budget.knobs[1]
        wanted = Variable(leader.value.score > DEAD)
        with repeat() as only_while:
            seed = Choice(leader.value.index, count)
            leader.value = self._attract(count, seed, n_seeds.value, wanted.value)
            n_seeds.value += 1
            wanted.value &= leader.value.score > enough
            only_while(any_lane(wanted.value) & (n_seeds.value < limit))
        return n_seeds.value

    def _attract(self, count: Index, seed: Choice, k: Index, wanted: Mask) -> Leader:
        """Give seed `k` the children that are nearest to it, and find the next seed.

        |m - s|^2 is expanded, so that each user's rotation is settled by one inner product.
        """
        means, metric, orders = self.children.means, self._metric, self.shape.rotations
        for r in loop(self.antennas):
            self._seed[r] = tuple(s * (2 * w) for s, w in zip(means[seed, r], metric, strict=True))
        energy, leader = select(wanted, self._energies[seed], math.inf), Variable(Leader.none())
        for c in loop(count):

            def add_antenna(totals: Vector, r: Count, c: Index = c) -> Vector:
                sums = list(totals)
                for user, s, m in zip(self.shape.owners, self._seed[r], means[c, r], strict=True):
                    sums[user] = add_product(sums[user], s, conj(m))
                return tuple(sums)

            overlaps = fold(self.antennas, self._nearest.like.overlaps, add_antenna)
            distance = energy + self._energies[c] - sum(map(aligned, overlaps, orders))
            here, before = Nearest(distance, lanes(k), overlaps), self._nearest[c]
            self._nearest[c] = nearest = select(distance < before.distance, here, before)
            leader.value = leader.value.challenged(self._roots[c] * nearest.distance, c)
        return leader.value

    def _align(self, c: Index) -> None:
        """Rotate a child towards its seed, and turn its covariance into its second moment."""
        rotations = tuple(map(best_rotation, self._nearest[c].overlaps, self.shape.rotations))
        children, share = self.children, 1 / lanes(self.antennas)
        child = rotated(children[c], rotations, self.shape.owners)
        moment = Variable(children.covariances.like)
        moment.value = child.covariance
        for r in loop(self.antennas):
            children.means[c, r] = m = child.mean(r)
            moment.value = moment.value.add_outer(scaled(m, share), m)
        children.covariances[c] = moment.value

    def _match_moments(self, count: Index, k: Index, merged: Mixture) -> None:
        """One Gaussian for cluster `k`. The spread of the means is averaged over antennas."""
        children, shares = self.children, self._roots
        mass, moment = Variable(0.0), Variable(children.covariances.like)
        for c in loop(count):
            shares[c] = share = select(self._nearest[c].seed == k, self._weights[c], 0)
            mass.value += share
            moment.value = moment.value.add_scaled(children.covariances[c], share)
        alive = mass.value > 0
        scale = select(alive, 1 / mass.value, 0)
        moment.value *= scale
        for r in loop(self.antennas):
            total = fold(
                count,
                children.means.like,
                lambda total, c, r=r: add_scaled(total, children.means[c, r], shares[c]),  # type: ignore[misc]
            )
            merged.means[k, r] = m = scaled(total, scale)
            moment.value = moment.value.add_outer(scaled(m, -1 / lanes(self.antennas)), m)
        merged.log_weights[k] = select(alive, log(mass.value), DEAD)
        for i in range(children.size):  # a wild sample leaves only rounding errors
            alive &= abs(moment.value[i, i]) < _WIDEST
        merged.covariances[k] = select(alive, moment.value, identity(children.size))
