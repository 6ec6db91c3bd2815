"""The channels at one time, given all the other samples: past times future over the prior.

Each message is divided by the square root of the prior. Both stay proper, and a pair of their
components is then a plain product of Gaussians, which is well conditioned at correlation 1 and
80 dB. The information form is not.
"""

import math
from collections.abc import Sequence
from typing import Any

from hmmjoint._kernel.evidence import Evidence
from hmmjoint._kernel.filtering import restart_matters
from hmmjoint._kernel.job import ANY_PHASE, Shape
from hmmjoint._kernel.mixture import DEAD, Gaussian, Mixture, prior, zero_vector
from hmmjoint._kernel.shortlist import Shortlist, split
from hmmjoint._kernel.symmetry import nearest_unitary, rotated, zero_overlap
from hmmjoint._simd.algebra import (
    Hermitian,
    Matrix,
    Vector,
    conjugated,
    difference,
    factorised,
    identity,
    picked,
    times,
)
from hmmjoint._simd.control import Variable, any_lane, fold, loop, repeat, select
from hmmjoint._simd.elementary import dot, log, maximum
from hmmjoint._simd.lanes import Lanes, add_product, lanes
from hmmjoint._simd.tables import Choice, Table
from hmmjoint._simd.tracing import Count, Index, index

_LOG_MARGIN = 3.0


def _widen(component: Gaussian, target: Mixture, slot: Index) -> None:
    """Divide by the root of the prior. With G = (I - P/2)^-1, that gives N(G m, P + P G P / 2).

    A merged component can be wider than the prior. The floor on the pivots then keeps G bounded.
    """
    p, size = component.covariance, target.size
    factors = factorised(identity(size).add_scaled(p, -0.5), least_pivot=0.5)
    w = [factors.forward(p.column(j)) for j in range(size)]
    target.covariances[slot] = Hermitian.of(
        size, lambda i, j: factors.inner(w[i], w[j]) * 0.5 + p[i, j]
    )
    energy = Variable(0.0)
    for r in loop(target.antennas):
        z = factors.forward(component.mean(r))
        energy.value = factors.inner(z, z, energy.value)
        target.means[slot, r] = factors.backward(factors.divided(z))
    log_mass = 0.5 * energy.value - factors.log_determinant * lanes(target.antennas)
    target.log_weights[slot] = component.log_weight + log_mass


def _marginal(component: Gaussian, entries: Sequence[int]) -> Gaussian:
    covariance = component.covariance.block(entries)
    return Gaussian(component.log_weight, covariance, lambda r: picked(component.mean(r), entries))


def _turned_to(a: Gaussian, b: Gaussian, shape: Shape, antennas: Count) -> Gaussian:
    """`b` with its Gaussian users' channels at the phase, or in the mixture, that best fits `a`.

    Averaging over all of those is done by Laplace's method, which scales the weight.
    """
    free = [k for k, order in enumerate(shape.rotations) if order == ANY_PHASE]
    for users in [free] if shape.mixed else [[k] for k in free]:
        entries, n = picked(shape.channels, users), len(users)

        def add(total: Matrix, r: Count, b: Gaussian = b, entries: Vector = entries) -> Matrix:
            m, other = picked(a.mean(r), entries), conjugated(picked(b.mean(r), entries))
            return tuple(
                tuple(add_product(t, x, z) for t, z in zip(row, other, strict=True))
                for row, x in zip(total, m, strict=True)
            )

        overlap = fold(antennas, (zero_vector(n),) * n, add)
        u = nearest_unitary(overlap)
        fit: Any = sum(dot(overlap[i][j], u[i][j]) for i in range(n) for j in range(n))
        spread = sum(a.covariance[i, i] + b.covariance[i, i] for i in entries)
        b = _mixed(b, u, users, shape)
        b = b._replace(log_weight=b.log_weight - n * n / 2 * log(1 + 4 * math.pi * fit / spread))
    return b


def _mixed(component: Gaussian, u: Matrix, users: Sequence[int], shape: Shape) -> Gaussian:
    """With the states of some users, which are of one order, mixed by `u`."""
    places = [(k, i - shape.channels[k]) for i, k in enumerate(shape.owners)]

    def entry(row: tuple[int, int], column: tuple[int, int]) -> Any:
        if row[0] in users and column[0] in users and row[1] == column[1]:
            return u[users.index(row[0])][users.index(column[0])]
        return int(row == column)

    a = tuple(tuple(entry(row, column) for column in places) for row in places)
    covariance = component.covariance.transformed(a)
    return Gaussian(component.log_weight, covariance, lambda r: times(a, component.mean(r)))


def _product(a: Gaussian, b: Gaussian, shape: Shape, antennas: Count, out: Any = None) -> Gaussian:
    """The channels' marginal in the product of two components. `out(r, mean)` takes its means."""
    b = _turned_to(a, b, shape, antennas)
    factors = factorised(a.covariance + b.covariance)
    wa, wb = ([factors.forward(c.covariance.column(i)) for i in shape.channels] for c in (a, b))
    misfit = Variable(factors.log_determinant * lanes(antennas))
    for r in loop(antennas):
        m = a.mean(r)
        z = factors.forward(difference(b.mean(r), m))
        misfit.value = factors.inner(z, z, misfit.value)
        if out:
            out(
                r, tuple(factors.inner(w, z, m[i]) for w, i in zip(wa, shape.channels, strict=True))
            )
    covariance = Hermitian.of(len(wa), lambda i, j: factors.inner(wa[i], wb[j]))
    return Gaussian(a.log_weight + b.log_weight - misfit.value, covariance, lambda _: ())


