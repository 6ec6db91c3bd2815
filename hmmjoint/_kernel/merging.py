"""Cut a mixture down: cluster its components around seeds, and match each cluster's moments."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from hmmjoint._kernel.job import FORWARD, Job, Shape
from hmmjoint._kernel.mixture import DEAD, Gaussian, Leader, Mixture
from hmmjoint._kernel.symmetry import aligned, best_rotation, rotated, zero_overlap
from hmmjoint._simd.algebra import (
    Vector,
    add_scaled,
    identity,
    scaled,
    sum_of_products,
    zero_vector,
)
from hmmjoint._simd.control import Variable, any_lane, fold, loop, repeat, select
from hmmjoint._simd.elementary import abs2, conj, exp, log, minimum, sqrt
from hmmjoint._simd.lanes import Lanes, Mask, add_product, lanes
from hmmjoint._simd.records import filled
from hmmjoint._simd.tables import Choice, Table
from hmmjoint._simd.tracing import Count, Index, index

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
        self._members = Table(index(0), n)
        overlaps = tuple(map(zero_overlap, shape.rotations))
        self._nearest = Table(Nearest(lanes(0), lanes(0), overlaps), n)
        self._seed = Table(zero_vector(self.children.size), antennas)
        self._metric = tuple(lanes(job.dynamics.metric[i]) for i in range(self.children.size))

    def merge(self, count: Index, limit: Index, noise: Lanes, merged: Mixture) -> Index:
        """Write up to `limit` components for the first `count` children, and return how many."""
        heaviest = fold(count, Leader.none(), lambda best, c: best.challenged(self._root(c), c))
        parts = self.children[Choice(heaviest.place, count)].parts
        metrics = [scaled(self._metric, 1 / self._variance(part, noise)) for part in parts]
        for c in loop(count):
            self._prepare(c, metrics)
        n_seeds = self._find_seeds(count, heaviest, limit, metrics)
        for c in loop(count):
            self._align(c)
        for k in loop(n_seeds):
            self._match_moments(count, k, merged)
        return n_seeds

    def _root(self, c: Index) -> Lanes:
        """The root of a child's weight, which is 0 where the weight would underflow."""
        log_weight = self.children.log_weights[c]
        alive = log_weight > log_weight.precision.least_exponent
        self._roots[c] = root = select(alive, exp(log_weight * 0.5), 0)
        return root

    def _prepare(self, c: Index, metrics: Sequence[Vector]) -> None:
        energy = Variable(0.0)
        for group, metric in zip(self.children.groups, metrics, strict=True):
            for r in loop(group):
                squares = map(abs2, self.children.means[c, r])
                energy.value = sum_of_products(metric, squares, energy.value)
        self._energies[c] = energy.value
        self._nearest[c] = filled(self._nearest.like, math.inf)

    def _variance(self, component: Gaussian, noise: Lanes) -> Lanes:
        """The unit of d^2: the geometric mean of the predicted variance and its narrowest part.

        That is the part just observed. Where the two differ much, a filter is still acquiring.
        """
        p, q = component.covariance, self.job.dynamics.innovation
        gained = sum_of_products(self._metric, (q[FORWARD, i, i].real for i in range(len(p))))
        whole = sum_of_products(self._metric, (p[i, i] for i in range(len(p))), gained)
        return sqrt(whole * minimum(whole, noise + gained))

    def _find_seeds(
        self, count: Index, heaviest: Leader, limit: Index, metrics: Sequence[Vector]
    ) -> Index:
        allowed = lanes(self.job.budget.merge_cost)
        leader, n_seeds, wanted = Variable(heaviest), Variable(0), Variable(heaviest.score > DEAD)
        with repeat() as only_while:
            seed = Choice(leader.value.place, count)
            self._plant(seed, metrics)
            leader.value = self._attract(count, seed, n_seeds.value, wanted.value)
            n_seeds.value += 1
            wanted.value &= leader.value.score > sqrt(allowed * n_seeds.value)
            only_while(any_lane(wanted.value) & (n_seeds.value < limit))
        return n_seeds.value

    def _plant(self, seed: Choice, metrics: Sequence[Vector]) -> None:
        for group, metric in zip(self.children.groups, metrics, strict=True):
            for r in loop(group):
                pulls = zip(self.children.means[seed, r], metric, strict=True)
                self._seed[r] = tuple(s * (2 * weight) for s, weight in pulls)

    def _attract(self, count: Index, seed: Choice, k: Index, wanted: Mask) -> Leader:
        """Give seed `k` the children that are nearest to it, and find the next seed.

        |m - s|^2 is expanded, so that each user's rotation is settled by one inner product.
        """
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
        children = self.children
        child = children[c].map(rotated, rotations, self.shape.owners)
        for part, moments in zip(child.parts, children.covariances, strict=True):
            moment, share = Variable(part.covariance), 1 / lanes(part.antennas.length)
            for r in loop(part.antennas):
                children.means[c, r] = m = part.mean(r)
                moment.value = moment.value.add_outer(scaled(m, share), m)
            moments[c] = moment.value

    def _match_moments(self, count: Index, k: Index, merged: Mixture) -> None:
        """One component for cluster `k`."""
        mass, n_members = Variable(0.0), Variable(0)
        for c in loop(count):
            share = select(self._nearest[c].seed == k, abs2(self._roots[c]), 0)
            mass.value += share
            self._members[n_members.value], self._shares[n_members.value] = c, share
            n_members.value += index(any_lane(share > 0))
        merged.log_weights[k] = select(mass.value > 0, log(mass.value), DEAD)
        for group in range(len(merged.groups)):
            self._match_group(n_members.value, k, merged, group, mass.value)

    def _match_group(self, count: Index, k: Index, merged: Mixture, g: int, mass: Lanes) -> None:
        """The spread of the means is averaged over a group's antennas."""
        moments, means, shares = self.children.covariances[g], self.children.means, self._shares
        alive, antennas = mass > 0, merged.groups[g]
        scale = select(alive, 1 / mass, 0)
        members = self._members
        sums = fold(count, moments.like, lambda p, c: p.add_scaled(moments[members[c]], shares[c]))
        second = sums * scale
        moment = Variable(second)
        for r in loop(antennas):
            total = Variable(means.like)
            for c in loop(count):
                total.value = add_scaled(total.value, means[members[c], r], shares[c])
            merged.means[k, r] = m = scaled(total.value, scale)
            moment.value = moment.value.add_outer(scaled(m, -1 / lanes(antennas.length)), m)
        for i in range(merged.size):  # a wild sample leaves only rounding errors
            alive &= (second[i, i] < _RESOLVED) & (moment.value[i, i] < _WIDEST)
        merged.covariances[g][k] = select(alive, moment.value, identity(merged.size))
