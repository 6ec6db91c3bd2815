"""Bring one symbol time into the lanes: its samples, and what each user may have sent."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from hmmjoint._kernel.job import Job, Sender, Shape
from hmmjoint._kernel.mixture import DEAD, Mixture
from hmmjoint._kernel.subspace import Subspace
from hmmjoint._simd.algebra import zero_number, zero_vector
from hmmjoint._simd.control import Variable, any_lane, fold, loop, select, when
from hmmjoint._simd.elementary import abs2, softplus
from hmmjoint._simd.lanes import Complex, Lanes, lanes
from hmmjoint._simd.ports import Rows
from hmmjoint._simd.tables import Choice, Table
from hmmjoint._simd.tracing import Condition, Count, Index, index

_MAX_BITS = 8


def bit_of(label: Index, position: Count, n_bits: Index) -> Index:
    return (label >> (n_bits - 1 - position)) & 1


def combinations(counts: Sequence[Count]) -> Iterator[tuple[Any, ...]]:
    """Nested loops, of which the last turns fastest."""
    if not counts:
        yield ()
        return
    for first in loop(counts[0]):
        for rest in combinations(counts[1:]):
            yield (first, *rest)


class Candidates:
    """The symbols that one user may have sent, times its amplitude, in order of label.

    A Gaussian user has one candidate, its symbol's mean, and a `deviation` about it.
    """

    def __init__(self, sender: Sender, shape: Shape) -> None:
        self.sender, self.most = sender, sender.pattern.points.shape[0]
        self.symbols = Table(zero_number(shape.is_complex), self.most)
        self.log_priors = Table(lanes(0), self.most)
        self.bit_priors = Table(lanes(0), _MAX_BITS, 2)  # [bit, value]: log-probabilities
        self.n_bits, self.deviation = Variable(0), Variable(0.0)
        self.is_pilot = Variable(index(0) > 0)

    @property
    def count(self) -> Index:
        return 1 << self.n_bits.value

    def list_at(self, rows: Rows, t: Index, assume: Condition) -> None:
        sender, pattern = self.sender, self.sender.pattern
        assumed = assume & sender.assumed.given
        is_data = (pattern.data_before[t + 1] > pattern.data_before[t]) & ~assumed
        self.n_bits.value = n_bits = select(is_data, pattern.bits_per_symbol, 0)
        self.is_pilot.value = assumed | any_lane(abs2(pattern.known[t]) > 0)
        self.deviation.value = select(is_data, lanes(pattern.amplitude), 0)
        self.symbols[0], self.log_priors[0] = pattern.known[t] * pattern.amplitude, 0
        with when(assumed):
            self.symbols[0] = rows.read(sender.assumed, (t,), pattern.amplitude)
        for label in loop(select(is_data, self.count, 0)):
            self.symbols[label] = pattern.points[label] * pattern.amplitude
            self.log_priors[label] = lanes(n_bits) * -math.log(2)
        with when(is_data & sender.prior_llr.given):
            self._read_priors(rows, pattern.data_before[t] * n_bits)

    def _read_priors(self, rows: Rows, first_column: Index) -> None:
        for bit in loop(self.n_bits.value):
            llr = rows.read(self.sender.prior_llr, (first_column + bit,))
            self.bit_priors[bit, 0], self.bit_priors[bit, 1] = -softplus(-llr), -softplus(llr)
        for label in loop(self.count):
            self.log_priors[label] = self.log_prior_without(label, -1)

    def log_prior_without(self, label: Index, left_out: Count) -> Lanes:
        """The prior of a label's other bits, or 0 if no priors are given."""
        n_bits = self.n_bits.value

        def add(total: Lanes, bit: Index) -> Lanes:
            term = self.bit_priors[bit, bit_of(label, bit, n_bits)]
            return select(bit == left_out, total, total + term)

        return fold(select(self.sender.prior_llr.given, n_bits, 0), 0.0, add)

    def pool_rotations(self, t: Index, way: Index) -> None:
        """Until a user's first data its channel has no phase, so rotations give the same child."""
        pattern = self.sender.pattern
        with when((t == pattern.first_data[way]) & (self.n_bits.value > 0)):
            for label in loop(self.count):
                self.log_priors[label] += pattern.log_orbit[label]

    def pool_unheard(self, heard: Lanes) -> None:
        """At a missing sample every symbol gives the same child."""
        for label in loop(self.count):
            pooled = select(label == 0, 0.0, DEAD)
            self.log_priors[label] = select(heard > 0, self.log_priors[label], pooled)


class Noise(NamedTuple):
    variance: Lanes
    heard: Lanes  # 1, or 0 where the sample is missing


class Evidence:
    def __init__(self, job: Job, shape: Shape, antennas: Count) -> None:
        self.job, self.antennas = job, antennas
        self.subspace = Subspace(shape, antennas)
        self._received = Table(zero_vector(1), 1, antennas)  # 0 where missing
        self._y = Table(zero_vector(1), 1, antennas) if shape.subspaces else self._received
        self.users = [Candidates(sender, shape) for sender in job.senders]
        self._heard, self._variance = Variable(1.0), Variable(1.0)

    @property
    def noise(self) -> Noise:
        return Noise(self._variance.value, self._heard.value)

    def y(self, r: Count) -> Complex:
        """The sample, in the coordinates of the subspace."""
        return self._y[0, r][0]

    def aim(self, mixture: Mixture, j: Count | Choice) -> None:
        """Take the signal subspace from component `j`."""
        if self._y is not self._received:
            self.subspace.aim(mixture, j, self._received)
            for r in loop(self.antennas):
                self._y[0, r] = self._received[0, r]
            self.subspace.enter(self._y, 0)

    @property
    def energy(self) -> Lanes:
        return fold(self.antennas, 0.0, lambda total, r: total + abs2(self.y(r)))

    def read_sample(self, rows: Rows, t: Index, step: Index) -> None:
        job = self.job
        rows.prefetch(job.received, t, step)
        self._heard.value = 1
        with when(job.missing.given):
            self._heard.value = 1 - rows.flags(job.missing, (t,))
        for r in loop(self.antennas):
            y = rows.read(job.received, (t, r), 1 / job.unit)
            self._received[0, r] = (select(self._heard.value > 0, y, 0),)

    def list_candidates(self, rows: Rows, t: Index, assume: Condition) -> None:
        """With `assume`, a user whose symbols are assumed has that one candidate."""
        job = self.job
        for user in self.users:
            user.list_at(rows, t, assume)
        self._variance.value = job.noise
        with when(assume & job.extra_noise.given):
            self._variance.value += rows.read(job.extra_noise, (t,), 1 / (job.unit * job.unit))

    def pool_duplicates(self, t: Index, way: Index) -> None:
        """Move the priors of hypotheses whose children would be the same on to one of them."""
        for user in self.users:
            user.pool_rotations(t, index(way))
            with when(self.job.missing.given):
                user.pool_unheard(self.noise.heard)
