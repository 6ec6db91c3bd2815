"""The kernel of interference-rejection combining.

A round estimates the covariance R of everything but the desired signal from the residuals near each
symbol, detects the symbol under R, and smooths the channel under R with the soft decisions as
pilots. Neither the R nor the channel that judges a symbol has seen its sample.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from hmmjoint._receivers.demapping import Bits, Demapper, Slots
from hmmjoint._receivers.vector_smoother import Inverse, VectorSmoother, product, triangle
from hmmjoint._simd.algebra import zero_number
from hmmjoint._simd.compiling import traced_kernel
from hmmjoint._simd.control import fold, loop, select, when
from hmmjoint._simd.elementary import abs2, add_dot, conj, dot, log, maximum
from hmmjoint._simd.lanes import Complex, Lanes, add_product, lanes
from hmmjoint._simd.ports import Rows, all_rows
from hmmjoint._simd.records import filled
from hmmjoint._simd.tables import Table
from hmmjoint._simd.tracing import Condition, Count, Index, index

# Found by a search over random links, for the fewest errors and LLRs that predict them.
_PRIOR_COUNT = 0.003  # residuals that the link's white noise and interference count as
_LOADING = 0.003  # of R's diagonal, times its trace over the count of residuals
_NOISE_LOADING = 0.7  # times N0
_FREEDOM = 0.7  # degrees for each residual
_SHARPNESS = 1.3  # makes up for the loading
_LEAST_ENERGY = 1e-8  # of a symbol, against the noise; the smoother divides by it


class Job(NamedTuple):
    """Powers are relative to the desired user's."""

    received: Any
    missing: Any
    amplitude: Any
    slots: Slots
    bits: Bits
    channel: Any  # the estimate from the pilots, which the last round's replaces
    transition: Any
    innovation: Any
    noise: Any
    white: Any  # the noise and the interference that the link has at each symbol
    rounds: Any  # of smoothing
    reach: Any  # of the window over the residuals, on each side
    first_reach: Any  # while only the pilots have residuals; no less than `reach`


class _Symbol(NamedTuple):
    mean: Complex
    variance: Lanes


@traced_kernel
def combine(order: int, job: Job) -> Callable[[], None]:
    """`order` is the size of the fading's state."""
    combiner = _Combiner(order, job)

    def work() -> None:
        for rows in all_rows(job.missing.shape[0]):
            combiner.run(rows)

    return work


def _packed(a: Index, b: Index) -> Index:
    """The place of an entry in a lower triangle."""
    return a * (a + 1) // 2 + b


