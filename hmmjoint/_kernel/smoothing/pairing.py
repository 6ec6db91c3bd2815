"""The channels at one time, given all the other samples: a mixture of pairs of components."""

import math
import operator
from typing import Any, NamedTuple

from hmmjoint._kernel.evidence import Evidence
from hmmjoint._kernel.job import FORWARD, Shape
from hmmjoint._kernel.mixture import DEAD, Component, Gaussian, Mixture
from hmmjoint._kernel.recovery import restart_weight
from hmmjoint._kernel.shortlist import Entry, Shortlist, split
from hmmjoint._kernel.smoothing.product import product, widen
from hmmjoint._kernel.symmetry import rotated, zero_overlap
from hmmjoint._simd.algebra import Vector
from hmmjoint._simd.control import Variable, any_lane, loop, repeat, select
from hmmjoint._simd.elementary import maximum
from hmmjoint._simd.lanes import Lanes, lanes
from hmmjoint._simd.tables import Choice, Table
from hmmjoint._simd.tracing import Count, Index, index

_LOOSER = 10.0  # than a filter's tolerance: a lost pair harms one symbol, not a run of them
_LOG_MARGIN = 3.0


class Stored(NamedTuple):
    """Where a message's components lie in a larger mixture."""

    start: Index
    length: Index
    risk: Lanes


