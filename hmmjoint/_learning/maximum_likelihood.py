"""Maximise a log-likelihood over the logs of positive parameters, without gradients.

Merging makes the likelihood slightly rough, which defeats small finite differences.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]
Terms = Callable[[Vector], Vector]  # log p(y[t] | earlier y), for every sample

_TOLERANCE = 0.05  # nats; being one standard error off costs 0.5
_RESTARTS = 6
_STEP = 0.15
_DETECTABLE = 4.0  # the squared change in the terms that stands clear of the roughness


def search(
    terms: Terms, restraint: Callable[[Vector], float], bounds: Vector
) -> tuple[Vector, Vector]:
    """The best logs within `bounds[side, parameter]`, and the parameters' relative errors.

    The first search starts from 0, with `restraint` as a penalty. Later ones start from a simplex
    shaped like the uncertainty, so that they can follow a ridge.
    """
    n = bounds.shape[1]
    if n == 0:
        return np.zeros(0), np.zeros(0)

    def misfit(x: Vector) -> float:
        return -terms(x).sum()

    x, _ = _nelder_mead(lambda x: misfit(x) + restraint(x), np.zeros(n), -np.eye(n), bounds, 1.0)
    value = misfit(x)
    for _ in range(_RESTARTS):
        variances, axes = np.linalg.eigh(_covariance(terms, x, bounds[1]))
        steps = (axes * np.sqrt(16 * variances.clip(0, 1 / 16))).T
        x, lower = _nelder_mead(misfit, x, steps, bounds, _TOLERANCE)
        value, gain = lower, value - lower
        if gain < 2:
            break
    return x, np.sqrt(np.diag(_covariance(terms, x, bounds[1])))


def _nelder_mead(
    cost: Callable[[Vector], float], x: Vector, steps: Vector, bounds: Vector, tolerance: float
) -> tuple[Vector, float]:
    from scipy.optimize import Bounds, minimize

    inward = np.where((x + steps < bounds[0]) | (x + steps > bounds[1]), -steps, steps)
    simplex = np.clip(np.vstack([x, x + inward]), *bounds)
    options = {"initial_simplex": simplex, "fatol": tolerance, "xatol": math.inf}
    result = minimize(
        cost, simplex[0], method="Nelder-Mead", bounds=Bounds(*bounds), options=options
    )
    return result.x, result.fun


def _covariance(terms: Terms, x: Vector, greatest: Vector) -> Vector:
    """The inverse of the Fisher information, summed over the terms' uncorrelated scores.

    A parameter too small to matter gets a longer step up, so its error shows how large it could be.
    """
    scores = []
    for axis, room in zip(np.eye(len(x)), greatest - x, strict=True):
        below, up = terms(x - _STEP * axis), min(_STEP, room)
        while np.sum((change := terms(x + up * axis) - below) ** 2) < _DETECTABLE and up < room:
            up = min(up + 1, room)
        scores.append(change / (math.exp(up) - math.exp(-_STEP)))
    information = np.inner(scores, scores)
    scale = np.sqrt(np.diag(information)).clip(min=1e-100)
    correlation = information / np.outer(scale, scale) + 1e-12 * np.eye(len(x))
    return np.linalg.inv(correlation) / np.outer(scale, scale)
