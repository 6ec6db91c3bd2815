"""Stand-ins for the symbols of Gaussian users.

Given a component and the other users' symbols, those symbols have a nearly Gaussian posterior.
Points on a sphere about its mean, weighted by prior over posterior, integrate them out.
"""

import math
from collections.abc import Sequence

from hmmjoint._kernel.evidence import Noise
from hmmjoint._kernel.symmetry import phase
from hmmjoint._simd.algebra import (
    Hermitian,
    Vector,
    add_scaled,
    factorised,
    identity,
    sum_of_products,
)
from hmmjoint._simd.control import select
from hmmjoint._simd.elementary import abs2, log, sqrt
from hmmjoint._simd.lanes import Complex, Lanes, lanes

POINTS_PER_USER = 4
_ROUNDS = 2


def _unit_point(point: Lanes, n_users: int) -> Vector:
    """1, j, -1 or -j along one user's axis, at the radius that gives the points unit covariance."""

    def sign(first: int) -> Lanes:
        radius = math.sqrt(n_users)
        return select(point == first, radius, select(point == first + 2, -radius, 0))

    starts = range(0, POINTS_PER_USER * n_users, POINTS_PER_USER)
    return tuple(Complex(sign(start), sign(start + 1)) for start in starts)


def proposed(
    covariances: Sequence[Hermitian],
    grams: Sequence[Hermitian],
    u: Vector,
    deviations: dict[int, Lanes],
    point: Lanes,
    noise: Noise,
) -> tuple[Vector, Lanes]:
    """`u` with the Gaussian users' symbols at one point of the rule, and that point's log-weight.

    User k sends u[k] + deviations[k] z[k], with z ~ CN(0, I). `covariance` is the channels', and
    `gram` sums v v^H over the antennas, where v is the sample followed by the channels' means.
    """
    users: Sequence[int] = list(deviations)
    n, sigma = len(users), [deviations[k] * noise.heard for k in users]
    energies = [lanes(1)] * n
    for _ in range(_ROUNDS):
        precision, drive = identity(n), (0,) * n
        for covariance, gram in zip(covariances, grams, strict=True):
            normal = Hermitian.of(n, lambda i, j: gram[1 + users[j], 1 + users[i]] * (sigma[i] * sigma[j]))
            pull = tuple(sum_of_products((-1, *u), gram.column(1 + k)) * -s for k, s in zip(users, sigma, strict=True))
            errors = [covariance[k, k] * (s * s) for k, s in zip(users, sigma, strict=True)]
            t = 1 / sum_of_products(errors, energies, covariance.form(u, noise.variance))
            precision, drive = precision.add_scaled(normal, t), add_scaled(drive, pull, t)
        factors = factorised(precision)
        whitened = factors.divided(factors.forward(drive))
        mean = factors.backward(whitened)
        variances = factors.inverse_pivots
        energies = [abs2(z) + variance for z, variance in zip(mean, variances, strict=True)]
    axes = (phase(w) * sqrt(v) for w, v in zip(whitened, variances, strict=True))
    offset = tuple(x * axis for x, axis in zip(_unit_point(point, n), axes, strict=True))
    z = add_scaled(mean, factors.backward(offset), 1)
    log_weight = sum((log(v) - abs2(x) for v, x in zip(variances, z, strict=True)), start=lanes(n))
    moved = {k: u[k] + x * deviations[k] for k, x in zip(users, z, strict=True)}
    symbols = tuple(moved.get(k, symbol) for k, symbol in enumerate(u))
    return symbols, log_weight - math.log(POINTS_PER_USER * n)
