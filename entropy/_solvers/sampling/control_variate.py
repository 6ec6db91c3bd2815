"""A function v of the belief that makes g + Pv - v nearly constant, for any number of states.

The exact v is, up to a linear term, an average of (p . a) log(p . a) over the backward vectors a
of all possible futures. A few hundred sampled futures, weighted by least squares, come close.
"""

from typing import NamedTuple

import numpy as np

from entropy._core.checks import Array, normalised
from entropy._solvers.least_squares import ridge_solve
from entropy._solvers.sampling.integrands import Integrand, belief_size

BLOCK = 2**15  # array elements that stay in the cache
WEIGHTS_RIDGE = 1e-7  # keeps adjusted weights near the sampled ones
ROUNDS = 20  # of thinning
SAME = 1e-15  # distances below this are rounding


class ControlVariate(NamedTuple):
    """v(p) = sum_j c_j (p . a_j) log(p . a_j), and a linear part.

    The linear part adds c . (p - pi) to Pv - v, with a c that stays small for a sticky chain.
    """

    futures: Array  # a, (terms, states), positive
    coefficients: Array  # c, (terms + states,)

    @classmethod
    def zero(cls, integrand: Integrand) -> "ControlVariate":
        return cls(np.empty((0, belief_size(integrand))), np.zeros(integrand.trellis.states))

    def residuals(self, integrand: Integrand, beliefs: Array) -> Array:
        """g + Pv - v at each belief."""
        solution = np.r_[0, self.coefficients, 1]
        parts = _blocks(integrand, beliefs)
        return np.concatenate([_equations(integrand, self.futures, p) @ solution for p in parts])


def fit(integrand: Integrand, futures: Array, beliefs: Array, weights: Array) -> ControlVariate:
    """Minimise the weighted squares of g + Pv - v - constant over `beliefs`."""
    scales = np.sqrt(weights / weights.sum())[:, None]
    parts = zip(_blocks(integrand, beliefs), _blocks(integrand, scales), strict=True)
    blocks = (scale * _equations(integrand, futures, part) for part, scale in parts)
    unknowns = 1 + len(futures) + integrand.trellis.states
    return ControlVariate(futures, ridge_solve(blocks, unknowns)[1:])


def stationary_weights(
    integrand: Integrand, futures: Array, beliefs: Array, weights: Array
) -> Array:
    """The weights nearest to `weights` under which Pv - v has mean 0 for every v, as it should."""
    parts = [_equations(integrand, normalised(futures), p) for p in _blocks(integrand, beliefs)]
    drifts, scales = np.vstack(parts)[:, 1:-1], np.sqrt(normalised(weights))
    system = scales[:, None] * np.column_stack([drifts, np.ones(len(drifts))])
    solution = ridge_solve([system], drifts.shape[1], WEIGHTS_RIDGE)
    return normalised(weights * (1 + drifts @ solution))


def _blocks(integrand: Integrand, per_belief: Array) -> list[Array]:
    size = integrand.trellis.outputs * belief_size(integrand)
    rows = int(np.clip(2**19 // size, 1, 256))
    return [per_belief[i : i + rows] for i in range(0, len(per_belief), rows)]


def _equations(integrand: Integrand, futures: Array, beliefs: Array) -> Array:
    """The matrix that takes (constant, coefficients, 1) to g + Pv - v - constant."""
    step, law = integrand.step(beliefs), integrand.trellis.stationary
    ones = np.ones((len(beliefs), 1))
    points = np.concatenate([step.successors, beliefs[:, None]], axis=1)
    weights = np.hstack([step.probabilities, -ones])[:, None]
    drift = np.empty((len(beliefs), 1, len(futures)))
    rows = max(1, BLOCK // (points.shape[1] * len(futures) + 1))
    transposed = np.ascontiguousarray(futures.T)
    for i in range(0, len(beliefs), rows):
        block = slice(i, i + rows)
        drift[block] = weights[block] @ integrand.terms(points[block], transposed)
    return np.column_stack([-ones, drift[:, 0], beliefs[:, : len(law)] - law, step.information])


def thin(
    points: Array, weights: Array, count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Choose up to `count` points of a cloud, each with the total weight of those nearest to it.

    As in k-means++, a point is chosen more readily the farther it is from those already chosen.
    The residual of a fit is worst on the outskirts of the cloud, which a plain sample neglects.
    """
    roots = np.sqrt(normalised(np.sqrt(points)))  # fourth roots resolve the corners, where v bends
    distance, nearest = np.full(len(points), 2.0), np.zeros(len(points), np.intp)
    # The exponents were found by trial. A gentle one on distance leaves outliers unfitted.
    priority = weights**0.25 / rng.exponential(size=len(points))
    totals = np.round(min(count, len(points)) * np.linspace(0, 1, ROUNDS + 1) ** 2).astype(int)
    for size in np.diff(np.unique(totals)):
        chosen = np.argpartition(-priority * np.maximum(distance, SAME) ** 2.5, size - 1)[:size]
        centres = np.ascontiguousarray(roots[chosen].T)
        rows = 2 * BLOCK // size
        blocks = range(0, len(points), rows)
        best = chosen[np.concatenate([(roots[i : i + rows] @ centres).argmax(1) for i in blocks])]
        new = 1 - np.einsum("ij,ij->i", roots, roots[best])
        closer = new < distance - SAME
        distance[closer], nearest[closer] = new[closer], best[closer]
    kept = np.unique(nearest)
    return points[kept], np.bincount(nearest, weights)[kept].astype(float)
