"""A function v of the belief that makes g + Pv - v nearly constant, for any number of states.

The exact v is, up to a linear term, an average of (p . a) log(p . a) over the backward vectors a
of all possible futures. A few hundred sampled futures, weighted by least squares, come close.
"""

from typing import NamedTuple

import numpy as np

from ._checks import Array
from ._trellis import Trellis

BLOCK = 2**15  # array elements that stay in the cache
RIDGE = 1e-14  # many futures are nearly alike; this keeps their coefficients moderate


class ControlVariate(NamedTuple):
    """v(p) = sum_j c_j (p . a_j) log(p . a_j) + sum_i c_i p_i."""

    futures: Array  # a, (terms, states), positive
    coefficients: Array  # c, (terms + states,)

    @classmethod
    def zero(cls, states: int) -> "ControlVariate":
        return cls(np.empty((0, states)), np.zeros(states))

    def residuals(self, trellis: Trellis, beliefs: Array) -> Array:
        """g + Pv - v at each belief."""
        parts = (_equations(trellis, self.futures, part) for part in _blocks(trellis, beliefs))
        return np.concatenate([g + drift @ self.coefficients for g, drift in parts])


def fit(trellis: Trellis, futures: Array, beliefs: Array, weights: Array) -> ControlVariate:
    """Minimise the weighted squares of g + Pv - v - constant over `beliefs`."""
    from scipy.linalg import lapack, solve_triangular

    parts = [_equations(trellis, futures, part) for part in _blocks(trellis, beliefs)]
    system = np.vstack([np.c_[np.ones(len(g)), drift, -g] for g, drift in parts])
    system *= np.sqrt(weights / weights.sum())[:, None]
    # QR of the ridge stacked on the system: the normal equations would lose half the digits.
    columns = system.shape[1]
    triangle, *_ = lapack.dtpqrt(0, min(64, columns), RIDGE * np.eye(columns), system)
    _, *coefficients = solve_triangular(triangle[:-1, :-1], triangle[:-1, -1])
    return ControlVariate(futures, np.array(coefficients))


def _blocks(trellis: Trellis, beliefs: Array) -> list[Array]:
    rows = int(np.clip(2**21 // (trellis.outputs * trellis.states), 1, 256))
    return [beliefs[i : i + rows] for i in range(0, len(beliefs), rows)]


def _equations(trellis: Trellis, futures: Array, beliefs: Array) -> tuple[Array, Array]:
    """g, and the matrix that takes the coefficients of v to Pv - v."""
    step = trellis.step(beliefs)
    points = np.concatenate([step.successors, beliefs[:, None]], axis=1)
    weights = np.c_[step.probabilities, -np.ones(len(beliefs))][:, None]
    drift = np.empty((len(beliefs), 1, len(futures)))
    rows = max(1, BLOCK // (points.shape[1] * len(futures) + 1))
    transposed = np.ascontiguousarray(futures.T)
    for i in range(0, len(beliefs), rows):
        block = slice(i, i + rows)
        overlap = points[block] @ transposed
        overlap *= np.log(overlap)
        drift[block] = weights[block] @ overlap
    return step.information, np.c_[drift[:, 0], (weights @ points)[:, 0]]
