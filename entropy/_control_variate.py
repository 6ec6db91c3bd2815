"""A function v of the belief that makes g + Pv - v nearly constant, for any number of states.

The exact v is, up to a linear term, an average of (p . a) log(p . a) over the backward vectors a
of all possible futures. A few hundred sampled futures, weighted by least squares, come close.
"""

from typing import NamedTuple

import numpy as np

from ._checks import Array
from ._least_squares import ridge_solve
from ._trellis import Trellis

BLOCK = 2**15  # array elements that stay in the cache


class ControlVariate(NamedTuple):
    """v(p) = sum_j c_j (p . a_j) log(p . a_j) + sum_i c_i p_i."""

    futures: Array  # a, (terms, states), positive
    coefficients: Array  # c, (terms + states,)

    @classmethod
    def zero(cls, states: int) -> "ControlVariate":
        return cls(np.empty((0, states)), np.zeros(states))

    def residuals(self, trellis: Trellis, beliefs: Array) -> Array:
        """g + Pv - v at each belief."""
        solution = np.r_[0, self.coefficients, 1]
        parts = _blocks(trellis, beliefs)
        return np.concatenate([_equations(trellis, self.futures, p) @ solution for p in parts])


def fit(trellis: Trellis, futures: Array, beliefs: Array, weights: Array) -> ControlVariate:
    """Minimise the weighted squares of g + Pv - v - constant over `beliefs`."""
    scales = np.sqrt(weights / weights.sum())[:, None]
    parts = zip(_blocks(trellis, beliefs), _blocks(trellis, scales), strict=True)
    blocks = (scale * _equations(trellis, futures, part) for part, scale in parts)
    return ControlVariate(futures, ridge_solve(blocks, 1 + len(futures) + trellis.states)[1:])


def _blocks(trellis: Trellis, per_belief: Array) -> list[Array]:
    rows = int(np.clip(2**21 // (trellis.outputs * trellis.states), 1, 256))
    return [per_belief[i : i + rows] for i in range(0, len(per_belief), rows)]


def _equations(trellis: Trellis, futures: Array, beliefs: Array) -> Array:
    """The matrix that takes (constant, coefficients, 1) to g + Pv - v - constant."""
    step = trellis.step(beliefs)
    ones = np.ones((len(beliefs), 1))
    points = np.concatenate([step.successors, beliefs[:, None]], axis=1)
    weights = np.hstack([step.probabilities, -ones])[:, None]
    drift = np.empty((len(beliefs), 1, len(futures)))
    rows = max(1, BLOCK // (points.shape[1] * len(futures) + 1))
    transposed = np.ascontiguousarray(futures.T)
    for i in range(0, len(beliefs), rows):
        block = slice(i, i + rows)
        overlap = points[block] @ transposed
        overlap *= np.log(overlap)
        drift[block] = weights[block] @ overlap
    return np.column_stack([-ones, drift[:, 0], (weights @ points)[:, 0], step.information])
