"""The product of a past and a future component, over the prior.

Each is first divided by the square root of the prior. Both stay proper, and the pair is then a
plain product of Gaussians, which is well conditioned at correlation 1 and 80 dB. The information
form is not.
"""

from collections.abc import Callable

from hmmjoint._kernel.job import Shape
from hmmjoint._kernel.mixture import Gaussian, Mixture
from hmmjoint._kernel.symmetry import turned_to
from hmmjoint._simd.algebra import Hermitian, Vector, difference, factorised, identity
from hmmjoint._simd.control import Variable, loop
from hmmjoint._simd.lanes import Lanes, lanes
from hmmjoint._simd.tracing import Count, Index


def widen(component: Gaussian, target: Mixture, slot: Index) -> None:
    """Divide by the root of the prior. With G = (I - P/2)^-1, that gives N(G m, P + P G P / 2).

    A merged component can be wider than the prior. The floor on the pivots then keeps G bounded.
    """
    p, size = component.covariance, target.size
    factors = factorised(identity(size).add_scaled(p, -0.5), least_pivot=0.5)
    w = [factors.forward(p.column(j)) for j in range(size)]
    target.covariances[slot] = Hermitian.of(
        size, lambda i, j: factors.inner(w[i], w[j]) * 0.5 + p[i, j]
    )
    energy = Variable(0.0)
    for r in loop(target.antennas):
        z = factors.forward(component.mean(r))
        energy.value = factors.inner(z, z, energy.value)
        target.means[slot, r] = factors.backward(factors.divided(z))
    log_mass = 0.5 * energy.value - factors.log_determinant * lanes(target.antennas)
    target.log_weights[slot] = component.log_weight + log_mass


def product(
    a: Gaussian,
    b: Gaussian,
    shape: Shape,
    antennas: Count,
    take_mean: Callable[[Count, Vector], None] | None = None,
) -> tuple[Lanes, Hermitian]:
    """The log-weight of the product of two widened components, and its channels' covariance.

    With S = A + B for their covariances, the product has A S^-1 B, and its mean is that of `a` plus
    A S^-1 times the difference. `take_mean` is given the channels' mean on each antenna.
    """
    b = turned_to(a, b, shape, antennas)
    factors = factorised(a.covariance + b.covariance)
    wa, wb = ([factors.forward(c.covariance.column(i)) for i in shape.channels] for c in (a, b))
    misfit = Variable(factors.log_determinant * lanes(antennas))
    for r in loop(antennas):
        m = a.mean(r)
        z = factors.forward(difference(b.mean(r), m))
        misfit.value = factors.inner(z, z, misfit.value)
        if take_mean:
            rows = zip(wa, shape.channels, strict=True)
            take_mean(r, tuple(factors.inner(w, z, m[i]) for w, i in rows))
    covariance = Hermitian.of(len(wa), lambda i, j: factors.inner(wa[i], wb[j]))
    return a.log_weight + b.log_weight - misfit.value, covariance
