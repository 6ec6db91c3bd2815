"""Apply a sample, y = u . h + n, to a mixture, under every hypothesis about the symbols u.

A child is a component under one hypothesis. Its weight costs a few operations whatever the number
of antennas or the size of the state, so all are weighed. Only a shortlist is updated.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from hmmjoint._kernel.evidence import Evidence, combinations
from hmmjoint._kernel.mixture import DEAD, Component, Gaussian, Mixture, zero_matrix
from hmmjoint._kernel.proposal import POINTS_PER_USER, proposed
from hmmjoint._kernel.shortlist import Shortlist, split
from hmmjoint._simd.algebra import (
    Hermitian,
    Vector,
    add_scaled,
    conjugated,
    picked,
    scaled,
    sum_of_products,
)
from hmmjoint._simd.control import Variable, fold, loop
from hmmjoint._simd.elementary import log, maximum
from hmmjoint._simd.lanes import Lanes, lanes
from hmmjoint._simd.tables import Choice, Table
from hmmjoint._simd.tracing import Count, Index, index


class Child(NamedTuple):
    component: Component
    symbols: Vector


class Branching:
    """The children of `parents`, numbered by parent, then each user's label, then the point.

    The points are those of the Gaussian users' rule.
    """

    def __init__(
        self, parents: Mixture, n_parents: Count, evidence: Evidence, limit: Index
    ) -> None:
        self.parents, self.evidence, self.shape = parents, evidence, parents.shape
        self._gaussian = [k for k, is_gaussian in enumerate(self.shape.gaussian) if is_gaussian]
        self._n_points = index(POINTS_PER_USER * len(self._gaussian)) if self._gaussian else 1
        most: list[Any] = [user.most for user in evidence.users]
        self.capacity = math.prod(most, start=n_parents * self._n_points)
        gram = zero_matrix(1 + len(most), self.shape)
        self._grams = Table((gram,) * len(parents.groups), n_parents)
        self.shortlist = Shortlist(self.capacity, limit)
        self.greatest = Variable(DEAD)

    @property
    def radices(self) -> list[Any]:
        """How many labels each user has now, and how many points there are."""
        users = zip(self.evidence.users, self.shape.gaussian, strict=True)
        return [1 if gaussian else user.count for user, gaussian in users] + [self._n_points]

    @property
    def n_hypotheses(self) -> Index:
        return math.prod(self.radices, start=index(1))

    def number(self, parent: Count, digits: Sequence[Count]) -> Index:
        for digit, radix in zip(digits, self.radices, strict=True):
            parent = index(parent) * radix + digit
        return index(parent)

    def _hypothesis(
        self, parent: Component, grams: Sequence[Hermitian], labels: Sequence[Any], point: Any
    ) -> tuple[Vector, Any]:
        """The symbols, and the log-weight of the point."""
        users, noise = self.evidence.users, self.evidence.noise
        u = tuple(user.symbols[label] for user, label in zip(users, labels, strict=True))
        if not self._gaussian:
            return u, 0
        deviations = {k: users[k].deviation.value for k in self._gaussian}
        channels = [part.covariance.block(self.shape.channels) for part in parent.parts]
        return proposed(channels, grams, u, deviations, lanes(point), noise)

    def weigh(self, j: Index, likelihoods: Table | None = None) -> None:
        """Score the children of parent `j`, less pi^-antennas. `likelihoods` omits their priors."""
        parent, e, (noise, heard) = self.parents[j], self.evidence, self.evidence.noise
        parts = parent.map(Gaussian.marginal, self.shape.channels).parts
        self._grams[j] = grams = tuple(map(self._gram, parts))
        i = Variable(j * self.n_hypotheses)
        for *labels, point in combinations(self.radices):
            u, log_weight = self._hypothesis(parent, grams, labels, point)
            score = parent.log_weight + log_weight
            for part, gram in zip(parts, grams, strict=True):
                s = maximum(part.covariance.form(u, noise), noise)
                miss = gram.form((-1, *u))  # the sum of |y - u . m|^2
                score = score - miss * (heard / s) - (heard * part.antennas.length) * log(s)
            if likelihoods is not None:
                likelihoods[i.value] = score
            score += sum(user.log_priors[l] for user, l in zip(e.users, labels, strict=True))
            self.shortlist.scores[i.value] = score
            self.greatest.value = maximum(score, self.greatest.value)
            i.value += 1

    def _gram(self, channels: Gaussian) -> Hermitian:
        """The sum over antennas of v v^H, where v is the sample followed by the channels' means."""

        def add_antenna(total: Hermitian, r: Count) -> Hermitian:
            v = (self.evidence.y(r), *channels.mean(r))
            return total.add_outer(v, v)

        return fold(channels.antennas, self._grams.like[0], add_antenna)

    def choose(self, n_parents: Index, tolerance: Lanes) -> None:
        n = self.n_hypotheses
        self.shortlist.sample(n_parents * n, self.greatest.value, tolerance, log(lanes(n)))

    def children(self, n_parents: Index) -> Iterator[tuple[Index, Child]]:
        """A loop over the shortlist, with weights that sum to 1."""
        for slot in loop(self.shortlist.length.value):
            entry = self.shortlist[slot]
            digits: list[Any] = []
            rest: Any = entry.place
            for radix in reversed(self.radices):
                rest, digit = split(rest, radix) if isinstance(radix, Index) else (rest, 0)
                digits.insert(0, digit)
            j, labels = Choice(rest, n_parents), zip(digits, self.radices[:-1], strict=False)
            chosen = [Choice(l, n) if isinstance(l, Lanes) else l for l, n in labels]
            log_weight = entry.log_weight - self.shortlist.log_total.value
            parent = self.parents[j]._replace(log_weight=log_weight)
            u, _ = self._hypothesis(parent, self._grams[j], chosen, digits[-1])
            yield slot, Child(parent.map(self._updated, u), u)

    def _updated(self, parent: Gaussian, u: Vector) -> Gaussian:
        """The Kalman update."""
        p, entries, (noise, heard) = parent.covariance, self.shape.channels, self.evidence.noise
        k = tuple(sum_of_products((p[i, c] for c in entries), conjugated(u)) for i in range(len(p)))
        precision = heard / maximum(sum_of_products(u, picked(k, entries), noise).real, noise)
        gain = scaled(k, precision)
        shrunk, least = p.add_outer(scaled(gain, -1.0), k), noise * precision

        def entry(i: int, j: int) -> Any:  # rounding must not take a variance below its bound
            return maximum(shrunk[i, i], p[i, i] * least) if i == j else shrunk[i, j]

        def mean(r: Count) -> Vector:
            m = parent.mean(r)
            residual = sum_of_products((-x for x in u), picked(m, entries), self.evidence.y(r))
            return add_scaled(m, gain, residual)

        return Gaussian(parent.antennas, Hermitian.of(len(p), entry), mean)
