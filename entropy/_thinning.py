"""A few points that stand for a large cloud on the simplex."""

import numpy as np

from ._checks import Array, normalised

ROUNDS = 20
BLOCK = 2**16  # array elements that stay in the cache
SAME = 1e-15  # distances below this are rounding


def thin(
    points: Array, weights: Array, count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Choose up to `count` points, each with the total weight of those nearest to it.

    As in k-means++, a point is chosen more readily the farther it is from those already chosen.
    The residual of a fit is worst on the outskirts of the cloud, which a plain sample neglects.
    """
    roots = np.sqrt(normalised(np.sqrt(points)))  # fourth roots resolve the corners, where v bends
    distance, nearest = np.full(len(points), 2.0), np.zeros(len(points), np.intp)
    # The exponents were found by trial. A gentle one on distance leaves outliers unfitted.
    urgency = weights**0.25 / rng.exponential(size=len(points))
    totals = np.round(min(count, len(points)) * np.linspace(0, 1, ROUNDS + 1) ** 2).astype(int)
    for size in np.diff(np.unique(totals)):
        chosen = np.argpartition(-urgency * np.maximum(distance, SAME) ** 2.5, size - 1)[:size]
        centres = np.ascontiguousarray(roots[chosen].T)
        rows = BLOCK // size
        blocks = range(0, len(points), rows)
        best = chosen[np.concatenate([(roots[i : i + rows] @ centres).argmax(1) for i in blocks])]
        new = 1 - np.einsum("ij,ij->i", roots, roots[best])
        closer = new < distance - SAME
        distance[closer], nearest[closer] = new[closer], best[closer]
    kept = np.unique(nearest)
    return points[kept], np.bincount(nearest, weights)[kept].astype(float)
