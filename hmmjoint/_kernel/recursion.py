"""The forward-backward recursion: sweeps of one filter, in the order of the job's schedule."""

from collections.abc import Callable

from hmmjoint._kernel.consistency import Consistency
from hmmjoint._kernel.evidence import Evidence
from hmmjoint._kernel.filtering import Filter
from hmmjoint._kernel.job import BACKWARD, FORWARD, NO_MESSAGE, TURN, Job, Shape, Sweep
from hmmjoint._kernel.mixture import Mixture
from hmmjoint._kernel.smoothing.marginals import Marginals
from hmmjoint._kernel.smoothing.pairing import Pairing, Stored
from hmmjoint._simd.compiling import traced_kernel
from hmmjoint._simd.control import Variable, loop, select, when
from hmmjoint._simd.elementary import minimum
from hmmjoint._simd.lanes import lanes
from hmmjoint._simd.ports import Rows, in_double, listed_rows
from hmmjoint._simd.tables import Table
from hmmjoint._simd.tracing import Condition, Index, index


class _Messages:
    """Numbered messages, in one mixture: the checkpoints, and then a stack of future ones."""

    def __init__(self, job: Job, shape: Shape, antennas: Index) -> None:
        n_messages = job.checkpoints + job.segment + 1
        unknown = job.phase.unknown[BACKWARD, 1] - job.phase.unknown[BACKWARD, 0] + 1
        spelled_out = (minimum(unknown, job.segment) + 1) * job.room
        self.mixture = Mixture(shape, n_messages * job.budget.components + spelled_out, antennas)
        self._places, self._risks = Table((index(0),) * 2, n_messages), Table(lanes(0), n_messages)

    def __getitem__(self, number: Index) -> Stored:
        start, count = self._places[number]
        return Stored(start, count, self._risks[number])

    def save(self, f: Filter, number: Index, start: Index, spelled_out: Condition) -> None:
        self._places[number] = start, f.copy(self.mixture, start, spelled_out)
        self._risks[number] = f.risk.value

    def load(self, f: Filter, number: Index) -> None:
        start, f.count.value, f.risk.value = self[number]
        for j in loop(f.count.value):
            f.message[j] = self.mixture[start + j]


class _Recursion:
    def __init__(self, shape: Shape, job: Job) -> None:
        self.job, antennas = job, job.received.shape[2]
        self.evidence = Evidence(job, shape, antennas)
        self.filter = Filter(self.evidence, shape)
        self.pairing = Pairing(self.evidence, shape)
        self.marginals = Marginals(self.pairing.pairs, self.evidence)
        self.messages = _Messages(job, shape, antennas)
        self.consistency, self._meeting = Consistency(job.segment), Variable(0.0)
        self.top = Variable(job.checkpoints * job.budget.components)  # of the stack

    def run(self) -> None:
        job = self.job
        self.pairing.set_up()
        for rows in listed_rows(job.frames):
            self.consistency.start()
            total = Variable(in_double(0))
            for i in loop(job.schedule.shape[0]):
                sweep = Sweep(*(job.schedule[i, field] for field in range(len(Sweep._fields))))
                self._sweep(rows, sweep, total)
            rows.write(total.value, job.log_likelihood, ())
            rows.write(self.consistency.drift, job.drift, ())

    def _sweep(self, rows: Rows, sweep: Sweep, log_likelihood: Variable) -> None:
        job, f = self.job, self.filter
        forward, length = sweep.way == FORWARD, sweep.stop - sweep.start
        meets, turns = (sweep.used > 0) & job.smoothing, sweep.turns > 0
        origin = select(sweep.warm > 0, TURN, sweep.way)
        f.start()
        with when(sweep.source != NO_MESSAGE):
            self.messages.load(f, sweep.source)
        for i in loop(length):
            t = select(forward, sweep.start + i, sweep.stop - 1 - i)
            self.evidence.read_sample(rows, t, select(forward, 1, -1))
            unknown = (t >= job.phase.unknown[origin, 0]) & (t <= job.phase.unknown[origin, 1])
            with when(meets):
                self._meet(rows, t, job.checkpoints + t - sweep.start, forward, unknown)
            self.evidence.list_candidates(rows, t, forward | job.backward_assumes)
            with when(unknown & self.evidence.users[0].is_pilot.value):
                f.count.value = f.copy(f.message, 0, unknown)
            self.evidence.pool_duplicates(t, origin)
            is_last = i == length - 1
            limit = select(is_last & (sweep.target == NO_MESSAGE), 1, job.budget.components)
            term = f.step(select(is_last & turns, TURN, sweep.way), limit)
            with when(meets & forward):
                self.consistency.add(t - sweep.start, self._meeting.value, term)
            with when(meets & ~forward):
                self.consistency.backward_terms[t - sweep.start] = term
            with when(sweep.scored > 0):
                log_likelihood.value += term
                rows.write(term, job.log_likelihood_terms, (t - job.begin,))
        with when(turns):
            f.forget_weights()
        with when(sweep.target != NO_MESSAGE):
            self.messages.save(f, sweep.target, sweep.target * job.budget.components, index(0) > 0)

    def _meet(
        self, rows: Rows, t: Index, number: Index, forward: Condition, unknown: Condition
    ) -> None:
        """Push a backward message on the stack, or pop one to meet a forward message."""
        messages, spare = self.messages, self.job.checkpoints + self.job.segment
        messages.save(self.filter, select(forward, spare, number), self.top.value, unknown)
        with when(~forward):
            self.top.value += messages[number].length
        with when(forward):
            self.top.value = messages[number].start
            n_pairs = self.pairing.multiply(messages.mixture, messages[spare], messages[number])
            self.marginals.write(rows, t, n_pairs)
            self._meeting.value = self.pairing.log_total + self.marginals.log_total


@traced_kernel
def forward_backward(shape: Shape, job: Job) -> Callable[[], None]:
    """Fill in the job's outputs, one vector of frames at a time."""
    return _Recursion(shape, job).run
