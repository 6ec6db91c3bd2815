"""One step of the mixture filter. With the reversed dynamics it serves the backward direction."""

from hmmjoint._kernel.branching import Branching
from hmmjoint._kernel.evidence import Evidence
from hmmjoint._kernel.job import Shape
from hmmjoint._kernel.merging import Merger
from hmmjoint._kernel.mixture import DEAD, Gaussian, Mixture, prior, zero_number
from hmmjoint._simd.algebra import Hermitian, Matrix, times
from hmmjoint._simd.control import Variable, any_lane, fold, loop, repeat, select, when
from hmmjoint._simd.elementary import abs2, log, minimum
from hmmjoint._simd.lanes import Lanes, Mask, lanes
from hmmjoint._simd.ports import Array
from hmmjoint._simd.records import conformed
from hmmjoint._simd.tracing import Index


def restart_matters(evidence: Evidence, log_odds: Lanes) -> Mask:
    """Whether the prior, which explains the data by `log_odds` better, has a weight that counts."""
    budget = evidence.job.budget
    restart, tolerance = lanes(budget.restart), lanes(budget.tolerance)
    return (restart > 0) & (log_odds > log(tolerance) - log(restart))


class Filter:
    """p(state at t | earlier samples), as the first `count` components of `message`."""

    def __init__(self, evidence: Evidence, shape: Shape) -> None:
        self.evidence, self.shape, self.job = evidence, shape, evidence.job
        room = self.job.budget.components + 1
        self.message, self.count = Mixture(shape, room, evidence.antennas), Variable(0)
        self._updated = Mixture(shape, room, evidence.antennas)
        self._branching = Branching(self.message, room, evidence)
        self._merger = Merger(self.job, shape, evidence.antennas)

    def start(self) -> None:
        self.message[0], self.count.value = prior(self.message.size, 0), 1

    def step(self, way: Index, limit: Index) -> Lanes:
        """Take in the evidence, keep up to `limit` components, and move on one symbol.

        Returns log p(y[t] | earlier y) + antennas log pi.
        """
        branching, budget, shortlist = self._branching, self.job.budget, self._branching.shortlist
        n_parents = self._weigh()
        with when(budget.merge):
            branching.choose(n_parents, lanes(budget.tolerance * budget.knobs[2]))
        with when(~budget.merge):
            n_children = n_parents * branching.n_hypotheses
            shortlist.take_heaviest(n_children, branching.greatest.value, limit)
        for slot, child in branching.children(n_parents):
            self._merger.add(slot, child.component)
        self.count.value = length = shortlist.length.value
        merges = budget.merge & any_lane(budget.tolerance > 0)
        with when(merges):
            noise = self.evidence.noise.variance
            for k in self._merger.clusters(length, limit, noise, self._updated):
                self.count.value = k + 1
        with when(~merges):
            self.count.value = minimum(length, limit)
            for k in loop(self.count.value):
                self._updated[k] = self._merger.children[k]
        for k in loop(self.count.value):
            self.message[k] = self._predicted(self._updated[k], way)
        return shortlist.log_total.value

    def _weigh(self) -> Index:
        """Score every child, and return the number of parents.

        A filter can lock on to wrong channels. So the prior is one more parent, of small weight,
        in the lanes where it explains the sample far better than the others do.
        """
        branching, e, j = self._branching, self.evidence, Variable(0)
        branching.greatest.value = DEAD
        with repeat() as only_while:
            branching.weigh(j.value)
            j.value += 1
            lost = Variable(lanes(0) > 0)
            with when(j.value == self.count.value):
                under_prior = fold(e.antennas, 0.0, lambda total, r: total - abs2(e.y[r]))
                best = branching.greatest.value + log(lanes(branching.n_hypotheses))
                lost.value = restart_matters(e, under_prior - best)
                weight = select(lost.value, log(lanes(self.job.budget.restart)), DEAD)
                self.message[j.value] = prior(self.message.size, weight)
            only_while((j.value < self.count.value) | any_lane(lost.value))
        return j.value

    def _matrix(self, array: Array, way: Index) -> Matrix:
        """The users fade independently, so it is block diagonal."""
        like, owners = zero_number(self.shape.is_complex), list(enumerate(self.shape.owners))
        return tuple(
            tuple(conformed(like, array[way, i, j]) if a == b else 0 for j, b in owners)
            for i, a in owners
        )

    def _predicted(self, component: Gaussian, way: Index) -> Gaussian:
        dynamics = self.job.dynamics
        a, q = (self._matrix(m, way) for m in (dynamics.transition, dynamics.innovation))
        covariance = component.covariance.transformed(a) + Hermitian.of(
            len(q), lambda i, j: q[i][j]
        )
        log_weight = component.log_weight + log(lanes(1 - self.job.budget.restart))
        return Gaussian(log_weight, covariance, lambda r: times(a, component.mean(r)))
