"""Apply a sample, y = u . h + n, to a mixture, under every hypothesis about the symbols u.

A child is a component under one hypothesis. Its weight costs a few operations whatever the number
of antennas or the size of the state, so all are weighed. Only a shortlist is updated.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from hmmjoint._kernel.evidence import Evidence, combinations
from hmmjoint._kernel.gaussian_symbols import GaussianSymbols
from hmmjoint._kernel.kalman import Child, Kalman
from hmmjoint._kernel.mixture import DEAD, Mixture
from hmmjoint._kernel.shortlist import Shortlist, split
from hmmjoint._simd.algebra import (
    Vector,
    zero_matrix,
)
from hmmjoint._simd.control import Variable, loop
from hmmjoint._simd.elementary import log, maximum
from hmmjoint._simd.lanes import Lanes, lanes
from hmmjoint._simd.tables import Choice, Table
from hmmjoint._simd.tracing import Count, Index, index


class Branching:
    """The children of `parents`, numbered by parent and then by each user's label."""

    def __init__(
        self, parents: Mixture, n_parents: Count, evidence: Evidence, limit: Index
    ) -> None:
        self.parents, self.evidence, self.shape = parents, evidence, parents.shape
        self._update = (GaussianSymbols if any(self.shape.gaussian) else Kalman)(
            evidence, self.shape
        )
        most: list[Any] = [user.most for user in evidence.users]
        self.capacity = math.prod(most, start=n_parents)
        gram = zero_matrix(1 + len(most), self.shape.is_complex)
        self._grams = Table((gram,) * len(parents.groups), n_parents)
        self.shortlist = Shortlist(self.capacity, limit)
        self.greatest = Variable(DEAD)

    @property
    def radices(self) -> list[Any]:
        """How many labels each user has now."""
        users = zip(self.evidence.users, self.shape.gaussian, strict=True)
        return [1 if gaussian else user.count for user, gaussian in users]

    @property
    def n_hypotheses(self) -> Index:
        return math.prod(self.radices, start=index(1))

    def number(self, parent: Count, digits: Sequence[Count]) -> Index:
        for digit, radix in zip(digits, self.radices, strict=True):
            parent = index(parent) * radix + digit
        return index(parent)

    def _symbols(self, labels: Sequence[Any]) -> Vector:
        return tuple(user.symbols[l] for user, l in zip(self.evidence.users, labels, strict=True))

    def weigh(self, j: Index, likelihoods: Table | None = None) -> None:
        """Score the children of parent `j`, less pi^-antennas. `likelihoods` omits their priors."""
        parent, e = self.parents[j], self.evidence
        self._grams[j] = grams = tuple(map(self._update.gram, parent.parts))
        i = Variable(j * self.n_hypotheses)
        for labels in combinations(self.radices):
            u = self._symbols(labels)
            score = parent.log_weight + self._update.log_density(parent, grams, u)
            if likelihoods is not None:
                likelihoods[i.value] = score
            score += sum(user.log_priors[l] for user, l in zip(e.users, labels, strict=True))
            self.shortlist.scores[i.value] = score
            self.greatest.value = maximum(score, self.greatest.value)
            i.value += 1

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
            j, labels = Choice(rest, n_parents), zip(digits, self.radices, strict=True)
            chosen = [Choice(l, n) if isinstance(l, Lanes) else l for l, n in labels]
            log_weight = entry.log_weight - self.shortlist.log_total.value
            parent = self.parents[j]._replace(log_weight=log_weight)
            yield slot, self._update.child(parent, self._grams[j], self._symbols(chosen))
