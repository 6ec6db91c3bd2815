"""The linear solve behind every way of finding v."""

from collections.abc import Iterable

import numpy as np

from entropy._core.checks import Array

RIDGE = 1e-14


def ridge_solve(blocks: Iterable[Array], unknowns: int, ridge: float = RIDGE) -> Array:
    """Minimise |A x + b|^2 + |ridge x|^2, given [A b] a block of rows at a time.

    A is close to singular. QR keeps every digit, and the ridge keeps x small enough that
    rounding does not swamp the residual.
    """
    from scipy.linalg import lapack, solve_triangular

    columns = unknowns + 1
    triangle = np.diag(np.full(columns, ridge)).T  # in LAPACK's order, so it is updated in place
    for block in blocks:
        triangle, *_ = lapack.dtpqrt(0, min(32, columns), triangle, block, overwrite_a=True)
    return -solve_triangular(triangle[:-1, :-1], triangle[:-1, -1], check_finite=False)
