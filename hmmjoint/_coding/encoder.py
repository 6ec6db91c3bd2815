"""Systematic encoding from a parity-check matrix, by the method of Richardson and Urbanke.

Most checks can be ordered so that each gives one new parity bit from bits already known. Only the
few that are left, the gap, need Gaussian elimination, which also finds the redundant ones.
"""

import heapq
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hmmjoint._coding.decoding import Graph, edges_of
from hmmjoint._coding.matrix import matrix_of, to_lists
from hmmjoint._simd.compiling import inline, kernel

MAX_ELIMINATION = 2**43
"""The most n times the gap squared, to which the time to build an encoder is proportional."""

_WORD_BITS = 64
_REDUNDANT = -1


class Encoder(NamedTuple):
    """Which bits hold the message, and how the others follow from them."""

    graph: Graph
    message_bits: np.ndarray
    gap_rows: np.ndarray  # packed sums of checks over message and gap bits, solved last to first
    gap_bits: np.ndarray  # the bit that each of them gives
    steps: np.ndarray  # then, in order: a check, and the bit that it gives


def encoder_for(graph: Graph, n: int) -> Encoder:
    """The message takes the first k bits whenever those can be chosen freely."""
    guess = max(n - (len(graph.starts) - 1), 0)
    encoder = _encoder(graph, n, guess)
    k = len(encoder.message_bits)
    return encoder if k == guess else _encoder(graph, n, k)


def systematic_order(graph: Graph, n: int) -> NDArray[np.intp]:
    """An order of the bits that puts a message first and leaves a small gap."""
    message_bits = _encoder(graph, n, 0).message_bits
    return np.concatenate([message_bits, np.delete(np.arange(n), message_bits)])


def _encoder(graph: Graph, n: int, n_given: int) -> Encoder:
    matrix = matrix_of(graph, n)
    steps = _triangulate(matrix, n_given)
    gap_checks = np.delete(np.arange(matrix.shape[0]), steps[:, 0])
    if len(gap_checks) > (max_gap := math.isqrt(MAX_ELIMINATION // n)):
        raise ValueError(
            f"the matrix is too hard to encode: {len(gap_checks):,} of its checks need dense"
            f" elimination, and the limit at this length is {max_gap:,}"
        )
    rows = np.zeros((len(gap_checks), -(-n // _WORD_BITS)), np.int64)
    pivots = np.empty(len(gap_checks), np.int64)
    _eliminate(graph, steps, gap_checks, rows, pivots)
    needed = pivots != _REDUNDANT
    message_bits = np.delete(np.arange(n), np.concatenate([steps[:, 1], pivots[needed]]))
    return Encoder(graph, message_bits, rows[needed], pivots[needed], steps)


def _triangulate(matrix: Any, n_given: int) -> NDArray[np.int64]:
    """Pairs (check, bit), such that each check holds no bit of a later pair.

    The first `n_given` bits are known from the start. The check with the fewest unknown bits goes
    next and gives the last of them; any others are left to the message or the gap.
    """
    unknown = [{bit for bit in bits if bit >= n_given} for bits in to_lists(matrix)]
    checks_of = to_lists(matrix.T)
    queue = sorted((len(bits), check) for check, bits in enumerate(unknown))
    steps = []
    while queue:
        _, check = heapq.heappop(queue)
        bits = sorted(unknown[check])
        if bits:
            steps.append((check, bits[-1]))
        for bit in bits:
            for neighbour in checks_of[bit]:
                unknown[neighbour].remove(bit)
                if unknown[neighbour]:
                    heapq.heappush(queue, (len(unknown[neighbour]), neighbour))
    return np.array(steps, np.int64).reshape(-1, 2)


def encode(encoder: Encoder, messages: np.ndarray, words: np.ndarray) -> None:
    """Fill the zeroed rows of `words` with the codewords of the rows of `messages`."""
    _encode(encoder, messages, np.empty(encoder.gap_rows.shape[1], np.int64), words)


@inline
def _has(row: np.ndarray, bit: int) -> int:
    return row[bit // _WORD_BITS] >> bit % _WORD_BITS & 1


@inline
def _add_bit(row: np.ndarray, bit: int, value: int) -> None:
    row[bit // _WORD_BITS] ^= value << bit % _WORD_BITS


@inline
def _add_check(row: np.ndarray, graph: Graph, check: int) -> None:
    for edge in edges_of(graph, check):
        _add_bit(row, graph.bits[edge], 1)


@inline
def _add_row(row: np.ndarray, other: np.ndarray) -> None:
    for word in range(len(row)):
        row[word] ^= other[word]


@inline
def _last_bit(row: np.ndarray) -> int:
    for bit in range(len(row) * _WORD_BITS - 1, -1, -1):
        if _has(row, bit):
            return bit
    return _REDUNDANT


@inline
def _dot(row: np.ndarray, other: np.ndarray) -> int:
    """The inner product of packed rows, modulo 2."""
    total = 0
    for word in range(len(row)):
        total ^= row[word] & other[word]
    for shift in (32, 16, 8, 4, 2, 1):
        total ^= total >> shift
    return total & 1


@kernel
def _eliminate(
    graph: Graph, steps: np.ndarray, checks: np.ndarray, rows: np.ndarray, pivots: np.ndarray
) -> None:
    """Rid each of `checks` of the bits that the steps and the earlier rows give."""
    for i in range(len(checks)):
        row = rows[i]
        _add_check(row, graph, checks[i])
        for step in range(len(steps) - 1, -1, -1):
            if _has(row, steps[step, 1]):
                _add_check(row, graph, steps[step, 0])
        for earlier in range(i):
            if pivots[earlier] != _REDUNDANT and _has(row, pivots[earlier]):
                _add_row(row, rows[earlier])
        pivots[i] = _last_bit(row)


@kernel
def _encode(encoder: Encoder, messages: np.ndarray, packed: np.ndarray, words: np.ndarray) -> None:
    for frame in range(len(messages)):
        message, word = messages[frame], words[frame]
        packed[:] = 0
        for i, bit in enumerate(encoder.message_bits):
            word[bit] = message[i]
            _add_bit(packed, bit, message[i])
        for i in range(len(encoder.gap_bits) - 1, -1, -1):
            bit = encoder.gap_bits[i]
            word[bit] = _dot(encoder.gap_rows[i], packed)
            _add_bit(packed, bit, word[bit])
        for step in range(len(encoder.steps)):
            parity = 0
            for edge in edges_of(encoder.graph, encoder.steps[step, 0]):
                parity ^= word[encoder.graph.bits[edge]]
            word[encoder.steps[step, 1]] = parity
