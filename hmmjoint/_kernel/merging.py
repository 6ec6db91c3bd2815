"""Cut a mixture down: cluster its components around seeds, and match each cluster's moments."""

import math
from functools import partial
from typing import NamedTuple

from hmmjoint._kernel.job import FORWARD, Job, Shape
from hmmjoint._kernel.mixture import DEAD, Gaussian, Leader, Mixture, zero_vector
from hmmjoint._kernel.symmetry import aligned, best_rotation, rotated, zero_overlap
from hmmjoint._simd.algebra import Vector, add_scaled, identity, scaled, sum_of_products
from hmmjoint._simd.control import Variable, any_lane, fold, loop, repeat, select
from hmmjoint._simd.elementary import abs2, conj, exp, log, minimum, sqrt
from hmmjoint._simd.lanes import Lanes, Mask, add_product, lanes
from hmmjoint._simd.records import filled
from hmmjoint._simd.tables import Choice, Table
from hmmjoint._simd.tracing import Count, Index

_WIDEST, _RESOLVED = 100.0, 1e4  # a variance and a second moment, over the prior's


class Nearest(NamedTuple):
    """A child's nearest seed so far."""

    distance: Lanes  # squared
    seed: Lanes
    overlaps: Vector  # for each user, the inner product of their means


class Merger:
    """Takes the children one by one, and gives back a smaller mixture.

    Merging a child of weight w into a seed d standard deviations away costs w d^4: the mean and the
    covariance survive, and the fourth moment does not. The first seed is the heaviest child, and
    each further one the child that would cost most, for as long as that is over the budget's limit.
    The limit grows with the number of seeds, as the time does.
    """

    def __init__(self, job: Job, shape: Shape, antennas: Count) -> None:
        n, self.job, self.shape, self.antennas = job.budget.children, job, shape, antennas
        self.children = Mixture(shape, n, antennas)
        self._roots, self._shares, self._energies = (Table(lanes(0), n) for _ in range(3))
        overlaps = tuple(map(zero_overlap, shape.rotations))
        self._nearest = Table(Nearest(lanes(0), lanes(0), overlaps), n)
        self._seed = Table(zero_vector(self.children.size), antennas)
        self._metric = tuple(lanes(job.dynamics.metric[i]) for i in range(self.children.size))

    def merge(self, count: Index, limit: Index, noise: Lanes, merged: Mixture) -> Index:
        """Write up to `limit` Gaussians for the first `count` children, and return how many."""
        heaviest = fold(count, Leader.none(), lambda best, c: best.challenged(self._prepare(c), c))
        n_seeds = self._find_seeds(count, heaviest, limit, noise)
        for c in loop(count):
            self._align(c)
        for k in loop(n_seeds):
            self._match_moments(count, k, merged)
        return n_seeds

    def _prepare(self, c: Index) -> Lanes:
        """Returns the root of the child's weight, which is 0 where the weight would underflow."""
        child = self.children[c]
        alive = child.log_weight > child.log_weight.precision.least_exponent
        self._roots[c] = root = select(alive, exp(child.log_weight * 0.5), 0)
        self._energies[c] = fold(
            self.antennas,
            0.0,
            lambda total, r: sum_of_products(self._metric, map(abs2, child.mean(r)), total),
        )
        self._nearest[c] = filled(self._nearest.like, math.inf)
        return root

    def _variance(self, component: Gaussian, noise: Lanes) -> Lanes:
        """The unit of d^2: the geometric mean of the predicted variance and its narrowest part.

        That is the part just observed. Where the two differ much, a filter is still acquiring.
        """
        p, q = component.covariance, self.job.dynamics.innovation
        gained = sum_of_products(self._metric, (q[FORWARD, i, i].real for i in range(len(p))))
        whole = sum_of_products(self._metric, (p[i, i] for i in range(len(p))), gained)
        return sqrt(whole * minimum(whole, noise + gained))

    def _find_seeds(self, count: Index, heaviest: Leader, limit: Index, noise: Lanes) -> Index:
        variance = self._variance(self.children[Choice(heaviest.place, count)], noise)
        allowed = abs2(variance) * self.job.budget.merge_cost
        leader, n_seeds, wanted = Variable(heaviest), Variable(0), Variable(heaviest.score > DEAD)
        with repeat() as only_while:
            seed = Choice(leader.value.place, count)
            leader.value = self._attract(count, seed, n_seeds.value, wanted.value)
            n_seeds.value += 1
            wanted.value &= leader.value.score > sqrt(allowed * n_seeds.value)
            only_while(any_lane(wanted.value) & (n_seeds.value < limit))
        return n_seeds.value

    def _attract(self, count: Index, seed: Choice, k: Index, wanted: Mask) -> Leader:
        """Give seed `k` the children that are nearest to it, and find the next seed.

        |m - s|^2 is expanded, so that each user's rotation is settled by one inner product.
        """
        for r in loop(self.antennas):
            pulls = zip(self.children.means[seed, r], self._metric, strict=True)
            self._seed[r] = tuple(s * (2 * weight) for s, weight in pulls)
        energy, leader = select(wanted, self._energies[seed], math.inf), Variable(Leader.none())
        for c in loop(count):
            overlaps = fold(self.antennas, self._nearest.like.overlaps, partial(self._overlap, c))
            distance = (
                energy + self._energies[c] - sum(map(aligned, overlaps, self.shape.rotations))
            )
            here, before = Nearest(distance, lanes(k), overlaps), self._nearest[c]
            self._nearest[c] = nearest = select(distance < before.distance, here, before)
            leader.value = leader.value.challenged(self._roots[c] * nearest.distance, c)
        return leader.value

    def _overlap(self, c: Index, totals: Vector, r: Count) -> Vector:
        sums, means = list(totals), self.children.means[c, r]
        for user, s, m in zip(self.shape.owners, self._seed[r], means, strict=True):
            sums[user] = add_product(sums[user], s, conj(m))
        return tuple(sums)

    def _align(self, c: Index) -> None:
        """Rotate a child towards its seed, and turn its covariance into its second moment."""
        rotations = tuple(map(best_rotation, self._nearest[c].overlaps, self.shape.rotations))
        children, share = self.children, 1 / lanes(self.antennas)
        child = rotated(children[c], rotations, self.shape.owners)
        moment = Variable(child.covariance)
        for r in loop(self.antennas):
            children.means[c, r] = m = child.mean(r)
            moment.value = moment.value.add_outer(scaled(m, share), m)
        children.covariances[c] = moment.value

    def _match_moments(self, count: Index, k: Index, merged: Mixture) -> None:
        """One Gaussian for cluster `k`. The spread of the means is averaged over antennas."""
        children, shares = self.children, self._shares
        mass, moment = Variable(0.0), Variable(children.covariances.like)
        for c in loop(count):
            shares[c] = share = select(self._nearest[c].seed == k, abs2(self._roots[c]), 0)
            mass.value += share
            moment.value = moment.value.add_scaled(children.covariances[c], share)
        alive = mass.value > 0
        scale = select(alive, 1 / mass.value, 0)
        moment.value = second = moment.value * scale
        for r in loop(self.antennas):
            total = Variable(children.means.like)
            for c in loop(count):
                total.value = add_scaled(total.value, children.means[c, r], shares[c])
            merged.means[k, r] = m = scaled(total.value, scale)
            moment.value = moment.value.add_outer(scaled(m, -1 / lanes(self.antennas)), m)
        merged.log_weights[k] = select(alive, log(mass.value), DEAD)
        for i in range(children.size):  # a wild sample leaves only rounding errors
            alive &= (second[i, i] < _RESOLVED) & (moment.value[i, i] < _WIDEST)
        merged.covariances[k] = select(alive, moment.value, identity(children.size))
