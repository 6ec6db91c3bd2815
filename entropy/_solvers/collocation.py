"""Two states: Chebyshev collocation of the Poisson equation g + Pv - v = constant.

P is the filter's Markov operator on its log-odds l. For any v, the long-run average of g lies
between the least and the greatest value of g + Pv - v, and the v that makes it constant is
analytic in the strip |Im l| < pi.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from entropy._core.checks import Array
from entropy._core.information import EPSILON, TINY, Bracket, narrowest
from entropy._model.trellis import Trellis
from entropy._solvers.least_squares import ridge_solve

CERTAIN = 40.0  # log-odds beyond this are certainty, to double precision
MAX_TERMS = 700
BLOCK = 2**15  # array elements that stay in the cache


class Interval(NamedTuple):
    """The log-odds centre + radius x, for x in [-1, 1]."""

    centre: float
    radius: float

    @classmethod
    def covering(cls, log_odds: Array) -> "Interval":
        low, high = float(log_odds.min()), float(log_odds.max())
        return cls((low + high) / 2, (high - low) / 2 + 1e-3)

    def terms_for(self, log_accuracy: float) -> int:
        """How many Chebyshev terms a function analytic in the strip needs."""
        return 2 + int((1 - log_accuracy) / np.arcsinh(np.pi / self.radius))


def average_information(trellis: Trellis, tolerance: float) -> Bracket:
    """Bracket the long-run average of g, adding terms until the bracket is narrow enough."""
    reachable = trellis.kernel[trellis.kernel.any(axis=-1)]
    interval = Interval.covering(_log_odds(reachable))
    terms = interval.terms_for(np.log(np.clip(tolerance / 100, 10 * EPSILON, 1e-3)))
    best = _collocate(trellis, interval, terms)
    while best.width > tolerance and terms < MAX_TERMS:
        terms = min(terms * 3 // 2 + 2, MAX_TERMS)
        previous, best = best, narrowest(best, _collocate(trellis, interval, terms))
        if previous.width / 2 < best.width < 1e4 * EPSILON:
            break  # only rounding is left
    return best


def _collocate(trellis: Trellis, interval: Interval, terms: int) -> Bracket:
    """Fit the equation at twice as many Chebyshev points as there are terms.

    On a grid that fine the residual cannot be fitted away, and between its points it stays below
    twice the largest value on them.
    """
    x = np.cos(np.linspace(0, np.pi, 2 * terms + 1))
    rows = max(1, BLOCK // trellis.outputs)
    blocks = [_equations(trellis, interval, x[i : i + rows], terms) for i in range(0, len(x), rows)]
    solution = ridge_solve(blocks, terms)
    residual = np.vstack(blocks) @ np.append(solution, 1)
    rounding = 4 * EPSILON * abs(solution).sum()
    return Bracket.around(solution[0], 2 * abs(residual).max() + rounding)


def _equations(trellis: Trellis, interval: Interval, x: Array, terms: int) -> Array:
    l = interval.centre + interval.radius * x
    step = trellis.step(1 / (1 + np.exp(np.outer(l, [-1, 1]))))
    successors = np.clip((_log_odds(step.successors) - interval.centre) / interval.radius, -1, 1)
    return np.column_stack(
        [poisson_rows(x, successors, step.probabilities, terms), step.information]
    )


def _log_odds(pairs: Array) -> Array:
    return np.clip(np.log((pairs[..., 0] + TINY) / (pairs[..., 1] + TINY)), -CERTAIN, CERTAIN)


def poisson_rows(
    x: NDArray[Any], successors: NDArray[Any], probabilities: NDArray[Any], terms: int
) -> NDArray[Any]:
    """The matrix that takes (constant, c_1, c_2, ...) to Pv - v - constant, for v = sum c_k T_k.

    It works on floats and on arrays of multiple-precision numbers alike.
    """
    points = np.vstack([x, successors.T])
    weights = np.vstack([-np.ones_like(x), probabilities.T])
    columns, twice = [weights[0]], 2 * points
    before, current = weights, weights * points
    for _ in range(1, terms):
        columns.append(current.sum(axis=0))
        before, current = current, twice * current - before
    return np.array(columns).T