class Pairing:
    """Pairs are ranked by their channels alone, and only a shortlist is multiplied in full.

    A pair is numbered by its future component, then the rotation of that, then its past component.
    """

    def __init__(self, evidence: Evidence, shape: Shape) -> None:
        self.evidence, self.shape, self.job = evidence, shape, evidence.job
        budget, antennas = self.job.budget, evidence.antennas
        room, self._tolerance = self.job.room + 1, lanes(budget.tolerance * _LOOSER)
        self._states = Mixture(shape, 2 * room, antennas)  # widened: the past, and then the future
        self._channels = self._states
        if shape != shape.marginal:
            self._channels = Mixture(shape.marginal, 2 * room, antennas)
        self._n_rotations = math.prod(order or 1 for order in shape.rotations)
        self._rotations = Table(tuple(map(zero_overlap, shape.rotations)), self._n_rotations)
        self._shortlist = Shortlist(self._most_pairs() * self._n_rotations, budget.pairs)
        self.pairs = Mixture(shape.marginal, budget.pairs, antennas)

    def _most_pairs(self) -> Index:
        job, budget = self.job, self.job.budget
        late_pilot = job.phase.unknown[FORWARD, 0] <= job.phase.unknown[FORWARD, 1]
        n_past = select(late_pilot, job.room, budget.components) + 1
        exact = budget.merge & any_lane(budget.tolerance == 0)  # then a pair is a whole sequence
        return select(exact, job.room, n_past * (job.room + 1))

    @property
    def log_total(self) -> Lanes:
        """Of the pairs' weights, before they were normalised."""
        return self._shortlist.log_total.value

    def set_up(self) -> None:
        users = range(len(self.shape.orders))
        for i in loop(index(self._n_rotations)):
            self._rotations[i] = tuple(self.job.rotations[i, k] for k in users)

    def multiply(self, messages: Mixture, past: Stored, future: Stored) -> Index:
        """Fill in `pairs` from two messages, and return their number."""
        if self.shape.subspaces:
            self._enter_subspace(messages, past, future)
        n_past, n_future = self._rank(messages, past, future)
        for slot in loop(self._shortlist.length.value):
            self._multiply(self._shortlist[slot], n_past, n_future, slot)
        return self._shortlist.length.value

    def _enter_subspace(self, messages: Mixture, past: Stored, future: Stored) -> None:
        """Both sides take the subspace of the one that knows it better."""
        variances = (
            sum(messages.covariances[-1][side.start][i, i] for i in self.shape.channels)
            for side in (past, future)
        )
        leader = select(operator.lt(*variances), lanes(past.start), lanes(future.start))
        self.evidence.aim(messages, Choice(leader))
        for j in loop(past.length + future.length):
            slot = select(j < past.length, past.start + j, future.start + j - past.length)
            self.evidence.subspace.enter(messages.means, slot)

    def _multiply(self, entry: Entry, n_past: Index, n_future: Index, slot: Index) -> None:
        def take_mean(r: Count, mean: Vector) -> None:
            self.pairs.means[slot, r] = mean

        rest, j = split(entry.place, n_past)
        k, turn = split(rest, self._n_rotations)
        past = self._states[Choice(j, n_past)]
        future = self._states[Choice(k + n_past, n_past + n_future)]
        future = self._rotated(future, Choice(turn, self._n_rotations), self.shape)
        exact, covariances = product(past, future, self.shape, take_mean)
        log_weight = entry.log_weight
        if self._channels is not self._states:
            log_weight = select(log_weight > DEAD, log_weight - entry.score + exact, DEAD)
        self.pairs.log_weights[slot] = log_weight - self._shortlist.log_total.value
        for table, covariance in zip(self.pairs.covariances, covariances, strict=True):
            table[slot] = covariance

    def _rotated(self, component: Component, i: Any, shape: Shape) -> Component:
        each = zip(self._rotations[i], shape.rotations, strict=True)
        turns = tuple(r if order > 1 else 1 for r, order in each)
        return component.map(rotated, turns, shape.owners)

    def _rank(self, messages: Mixture, past: Stored, future: Stored) -> tuple[Index, Index]:
        """Shortlist the pairs, and return how many components each side has.

        Where past and future disagree one of them is lost, and each then gains the prior.
        """
        extra, restarts = Variable(0), Variable((lanes(DEAD),) * 2)
        with repeat() as only_while:
            n_past, n_future = past.length + extra.value, future.length + extra.value
            for slot in loop(n_past + n_future):
                side = select(slot < n_past, past, future)
                j, restart = select(
                    slot < n_past, (slot, restarts.value[0]), (slot - n_past, restarts.value[1])
                )
                self._widen(messages, side, j, restart, slot)
            greatest = self._score(n_past, n_future)
            restarts.value = tuple(
                restart_weight(self.evidence, -greatest, self._tolerance, side.risk)
                for side in (past, future)
            )
            only_while(any_lane(maximum(*restarts.value) > DEAD) & (extra.value == 0))
            extra.value = 1
        n_pairs = n_past * n_future * self._n_rotations
        self._shortlist.sample(n_pairs, greatest, self._tolerance, lanes(_LOG_MARGIN))
        return n_past, n_future

    def _widen(self, messages: Mixture, side: Stored, j: Index, weight: Lanes, slot: Index) -> None:
        """Component `j` of one side or, past its end, the prior."""
        held = j < side.length
        own, restart = messages[side.start + select(held, j, 0)], messages.prior(weight)

        def either(a: Gaussian, b: Gaussian) -> Gaussian:
            covariance = select(held, a.covariance, b.covariance)
            return Gaussian(a.antennas, covariance, lambda r: select(held, a.mean(r), b.mean(r)))

        parts = tuple(map(either, own.parts, restart.parts))
        component = Component(select(held, own.log_weight, restart.log_weight), parts)
        widen(component, self._states, slot)
        if self._channels is not self._states:
            widen(component.map(Gaussian.marginal, self.shape.channels), self._channels, slot)

    def _score(self, n_past: Index, n_future: Index) -> Lanes:
        shape, i, greatest = self.shape.marginal, Variable(0), Variable(DEAD)
        for k in loop(n_future):
            for turn in loop(index(self._n_rotations)):
                future = self._rotated(self._channels[n_past + k], turn, shape)
                for j in loop(n_past):
                    score, _ = product(self._channels[j], future, shape)
                    self._shortlist.scores[i.value] = score
                    greatest.value = maximum(score, greatest.value)
                    i.value += 1
        return greatest.value
