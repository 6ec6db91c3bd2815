"""Two states: Chebyshev collocation of the Poisson equation g + Pv - v = constant.

P is the filter's Markov operator on its log-odds l. For any v, the long-run average of g lies
between the least and the greatest value of g + Pv - v, and the v that makes it constant is
analytic in the strip |Im l| < pi.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from numpy.typing import NDArray

from entropy._core.checks import Array
from entropy._core.information import EPSILON, Bracket, log_ratio, narrowest
from entropy._core.options import Goal
from entropy._model.trellis import Step, Trellis
from entropy._solvers.least_squares import ridge_solve

CERTAIN = 40.0  # log-odds beyond this are certainty, to double precision
MAX_TERMS = 700
TERM_COST = 2e-9  # nominal seconds for each output and squared term
COARSEST = -3.0  # log accuracy of the fewest terms whose points resolve the residual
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


def average_information(trellis: Trellis, goal: Goal) -> Bracket:
    """Bracket the long-run average of g."""
    interval = _interval(trellis)
    most = int(np.sqrt(goal.budget / (TERM_COST * trellis.outputs)))
    most = min(max(most, interval.terms_for(COARSEST)), MAX_TERMS)
    return _refined(partial(_collocate, trellis, interval), interval, goal.aim, most)


def cross_entropy(source: Trellis, trellis: Trellis, tolerance: float) -> Bracket:
    """Bracket the long-run average of -log Q(output | past), as `trellis` filters `source`."""
    interval = _interval(trellis)
    return _refined(
        partial(_collocate_cross, source, trellis, interval), interval, tolerance, MAX_TERMS
    )


def suits(source: Trellis, trellis: Trellis, budget: float) -> bool:
    """Whether `cross_entropy` fits in `budget`, and the log-odds, and so the loss, bounded."""
    interval = _interval(trellis)
    terms, states = interval.terms_for(np.log(EPSILON)), source.states
    seconds = terms**2 * (trellis.outputs * (6 + 0.2 * states**2) + 0.3 * terms * states**3) * 1e-9
    return abs(interval.centre) + interval.radius < CERTAIN and seconds <= max(budget / 2, 0.02)


def _interval(trellis: Trellis) -> Interval:
    return Interval.covering(_log_odds(trellis.kernel[trellis.kernel.any(axis=-1)]))


def _refined(
    collocate: Callable[[int], Bracket], interval: Interval, tolerance: float, most: int
) -> Bracket:
    """Add terms until the bracket is narrow enough, or there are `most` of them."""
    terms = interval.terms_for(np.log(np.clip(tolerance / 100, 10 * EPSILON, 1e-3)))
    best = collocate(terms := min(terms, most))
    while best.width > tolerance and terms < most:
        terms = min(terms * 3 // 2 + 2, most)
        previous, best = best, narrowest(best, collocate(terms))
        if previous.width / 2 < best.width < 1e4 * EPSILON * max(1, abs(best.value)):
            break  # only rounding is left
    return best


def _points(terms: int) -> Array:
    """Twice as many Chebyshev points as there are terms.

    On a grid that fine the residual cannot be fitted away, and between its points it stays below
    twice the largest value on them.
    """
    return np.cos(np.linspace(0, np.pi, 2 * terms + 1))


def _fitted(blocks: list[Array], weights: Array) -> Bracket:
    """Solve the equations, and bracket the weighted sum of their first few unknowns."""
    solution = ridge_solve(blocks, blocks[0].shape[1] - 1)
    residual = np.vstack(blocks) @ np.append(solution, 1)
    rounding = 4 * EPSILON * abs(solution).sum()
    average = float(weights @ solution[: len(weights)])
    return Bracket.around(average, 2 * abs(residual).max() + rounding)


def _collocate(trellis: Trellis, interval: Interval, terms: int) -> Bracket:
    x, rows, blocks = _points(terms), max(1, BLOCK // trellis.outputs), []
    for part in np.split(x, range(rows, len(x), rows)):
        step, successors = _step(trellis, interval, part)
        equations = poisson_rows(part, successors, step.probabilities, terms)
        blocks.append(np.column_stack([equations, step.information]))
    return _fitted(blocks, np.ones(1))


def _collocate_cross(source: Trellis, trellis: Trellis, interval: Interval, terms: int) -> Bracket:
    """Each state of the source has its own v and its own constant, whose mean is the average."""
    x, states = _points(terms), source.states
    step, successors = _step(trellis, interval, x)
    losses = -np.log(step.probabilities) @ source.predictions.T  # (points, states)
    blocks = []
    for here, after, loss in zip(chebvander(x, terms), successors, losses, strict=True):
        drift = source.kernel.swapaxes(1, 2) @ chebvander(after, terms)[:, 1:]
        drift -= np.eye(states)[..., None] * here[1:]
        blocks.append(np.column_stack([-np.eye(states), drift.reshape(states, -1), loss]))
    return _fitted([np.vstack(blocks)], source.stationary)


def _step(trellis: Trellis, interval: Interval, x: Array) -> tuple[Step, Array]:
    """A step of the filter from each x, and x after each output."""
    l = interval.centre + interval.radius * x
    step = trellis.step(1 / (1 + np.exp(np.outer(l, [-1, 1]))))
    return step, np.clip((_log_odds(step.successors) - interval.centre) / interval.radius, -1, 1)


def _log_odds(pairs: Array) -> Array:
    return log_ratio(np.moveaxis(pairs, -1, 0)).clip(-CERTAIN, CERTAIN)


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
