"""Layered sum-product decoding, with a frame in each lane.

A check tells each of its bits the LLR of the sum, modulo 2, of the others. Checks speak in turn,
and each sees what the earlier ones said. A lane takes up the next frame as soon as its own is
done, so no frame waits for a slow one.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hmmjoint._simd.compiling import inline, kernel, routine
from hmmjoint._simd.elementary import exp, log, minimum, select
from hmmjoint._simd.lanes import Lanes, Mask
from hmmjoint._simd.tables import Arena, Table, table, too_small
from hmmjoint._simd.tracing import formula, record, width, zero_lanes

MAX_MESSAGE = 1e4  # keeps sums of messages finite, and good to 1e-3
_MIN_SUM_FROM = 45.0  # beyond it, the doubts that matter are too small for float32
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


class Results(NamedTuple):
    """One row per frame."""

    llr: np.ndarray
    converged: np.ndarray
    iterations: np.ndarray


@record
@dataclass(frozen=True)
class Belief:
    """About one bit, or about a sum of bits. Unlike tanh(L / 2), it is precise at large L."""

    sign: Lanes
    p_wrong: Lanes  # the probability that the sign is wrong
    weakest: Lanes  # the least |L| among the terms


@formula
def _belief(llr: Lanes) -> Belief:
    odds = exp(-abs(llr))
    return Belief(select(llr < 0, llr.lift(-1), llr.lift(1)), odds / (1 + odds), abs(llr))


@formula
def _empty_sum(like: Lanes) -> Belief:
    return Belief(like.lift(1), like.lift(0), like.lift(MAX_MESSAGE))


@formula
def _xor(a: Belief, b: Belief) -> Belief:
    p_wrong = a.p_wrong * (1 - 2 * b.p_wrong) + b.p_wrong
    return Belief(a.sign * b.sign, p_wrong, minimum(a.weakest, b.weakest))


@formula
def _llr(belief: Belief) -> Lanes:
    exact = log((1 - belief.p_wrong) / belief.p_wrong)
    return belief.sign * select(belief.weakest < _MIN_SUM_FROM, exact, belief.weakest)


class _State(NamedTuple):
    posterior: Table  # each bit's LLR: the channel's plus every message
    messages: Table  # from check to bit, along each edge
    incoming: Table  # what each bit tells the current check
    before: Table  # the sum of the bits before it in that check


@routine
def _iterate(graph: Graph, state: _State, started: Lanes) -> None:
    """Update every check once. Messages count as 0 in lanes where `started` is 0."""
    posterior, messages, incoming, before = state
    for check in range(len(graph.starts) - 1):
        first_edge = graph.starts[check]
        bits = graph.bits[first_edge : graph.starts[check + 1]]
        total = _empty_sum(started)
        for i, bit in enumerate(bits):
            posterior[bit] -= started * messages[first_edge + i]
            incoming[i], before[i] = _belief(posterior[bit]), total
            total = _xor(total, incoming[i])
        after = _empty_sum(started)
        for i in range(len(bits) - 1, -1, -1):
            message = _llr(_xor(before[i], after))
            after = _xor(after, incoming[i])
            messages[first_edge + i] = message
            posterior[bits[i]] += message


@routine
def _unsolved(graph: Graph, posterior: Table, n: int) -> Mask:
    """Where a bit is undecided or a check fails."""
    never = posterior[0] < -np.inf
    unsolved = never
    for bit in range(n):
        unsolved |= posterior[bit] == 0
    for check in range(len(graph.starts) - 1):
        odd = never
        for edge in edges_of(graph, check):
            odd ^= posterior[graph.bits[edge]] < 0
        unsolved |= odd
    return unsolved


@inline
def _clip(llr: float, limit: float) -> float:
    return min(max(llr, -limit), limit)


@routine
def _load(posterior: Table, lane: int, llr: np.ndarray, certainty: float) -> None:
    for bit in range(len(llr)):
        posterior[bit, lane] = _clip(llr[bit], certainty)


@routine
def _unload(
    posterior: Table, lane: int, llr: np.ndarray, certainty: float, out: np.ndarray
) -> None:
    """The posterior, with what `_load` clipped off put back."""
    for bit in range(len(llr)):
        out[bit] = posterior[bit, lane]
    for bit in range(len(llr)):  # a loop of its own, which vectorises
        out[bit] += llr[bit] - _clip(llr[bit], certainty)


@inline
def _zeros(arena: Arena, zero: Lanes, size: int) -> Table:
    items = table(arena, zero, (size,))
    if not too_small(arena):
        for i in range(size):
            items[i] = zero
    return items


@kernel
def decode(arena: Arena, graph: Graph, limits: Limits, llr: np.ndarray, out: Results) -> None:
    """Decode the rows of `llr`, of which there are under 2^24: a lane holds its frame's number."""
    n_frames, n = llr.shape
    zero = zero_lanes(np.float32(0))
    state = _State(
        _zeros(arena, zero, n),
        _zeros(arena, zero, len(graph.bits)),
        table(arena, _empty_sum(zero), (limits.largest_check,)),
        table(arena, _empty_sum(zero), (limits.largest_check,)),
    )
    frames, ages, solved = _zeros(arena, zero, 1), _zeros(arena, zero, 1), _zeros(arena, zero, 1)
    if too_small(arena):
        return
    frames[0], begun, finished = zero + _IDLE, 0, 0
    while finished < n_frames:
        for lane in range(width(zero)):
            if frames[0, lane] == _IDLE and begun < n_frames:
                _load(state.posterior, lane, llr[begun], limits.certainty)
                frames[0, lane], ages[0, lane] = begun, 0
                begun += 1
        _iterate(graph, state, minimum(ages[0], 1))
        ages[0] += 1
        solved[0] = select(_unsolved(graph, state.posterior, n), zero, zero + 1)
        for lane in range(width(zero)):
            frame, age, converged = int(frames[0, lane]), ages[0, lane], solved[0, lane] > 0
            if frame != _IDLE and (age == limits.iterations or (converged and limits.stop_early)):
                _unload(state.posterior, lane, llr[frame], limits.certainty, out.llr[frame])
                out.converged[frame], out.iterations[frame] = converged, age
                frames[0, lane] = _IDLE
                finished += 1
