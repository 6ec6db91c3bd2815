"""From the likelihoods of a user's points to LLRs and soft symbols, in traced kernels."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hmmjoint._engine.memory import dense
from hmmjoint._model.user import User
from hmmjoint._simd.algebra import zero_number
from hmmjoint._simd.control import Variable, fold, loop, select, when, with_bit
from hmmjoint._simd.elementary import abs2, exp, log_sum, maximum, softplus
from hmmjoint._simd.lanes import Complex, Lanes, lanes
from hmmjoint._simd.ports import Rows
from hmmjoint._simd.tables import Table
from hmmjoint._simd.tracing import Count, Index


class Slots(NamedTuple):
    """What a user may send at each time."""

    points: Any
    known: Any  # 0 at data
    is_data: Any
    data_before: Any


class Bits(NamedTuple):
    """A user's LLRs, (frames, bits). The prior may be empty."""

    per_symbol: Any
    prior: Any
    extrinsic: Any


def slots_of(user: User, n_symbols: int) -> Slots:
    points = np.array(user.constellation.points, complex)
    is_data = user.data_mask(n_symbols)
    return Slots(points, user.known_symbols(n_symbols), is_data, is_data.cumsum() - is_data)


def bits_of(user: User, prior: NDArray[Any] | None, extrinsic: NDArray[Any]) -> Bits:
    given = np.empty((0, 0)) if prior is None else dense(prior, float)
    return Bits(user.constellation.bits_per_symbol, given, extrinsic)


class Demapper:
    """One data symbol at a time. The caller fills `scores` with each point's log-likelihood."""

    def __init__(self, points: Any, bits: Bits) -> None:
        self.points, self.bits, self.count = points, bits, points.shape[0]
        self.scores, self._weights = Table(lanes(0), self.count), Table(lanes(0), self.count)

    def write_llrs(self, rows: Rows, symbol: Index) -> None:
        """A bit's own prior is never added, so it may be infinite."""
        for bit in loop(self.bits.per_symbol):
            self._weigh(rows, symbol, bit)
            zero, one = (self._evidence(bit, value) for value in (0, 1))
            rows.write(zero - one, self.bits.extrinsic, (symbol * self.bits.per_symbol + bit,))

    def moments(self, rows: Rows, symbol: Index) -> tuple[Complex, Lanes]:
        """The symbol's posterior mean and variance."""
        self._weigh(rows, symbol, -1)
        greatest = fold(self.count, -math.inf, lambda top, i: maximum(self._weights[i], top))
        mass, energy, total = Variable(0.0), Variable(0.0), Variable(zero_number())
        for label in loop(self.count):
            weight = exp(self._weights[label] - greatest)
            mass.value += weight
            energy.value += weight * abs2(self.points[label])
            total.value += weight * self.points[label]
        mean = total.value * (1 / mass.value)
        return mean, maximum(energy.value / mass.value - abs2(mean), 0)

    def _place(self, bit: Index) -> Index:
        return self.bits.per_symbol - 1 - bit

    def _weigh(self, rows: Rows, symbol: Index, left_out: Count) -> None:
        """Add to the scores the priors of all bits but one."""
        for label in loop(self.count):
            self._weights[label] = self.scores[label]
        for bit in loop(select(self.bits.prior.given, self.bits.per_symbol, 0)):
            with when(bit != left_out):
                llr = rows.read(self.bits.prior, (symbol * self.bits.per_symbol + bit,))
                zero, one = softplus(-llr), softplus(llr)
                for label in loop(self.count):
                    self._weights[label] -= select(((label >> self._place(bit)) & 1) > 0, one, zero)

    def _evidence(self, bit: Index, value: int) -> Lanes:
        labels = partial(with_bit, self.count, self._place(bit), value)
        return log_sum(lambda: (self._weights[label] for label in labels()))
