"""Apply a symbol's own sample to the pairs, and write the outputs: LLRs and channel moments."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from hmmjoint._kernel.branching import Branching
from hmmjoint._kernel.evidence import Candidates, Evidence, combinations
from hmmjoint._kernel.mixture import DEAD, Mixture
from hmmjoint._simd.algebra import add_scaled, difference, sum_of_products, zero_vector
from hmmjoint._simd.control import Variable, loop, select, when, with_bit
from hmmjoint._simd.elementary import abs2, exp, log_sum, maximum
from hmmjoint._simd.lanes import Lanes, lanes
from hmmjoint._simd.ports import Rows
from hmmjoint._simd.tables import Table
from hmmjoint._simd.tracing import Index, index

_LOOSER = 30.0  # than a filter's tolerance: a light child hardly moves a mean
_SAME_SYMBOL = 1e-10  # squared distance, at unit power


class Marginals:
    def __init__(self, pairs: Mixture, evidence: Evidence) -> None:
        self.evidence, self.job, budget = evidence, evidence.job, evidence.job.budget
        self._branching = Branching(pairs, budget.pairs, evidence, budget.pairs)
        self._likelihoods = Table(lanes(0), self._branching.capacity)
        self._labels = Table(lanes(0), sum(user.most for user in evidence.users))
        # For each antenna, the mean of each user's channel and of the interference.
        self._means = Table(zero_vector(len(evidence.users) + 1), 1, evidence.antennas)

    @property
    def log_total(self) -> Lanes:
        """The sample's log-density under the pairs, if the channels were written."""
        return self._branching.shortlist.log_total.value

    def write(self, rows: Rows, t: Index, n_pairs: Index) -> None:
        """Bits are judged with their own symbols free; channels, with any assumed ones in place."""
        job, branching = self.job, self._branching
        assuming, wanted = index(0) > 0, job.channel_variance.given
        for sender in job.senders:
            assuming |= sender.assumed.given
        for turn in loop(1 + index(assuming & wanted)):
            self.evidence.list_candidates(rows, t, turn > 0)
            branching.greatest.value = DEAD
            for j in loop(n_pairs):
                branching.weigh(j, self._likelihoods)
            with when(turn == 0):
                for k, is_gaussian in enumerate(branching.shape.gaussian):
                    if not is_gaussian:
                        self._write_symbol(k, rows, t, n_pairs)
        with when(wanted):
            self._write_channels(rows, t - job.begin, n_pairs)

    def _write_symbol(self, k: int, rows: Rows, t: Index, n_pairs: Index) -> None:
        job, user = self.job, self.evidence.users[k]
        llrs, n_bits = user.sender.extrinsic_llr, user.n_bits.value
        with when((llrs.given | job.surprisal.given if k == 0 else llrs.given) & (n_bits > 0)):
            for label in loop(user.count):
                self._labels[label] = log_sum(partial(self._terms, k, label, n_pairs))
            before = user.sender.pattern.data_before
            for bit in loop(select(llrs.given, n_bits, 0)):
                column = (before[t] - before[job.begin]) * n_bits + bit
                rows.write(self._extrinsic_llr(user, bit), llrs, (column,))
            if k == 0:
                with when(job.surprisal.given):
                    rows.write(self._surprisal(user, rows, t), job.surprisal, (t - job.begin,))

    def _terms(self, k: int, label: Index, n_pairs: Index) -> Iterator[Lanes]:
        """The terms of p(y | user k's label). Its own prior is never added, so may be infinite."""
        branching, users = self._branching, self.evidence.users
        radices: list[Any] = branching.radices
        radices[k] = 1
        for j, *digits in combinations([n_pairs, *radices]):
            others = sum(u.log_priors[digits[i]] for i, u in enumerate(users) if i != k)
            digits[k] = label
            yield self._likelihoods[branching.number(j, digits)] + others

    def _extrinsic_llr(self, user: Candidates, bit: Index) -> Lanes:
        place, llr = user.n_bits.value - 1 - bit, Variable(self._labels[0] - self._labels[1])

        def terms(value: int) -> Iterator[Lanes]:
            for label in with_bit(user.count, place, value):
                yield self._labels[label] + user.log_prior_without(label, bit)

        with when(user.n_bits.value > 1):
            llr.value = log_sum(lambda: terms(0)) - log_sum(lambda: terms(1))
        return llr.value

    def _surprisal(self, user: Candidates, rows: Rows, t: Index) -> Lanes:
        amplitude = user.sender.pattern.amplitude
        sent, own = rows.read(user.sender.assumed, (t,), amplitude), Variable(DEAD)
        for label in loop(user.count):
            same = abs2(user.symbols[label] - sent) < amplitude * amplitude * _SAME_SYMBOL
            own.value = select(same, self._labels[label], own.value)
        return log_sum(lambda: (self._labels[label] - own.value for label in loop(user.count)))

    def _write_channels(self, rows: Rows, t: Index, n_pairs: Index) -> None:
        """Average the shortlisted children.

        Means and spread are kept by Welford's method, so they are accurate at any SNR.
        """
        job, branching, antennas = self.job, self._branching, self.evidence.antennas
        rounding = 2.0 ** -lanes(0).precision.mantissa_bits
        branching.choose(n_pairs, maximum(lanes(job.budget.tolerance * _LOOSER), rounding))
        mass, spread = Variable(0.0), Variable(0.0)
        for r in loop(antennas):
            self._means[0, r] = self._means.like
        for _, (child, u) in branching.children(n_pairs):
            weight = exp(child.log_weight)
            before = mass.value
            mass.value += weight
            step = select(weight > 0, weight / mass.value, 0)
            for part in child.parts:
                spread.value += weight * part.covariance[0, 0] * part.antennas.length
                for r in loop(part.antennas):
                    h, old = part.mean(r), self._means[0, r]
                    new = (*h, sum_of_products(u[1:], h[1:]))
                    change = difference(new, old)
                    spread.value += abs2(change[0]) * (step * before)
                    self._means[0, r] = add_scaled(old, change, step)
        self.evidence.subspace.leave(self._means, 0)
        amplitudes = [sender.pattern.amplitude * job.unit for sender in job.senders]
        outputs = [*(sender.channel for sender in job.senders), job.interference]
        for k, (array, scale) in enumerate(zip(outputs, [*amplitudes, job.unit], strict=True)):
            rows.prefetch(array, t, 1)
            for r in loop(antennas):
                rows.write(self._means[0, r][k], array, (t, r), scale)
        variance = spread.value / (mass.value * antennas)
        rows.write(variance, job.channel_variance, (t,), amplitudes[0] * amplitudes[0])