class Pairing:
    """Pairs are ranked by their channels alone, and only a shortlist is multiplied in full."""

    def __init__(self, evidence: Evidence, shape: Shape) -> None:
        self.evidence, self.shape, self.job = evidence, shape, evidence.job
        budget, antennas = self.job.budget, evidence.antennas
        self._room = room = budget.components + 1
        self._sides = Mixture(shape, 2 * room, antennas)  # the past, and then the future
        self._channels = self._sides
        if shape != shape.marginal:
            self._channels = Mixture(shape.marginal, 2 * room, antennas)
        self._n_rotations = math.prod(order or 1 for order in shape.rotations)
        self._rotations = Table(tuple(map(zero_overlap, shape.rotations)), self._n_rotations)
        exact = budget.merge & any_lane(budget.tolerance == 0)  # then a pair is a whole sequence
        n_ranked = select(exact, budget.pairs, room * room) * self._n_rotations
        self._shortlist = Shortlist(n_ranked, budget.pairs)
        self.pairs = Mixture(shape.marginal, budget.pairs, antennas)

    def set_up(self) -> None:
        for i in loop(index(self._n_rotations)):
            self._rotations[i] = tuple(
                self.job.rotations[i, k] for k in range(len(self.shape.orders))
            )

    def _rotated(self, component: Gaussian, i: Any, shape: Shape) -> Gaussian:
        turns = zip(self._rotations[i], shape.rotations, strict=True)
        return rotated(component, tuple(r if order > 1 else 1 for r, order in turns), shape.owners)

    def multiply(
        self, messages: Mixture, starts: Sequence[Index], counts: Sequence[Index]
    ) -> Index:
        """Fill in `pairs` from two messages, past and future, and return their number."""
        n_past, n_future = self._rank(messages, starts, counts)
        shortlist, antennas = self._shortlist, self.evidence.antennas
        for slot in loop(shortlist.length.value):
            entry = shortlist[slot]
            rest, j = split(entry.index, n_past)
            k, turn = split(rest, self._n_rotations)
            past = self._sides[Choice(j, n_past)]
            future = self._sides[Choice(k + n_past, n_past + n_future)]
            future = self._rotated(future, Choice(turn, self._n_rotations), self.shape)

            def out(r: Count, mean: Vector, slot: Index = slot) -> None:
                self.pairs.means[slot, r] = mean

            pair = _product(past, future, self.shape, antennas, out)
            log_weight = entry.log_weight
            if self._channels is not self._sides:
                log_weight = select(
                    log_weight > DEAD, log_weight - entry.score + pair.log_weight, DEAD
                )
            self.pairs.log_weights[slot] = log_weight - shortlist.log_total.value
            self.pairs.covariances[slot] = pair.covariance
        return shortlist.length.value

    def _rank(
        self, messages: Mixture, starts: Sequence[Index], counts: Sequence[Index]
    ) -> tuple[Index, Index]:
        """Shortlist the pairs, and return how many components each side has.

        Where past and future disagree one of them is lost, and each is paired with the prior too.
        """
        budget, extra, weight = self.job.budget, Variable(0), Variable(DEAD)
        greatest = Variable(DEAD)
        with repeat() as only_while:
            n_past, n_future = (count + extra.value for count in counts)
            for slot in loop(n_past + n_future):
                is_past = slot < n_past
                j, start, count = select(
                    is_past, (slot, starts[0], counts[0]), (slot - n_past, starts[1], counts[1])
                )
                self._add(messages[start + select(j < count, j, 0)], j < count, weight.value, slot)
            greatest.value = self._score(n_past, n_future)
            lost = restart_matters(self.evidence, -greatest.value)
            only_while(any_lane(lost) & (extra.value == 0))
            extra.value, weight.value = 1, select(lost, log(lanes(budget.restart)), DEAD)
        n_past, n_future = (count + extra.value for count in counts)
        n_pairs = n_past * n_future * self._n_rotations
        tolerance = lanes(budget.tolerance * budget.knobs[3])
        self._shortlist.sample(n_pairs, greatest.value, tolerance, lanes(_LOG_MARGIN))
        return n_past, n_future

    def _add(self, component: Gaussian, genuine: Any, weight: Lanes, slot: Index) -> None:
        restart = prior(self._sides.size, weight)
        either = Gaussian(
            select(genuine, component.log_weight, restart.log_weight),
            select(genuine, component.covariance, restart.covariance),
            lambda r: select(genuine, component.mean(r), restart.mean(r)),
        )
        _widen(either, self._sides, slot)
        if self._channels is not self._sides:
            _widen(_marginal(either, self.shape.channels), self._channels, slot)

    def _score(self, n_past: Index, n_future: Index) -> Lanes:
        shape, i, greatest = self.shape.marginal, Variable(0), Variable(DEAD)
        for k in loop(n_future):
            for turn in loop(index(self._n_rotations)):
                future = self._rotated(self._channels[n_past + k], turn, shape)
                for j in loop(n_past):
                    pair = _product(self._channels[j], future, shape, self.evidence.antennas)
                    self._shortlist.scores[i.value] = pair.log_weight
                    greatest.value = maximum(pair.log_weight, greatest.value)
                    i.value += 1
        return greatest.value