class _Combiner:
    def __init__(self, order: int, job: Job) -> None:
        self.job, (_, self.n_symbols, self.antennas) = job, job.received.shape
        n, antennas, size = self.n_symbols, self.antennas, range(order)
        transition, innovation = (
            tuple(tuple(m[i, j] for j in size) for i in size)
            for m in (job.transition, job.innovation)
        )
        self.smoother = VectorSmoother(transition, innovation, n, antennas)
        self.demapper = Demapper(job.slots.points, job.bits)
        self.y, self.h = Table(zero_number(), n, antennas), Table(zero_number(), n, antennas)
        self.symbols = Table(_Symbol(zero_number(), lanes(0)), n)
        self.heard = Table(lanes(0), n)  # 1, or 0 where the sample is missing
        self.counts = Table(lanes(0), n)  # of the residuals behind R
        self.covariances, self.precisions = (
            Table(zero_number(), n, antennas, antennas) for _ in "RP"
        )
        # Time is the last axis, with zeros for the widest window on each side.
        self.padding = job.first_reach
        self.spreads = Table(zero_number(), antennas * (antennas + 1) // 2, n + 2 * self.padding)
        self.weights = Table(lanes(0), 1, n + 2 * self.padding)
        self.inverse, self.residual = Inverse(antennas), Table(zero_number(), antennas)

    def run(self, rows: Rows) -> None:
        last = self.job.rounds
        for t in loop(self.n_symbols + 2 * self.padding):
            self.weights[0, t] = 0
            for a, b in triangle(self.antennas):
                self.spreads[_packed(a, b), t] = 0
        for t in loop(self.n_symbols):
            self._read(rows, t)
        for turn in loop(last + 1):
            self._forward(rows, turn, turn == last)
            with when(turn < last):
                self._backward(rows, turn == last - 1)

    def _read(self, rows: Rows, t: Index) -> None:
        job = self.job
        self.heard[t] = heard = 1 - rows.flags(job.missing, (t,))
        for a in loop(self.antennas):
            self.y[t, a] = select(heard > 0, rows.read(job.received, (t, a), 1 / job.amplitude), 0)
            self.h[t, a] = rows.read(job.channel, (t, a), 1 / job.amplitude)
        self.symbols[t] = _Symbol(job.slots.known[t], lanes(0))
        self._record_residual(t, select(job.slots.is_data[t], lanes(0), heard))

    def _record_residual(self, t: Index, weight: Lanes) -> None:
        """E[(y - h x)(y - h x)^H] over the symbol x."""
        symbol = self.symbols[t]
        for a in loop(self.antennas):
            self.residual[a] = self.y[t, a] - self.h[t, a] * symbol.mean
        for a, b in triangle(self.antennas):
            spread = self.h[t, a] * conj(self.h[t, b]) * symbol.variance
            term = add_product(spread, self.residual[a], conj(self.residual[b]))
            self.spreads[_packed(a, b), t + self.padding] = term * weight
        self.weights[0, t + self.padding] = weight

    def _forward(self, rows: Rows, turn: Index, is_last: Condition) -> None:
        """The first round smooths the pilots alone: early decisions would follow an interferer."""
        reach = select(turn == 0, self.job.first_reach, self.job.reach)
        is_data = self.job.slots.is_data
        self.smoother.start(1)
        for t in loop(self.n_symbols):
            self._estimate_covariance(t, reach)
            with when(is_data[t]):
                self._invert_covariance(t)
            with when(is_data[t] & (is_last | (turn > 0))):
                self._decide(rows, t, is_last)
            with when(~is_last):
                self.smoother.forward(t, *self._observation(t))

    def _backward(self, rows: Rows, is_last: Condition) -> None:
        self.smoother.start(0)
        for step in loop(self.n_symbols):
            t = self.n_symbols - 1 - step
            z, noise = self._observation(t)
            self.smoother.backward(t)
            for a in loop(self.antennas):
                self.h[t, a] = z(a) - self.smoother.shift(a)
                with when(is_last):
                    error = product(self.antennas, partial(noise, a), self.smoother.u.__getitem__)
                    rows.write(z(a) - error, self.job.channel, (t, a), self.job.amplitude)
            with when(self.job.slots.is_data[t]):
                self._decide(rows, t, index(0) > 0)
            self._record_residual(t, self.heard[t])

    def _estimate_covariance(self, t: Index, reach: Index) -> None:
        """Where there are no residuals, R is the link's white noise and interference."""
        job, r = self.job, self.covariances
        self.counts[t] = self._window_sum(self.weights, 0, t, reach) + _PRIOR_COUNT
        share = 1 / self.counts[t]
        for a, b in triangle(self.antennas):
            entry = self._window_sum(self.spreads, _packed(a, b), t, reach) * share
            r[t, a, b], r[t, b, a] = entry, conj(entry)
        trace = fold(self.antennas, 0.0, lambda total, a: total + r[t, a, a].real)
        loading = (_PRIOR_COUNT * job.white[t] + _LOADING * trace) * share
        for a in loop(self.antennas):
            r[t, a, a] += loading + _NOISE_LOADING * job.noise

    def _window_sum(self, table: Table, row: Count, t: Index, reach: Index) -> Any:
        """Under a triangle that would be 1 at its centre, which it leaves out."""
        centre = t + self.padding

        def add(sums: Any, lag: Index) -> tuple[Any, Any]:
            box = sums[0] + (table[row, centre - lag - 1] + table[row, centre + lag + 1])
            return box, sums[1] + box

        nothing = filled(table.like, 0)
        return fold(reach - 1, (nothing, nothing), add)[1] * (1 / lanes(reach))

    def _invert_covariance(self, t: Index) -> None:
        self.inverse.invert(lambda a, b: self.covariances[t, a, b])
        for a in loop(self.antennas):
            for b in loop(self.antennas):
                self.precisions[t, a, b] = self.inverse.entries[a, b]

    def _decide(self, rows: Rows, t: Index, is_last: Condition) -> None:
        """Score the points by Student's t density, since R is itself uncertain."""
        job, demapper = self.job, self.demapper
        energy, match, gain = self._inner_products(t)
        freedom = _FREEDOM * self.counts[t]
        exponent, scale = -(freedom + self.antennas) * self.heard[t], _SHARPNESS / freedom
        for label in loop(demapper.count):
            x = job.slots.points[label]
            distance = energy - 2 * dot(match, x) + gain * abs2(x)
            demapper.scores[label] = exponent * log(1 + maximum(distance, 0) * scale)
        with when(is_last):
            demapper.write_llrs(rows, job.slots.data_before[t])
        with when(~is_last):
            self.symbols[t] = _Symbol(*demapper.moments(rows, job.slots.data_before[t]))

    def _inner_products(self, t: Index) -> tuple[Lanes, Complex, Lanes]:
        """y^H R^-1 y, h^H R^-1 y and h^H R^-1 h."""

        def add(totals: Any, a: Index) -> tuple[Lanes, Complex, Lanes]:
            def whitened(v: Table) -> Complex:
                return product(self.antennas, lambda b: self.precisions[t, a, b], lambda b: v[t, b])

            of_y, of_h = whitened(self.y), whitened(self.h)
            return (
                add_dot(totals[0], self.y[t, a], of_y),
                add_product(totals[1], conj(self.h[t, a]), of_y),
                add_dot(totals[2], self.h[t, a], of_h),
            )

        return fold(self.antennas, (lanes(0), zero_number(), lanes(0)), add)

    def _observation(self, t: Index) -> tuple[Callable[..., Complex], Callable[..., Complex]]:
        """The sample as h plus noise, and that noise's covariance, averaged over the symbol."""
        symbol = self.symbols[t]
        energy = (abs2(symbol.mean) + symbol.variance) * self.heard[t]
        scale = 1 / maximum(energy, _LEAST_ENERGY * self.job.noise)
        factor = conj(symbol.mean) * scale
        return lambda a: self.y[t, a] * factor, lambda a, b: self.covariances[t, a, b] * scale
