"""One step of the mixture filter. With the reversed dynamics it serves the backward direction."""

from hmmjoint._kernel.branching import Branching
from hmmjoint._kernel.evidence import Evidence
from hmmjoint._kernel.gaussian_symbols import fix_phases, with_turning
from hmmjoint._kernel.job import Shape
from hmmjoint._kernel.merging import Merger
from hmmjoint._kernel.mixture import DEAD, Component, Gaussian, Mixture
from hmmjoint._kernel.recovery import (
    NEW_LOCK_RISK,
    WARM_START_RISK,
    burst,
    burst_weight,
    exchanged,
    restart_weight,
    risk_after,
    slip_weight,
    slipping_users,
)
from hmmjoint._kernel.symmetry import rotated
from hmmjoint._simd.algebra import Hermitian, Matrix, zero_number
from hmmjoint._simd.control import Variable, any_lane, loop, repeat, select, when
from hmmjoint._simd.elementary import abs2, log, maximum, minimum
from hmmjoint._simd.lanes import Lanes, lanes
from hmmjoint._simd.ports import Array
from hmmjoint._simd.records import conformed
from hmmjoint._simd.tracing import Condition, Count, Index


class Filter:
    """p(state at t | earlier samples), as the first `count` components of `message`."""

    def __init__(self, evidence: Evidence, shape: Shape) -> None:
        self.evidence, self.shape, self.job = evidence, shape, evidence.job
        slips = self.job.phase.rotations.shape[0] * len(slipping_users(shape))
        room = self.job.room + 2 + slips  # the 2 are a burst and a restart
        self.message = Mixture(shape, room, evidence.antennas)
        self.count, self.risk = Variable(0), Variable(0.0)
        self._reduced = Mixture(shape, room, evidence.antennas)
        self._branching = Branching(self.message, room, evidence, self.job.budget.children)
        self._merger = Merger(self.job, shape, evidence.antennas)

    def start(self) -> None:
        self.message[0] = self.message.prior(0)
        self.count.value, self.risk.value = 1, NEW_LOCK_RISK

    def forget_weights(self) -> None:
        """Weigh each lock by the prior alone, since the next filter counts the samples again."""
        weights, greatest = self.message.log_weights, Variable(DEAD)
        for j in loop(self.count.value):
            energy = Variable(0.0)
            for r in loop(self.evidence.antennas):
                energy.value += sum(map(abs2, self.message.means[j, r]))
            weights[j] = select(weights[j] > DEAD, -energy.value, DEAD)
            greatest.value = maximum(greatest.value, weights[j])
        for j in loop(self.count.value):
            weights[j] -= greatest.value
        self.risk.value = WARM_START_RISK

    def copy(self, target: Mixture, start: Count, spelled_out: Condition) -> Index:
        """Write the message from slot `start`, perhaps with user 0's rotations, and count it."""
        count, n = self.count.value, select(spelled_out, self.job.phase.rotations.shape[0], 1)
        for back in loop(n):  # the target may be the message itself
            i = n - 1 - back
            for j in loop(count):
                turned = self._turned(self.message[j], i)
                target[start + i * count + j] = turned.scaled(-log(lanes(n)))
        return n * count

    def _turned(self, component: Component, i: Index) -> Component:
        """At user 0's rotation `i`."""
        turn = conformed(zero_number(self.shape.is_complex), self.job.phase.rotations[i])
        return component.map(rotated, (turn, *(1,) * len(self.shape.orders)), self.shape.owners)

    def step(self, way: Index, limit: Index) -> Lanes:
        """Take in the evidence, keep up to `limit` components, and move on one symbol.

        Returns log p(y[t] | earlier y) + antennas log pi.
        """
        branching, budget, shortlist = self._branching, self.job.budget, self._branching.shortlist
        self.risk.value = risk_after(self.risk.value, self.evidence)
        self.evidence.aim(self.message, 0)
        for j in loop(self.count.value):
            self.evidence.subspace.enter(self.message.means, j)
            fix_phases(self.message, j)
        n_parents = self._weigh()
        with when(budget.merge):
            branching.choose(n_parents, lanes(budget.tolerance))
        with when(~budget.merge):
            n_children = n_parents * branching.n_hypotheses
            shortlist.take_heaviest(n_children, branching.greatest.value, limit)
        for slot, child in branching.children(n_parents):
            self._merger.children[slot] = child.component
        self._reduce(shortlist.length.value, limit)
        for k in loop(self.count.value):
            self._predict(k, way)
        return shortlist.log_total.value

    def _weigh(self) -> Index:
        """Score the children of every component, and then of any ways to recover from a wrong lock.

        Returns the number of parents.
        """
        branching, j, n_parents = self._branching, Variable(0), Variable(self.count.value)
        branching.greatest.value, first_new_lock = DEAD, Variable(self.count.value)
        with repeat() as only_while:
            before = branching.greatest.value
            branching.weigh(j.value)
            relocked = (branching.greatest.value > before) & (j.value >= first_new_lock.value)
            self.risk.value = select(relocked, NEW_LOCK_RISK, self.risk.value)
            j.value += 1
            with when(j.value == self.count.value):
                best = branching.greatest.value + log(lanes(branching.n_hypotheses))
                if any(self.shape.gaussian):
                    self._add_burst(n_parents, best)
                first_new_lock.value = n_parents.value  # a burst keeps user 0's
                self._add_restart(n_parents, best)
                if slipping_users(self.shape):
                    self._add_slips(n_parents, best)
            only_while(j.value < n_parents.value)
        return n_parents.value

    def _add_burst(self, count: Variable, best: Lanes) -> None:
        e = self.evidence
        weight = burst_weight(e, self.message[0], self.shape, best)
        with when(any_lane(weight > DEAD)):
            self._append(count, self.message[0].map(burst, e, self.shape).scaled(weight))

    def _add_restart(self, count: Variable, best: Lanes) -> None:
        e = self.evidence
        weight = restart_weight(e, -e.energy - best, lanes(self.job.budget.tolerance))
        with when(any_lane(weight > DEAD)):
            self._append(count, self.message.prior(weight))

    def _add_slips(self, count: Variable, best: Lanes) -> None:
        e = self.evidence
        with when(e.users[0].is_pilot.value):
            weight = slip_weight(e, self.message[0], self.shape, best, self.risk.value)
            for i in loop(select(any_lane(weight > DEAD), self.job.phase.rotations.shape[0], 0)):
                for user in slipping_users(self.shape):
                    slipped = exchanged(self.message[0], user, e, self.shape)
                    self._append(count, self._turned(slipped, i).scaled(weight))

    def _append(self, count: Variable, component: Component) -> None:
        self.message[count.value] = component
        count.value += 1

    def _reduce(self, n_children: Index, limit: Index) -> None:
        merges, noise = any_lane(self.job.budget.tolerance > 0), self.evidence.noise.variance
        with when(merges):
            self.count.value = self._merger.merge(n_children, limit, noise, self._reduced)
        with when(~merges):
            self.count.value = minimum(n_children, limit)
            for k in loop(self.count.value):
                self._reduced[k] = self._merger.children[k]

    def _matrix(self, array: Array, way: Index) -> Matrix:
        """The users fade independently, so it is block diagonal."""
        like, owners = zero_number(self.shape.is_complex), list(enumerate(self.shape.owners))
        return tuple(
            tuple(conformed(like, array[way, i, j]) if a == b else 0 for j, b in owners)
            for i, a in owners
        )

    def _predict(self, k: Index, way: Index) -> None:
        """Move reduced component `k` on one symbol, into the message."""
        job, before, message = self.job, self._reduced[k], self.message
        a, q = (self._matrix(m, way) for m in (job.dynamics.transition, job.dynamics.innovation))
        innovation = Hermitian.of(len(q), lambda i, j: q[i][j])
        moved = before.map(Gaussian.transformed, a)
        message[k] = moved.map(lambda part: part._replace(covariance=part.covariance + innovation))
        if any(self.shape.gaussian) and self.shape.subspaces:
            message[k] = with_turning(message[k], before, self.shape)
        message.log_weights[k] += log(lanes(1 - job.break_probability))
        self.evidence.subspace.leave(message.means, k)
