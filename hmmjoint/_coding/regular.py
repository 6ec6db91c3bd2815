"""Random regular parity-check matrices without 4-cycles.

A 4-cycle is a pair of checks that share two bits. Checks are dealt to the bits at random; then a
bit on such a cycle trades a check with another bit, whenever that adds no clash.
"""

import itertools
import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from hmmjoint._coding.matrix import from_lists, possible_size
from hmmjoint._coding.shuffling import permutation

_MAX_TRADES = 200_000


def regular_matrix(n_bits: int, n_checks: int, weight: int, source: np.random.BitGenerator) -> Any:
    """Every column has `weight` ones, and the rows' weights differ by 1 at most."""
    possible_size(n_checks, n_bits, n_bits * weight)
    if n_bits * math.comb(weight, 2) <= math.comb(n_checks, 2):
        dealt = permutation(source, n_bits * weight) % n_checks
        columns = dealt.reshape(n_bits, weight).tolist()
        if _remove_clashes(columns, source):
            return from_lists(columns, n_checks).T
    raise ValueError(
        f"n - k = {n_checks} checks are too few to avoid 4-cycles among n = {n_bits} bits of"
        f" column_weight {weight}: use a longer code or a lower rate"
    )


class _Pairs:
    """How many bits each pair of checks shares."""

    def __init__(self, columns: list[list[int]]) -> None:
        self.shared = Counter(pair for column in columns for pair in _pairs(column))

    def clash(self, column: list[int]) -> bool:
        return any(self.shared[a, b] > (a != b) for a, b in _pairs(column))

    def replace(self, column: list[int], place: int, check: int) -> int:
        """Put `check` at `column[place]`, and return the change in the number of clashes."""
        change = 0
        for other in column[:place] + column[place + 1 :]:
            old, new = _pair(column[place], other), _pair(check, other)
            self.shared[old] -= 1
            change += self._taken(new) - self._taken(old)
            self.shared[new] += 1
        column[place] = check
        return change

    def _taken(self, pair: tuple[int, int]) -> bool:
        return pair[0] == pair[1] or self.shared[pair] > 0


def _pair(a: int, b: int) -> tuple[int, int]:
    return (a, b) if a < b else (b, a)


def _pairs(column: list[int]) -> Iterator[tuple[int, int]]:
    return itertools.combinations(sorted(column), 2)


def _remove_clashes(columns: list[list[int]], source: np.random.BitGenerator) -> bool:
    """Trade checks in place, which keeps every weight. Returns whether all clashes went."""
    pairs, weight = _Pairs(columns), len(columns[0])
    suspects = columns.copy()
    for _ in range(_MAX_TRADES + len(columns) * weight):
        while suspects and not pairs.clash(suspects[-1]):
            suspects.pop()
        if not suspects:
            return True
        words = source.random_raw(3).tolist()
        column, partner = suspects[-1], columns[words[0] % len(columns)]
        i, j = words[1] % weight, words[2] % weight
        mine, theirs = column[i], partner[j]
        if pairs.replace(column, i, theirs) + pairs.replace(partner, j, mine) > 0:
            pairs.replace(partner, j, theirs)
            pairs.replace(column, i, mine)
        else:
            suspects.append(partner)
    return False
