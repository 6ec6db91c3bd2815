"""Layered sum-product decoding, with a frame in each lane.

A check tells each of its bits the LLR of the sum, modulo 2, of the others. Checks speak in turn,
and each sees what the earlier ones said. A lane takes up the next frame as soon as its own is
done, so no frame waits for a slow one.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from hmmjoint._simd.compiling import inline, traced_kernel
from hmmjoint._simd.control import Variable, fold, loop, repeat, select, when
from hmmjoint._simd.elementary import exp, log, maximum, minimum
from hmmjoint._simd.lanes import Lanes, Mask, lanes
from hmmjoint._simd.ports import Array, whole
from hmmjoint._simd.tables import Table
from hmmjoint._simd.tracing import Index, index, width

MAX_MESSAGE = 1e4  # keeps sums of messages finite, and good to 1e-3
_MIN_SUM_FROM = 45.0  # beyond it, the probabilities that matter are too small for float32
_IDLE = -1


class Graph(NamedTuple):
    """Check c holds the edges from `starts[c]` to `starts[c + 1]`; edge e ends at `bits[e]`."""

    starts: np.ndarray
    bits: np.ndarray


@inline
def edges_of(graph: Graph, check: int) -> range:
    # Unsigned, so that Numba emits no test for a negative index.
    return range(np.uint64(graph.starts[check]), np.uint64(graph.starts[check + 1]))


class Limits(NamedTuple):
    iterations: int
    stop_early: bool
    largest_check: int
    certainty: float  # an LLR that all of a bit's checks together can't overturn


def limits_for(graph: Graph, iterations: int, stop_early: bool) -> Limits:
    largest_check = int(np.diff(graph.starts).max())
    most_checks = int(np.bincount(graph.bits, minlength=1).max())
    return Limits(iterations, stop_early, largest_check, MAX_MESSAGE * (most_checks + 1))


class Outputs(NamedTuple):
    """One row per frame."""

    llr: np.ndarray
    converged: np.ndarray
    iterations: np.ndarray


class Belief(NamedTuple):
    """About one bit, or about a sum of bits. Unlike tanh(L / 2), it is precise at large L."""

    sign: Lanes
    p_wrong: Lanes  # the probability that the sign is wrong
    weakest: Lanes  # the least |L| among the terms


def _belief(llr: Lanes) -> Belief:
    odds = exp(-abs(llr))
    return Belief(select(llr < 0, -1.0, 1.0), odds / (1 + odds), abs(llr))


def _empty_sum() -> Belief:
    return Belief(lanes(1), lanes(0), lanes(MAX_MESSAGE))


def _xor(a: Belief, b: Belief) -> Belief:
    p_wrong = a.p_wrong * (1 - 2 * b.p_wrong) + b.p_wrong
    return Belief(a.sign * b.sign, p_wrong, minimum(a.weakest, b.weakest))


def _llr(belief: Belief) -> Lanes:
    exact = log((1 - belief.p_wrong) / belief.p_wrong)
    return belief.sign * select(belief.weakest < _MIN_SUM_FROM, exact, belief.weakest)


class _Decoder:
    """Every argument is as a traced kernel sees it."""

    def __init__(self, graph: Any, limits: Any, llr: Array, out: Any) -> None:
        self.graph, self.limits, self.llr, self.out, self.n = graph, limits, llr, out, llr.shape[1]
        self.n_checks, self.n_edges = graph.starts.shape[0] - 1, graph.bits.shape[0]
        self.posterior = Table(lanes(0), self.n)  # each bit's LLR: the channel's plus every message
        self.messages = Table(lanes(0), self.n_edges)  # from check to bit, along each edge
        self.incoming = Table(_empty_sum(), limits.largest_check)  # from the current check's bits
        self.before = Table(_empty_sum(), limits.largest_check)  # the sum of those before each
        self.frames, self.ages, self.solved = (Table(lanes(0), 1) for _ in range(3))

    def run(self) -> None:
        for table, size in ((self.posterior, self.n), (self.messages, self.n_edges)):
            for i in loop(size):
                table[i] = 0
        self.frames[0], self.ages[0] = _IDLE, 0
        n_frames, begun, finished = self.llr.shape[0], Variable(0), Variable(0)
        with repeat() as only_while:
            only_while(finished.value < n_frames)
            for lane in loop(index(width())):
                with when((whole(self.frames.lane(0, lane)) == _IDLE) & (begun.value < n_frames)):
                    self._load(lane, begun.value)
                    begun.value += 1
            self._iterate(minimum(self.ages[0], 1))
            self.ages[0] += 1
            self.solved[0] = select(self._unsolved(), 0.0, 1.0)
            for lane in loop(index(width())):
                frame, age, solved = (
                    whole(table.lane(0, lane)) for table in (self.frames, self.ages, self.solved)
                )
                done = (age == self.limits.iterations) | ((solved > 0) & self.limits.stop_early)
                with when((frame != _IDLE) & done):
                    self._unload(lane, frame)
                    self.out.converged[frame], self.out.iterations[frame] = solved > 0, age
                    finished.value += 1

    def _checks(self) -> Iterator[tuple[Index, Index]]:
        """A loop over each check's first edge and number of edges."""
        for check in loop(self.n_checks):
            first = self.graph.starts[check]
            yield first, self.graph.starts[check + 1] - first

    def _iterate(self, started: Lanes) -> None:
        """Update every check once. Messages count as 0 in lanes where `started` is 0."""
        posterior, messages, bits = self.posterior, self.messages, self.graph.bits
        for first, degree in self._checks():
            total = Variable(_empty_sum())
            for i in loop(degree):
                bit = bits[first + i]
                posterior[bit] = llr = posterior[bit] - started * messages[first + i]
                self.incoming[i] = belief = _belief(llr)
                self.before[i], total.value = total.value, _xor(total.value, belief)
            after = Variable(_empty_sum())
            for back in loop(degree):
                i = degree - 1 - back
                messages[first + i] = message = _llr(_xor(self.before[i], after.value))
                after.value = _xor(after.value, self.incoming[i])
                posterior[bits[first + i]] += message

    def _unsolved(self) -> Mask:
        """Where a bit is undecided or a check fails."""
        never = lanes(0) > 0
        unsolved = Variable(fold(self.n, never, lambda m, bit: m | (self.posterior[bit] == 0)))
        for first, degree in self._checks():
            odd = Variable(never)
            for i in loop(degree):
                odd.value ^= self.posterior[self.graph.bits[first + i]] < 0
            unsolved.value |= odd.value
        return unsolved.value

    def _clipped(self, llr: Lanes) -> Lanes:
        return minimum(maximum(llr, -self.limits.certainty), self.limits.certainty)

    def _load(self, lane: Index, frame: Index) -> None:
        for bit in loop(self.n):
            self.posterior.set_lane(bit, lane, self._clipped(self.llr[frame, bit]))
        self.frames.set_lane(0, lane, frame)
        self.ages.set_lane(0, lane, 0)

    def _unload(self, lane: Index, frame: Index) -> None:
        """The posterior, with what `_load` clipped off put back."""
        for bit in loop(self.n):
            llr = self.llr[frame, bit]
            self.out.llr[frame, bit] = self.posterior.lane(bit, lane) + (llr - self._clipped(llr))
        self.frames.set_lane(0, lane, _IDLE)


@traced_kernel
def decode(_: None, graph: Graph, limits: Limits, llr: Array, out: Outputs) -> Callable[[], None]:
    """Decode the rows of `llr`, of which there are under 2^24: a lane holds its frame's number."""
    return _Decoder(graph, limits, llr, out).run
