"""The product of a past and a future component, over the prior.

Each is first divided by the square root of the prior. Both stay proper, and the pair is then a
plain product of Gaussians, which is well conditioned at correlation 1 and 80 dB. The information
form is not.
"""

from collections.abc import Callable

from hmmjoint._kernel.job import Shape
from hmmjoint._kernel.mixture import Component, Mixture
from hmmjoint._kernel.symmetry import turned_to
from hmmjoint._simd.algebra import Hermitian, Vector, difference, factorised, identity
from hmmjoint._simd.control import Variable, loop
from hmmjoint._simd.elementary import minimum
from hmmjoint._simd.lanes import Lanes, lanes
from hmmjoint._simd.tracing import Count, Index

_MOST_GAIN = 2.0  # in log-weight, for each entry on each antenna; the usual is 1/2


def widen(component: Component, target: Mixture, slot: Index) -> None:
    """Divide by the root of the prior. With G = (I - P/2)^-1, that gives N(G m, P + P G P / 2).

    A merged component can be wider than the prior. The least pivot then keeps G bounded.
    """
    log_weight, size = Variable(component.log_weight), target.size
    for (antennas, p, mean), covariances in zip(component.parts, target.covariances, strict=True):
        factors = factorised(identity(size).add_scaled(p, -0.5), least_pivot=0.5)
        w = [factors.forward(p.column(j)) for j in range(size)]
        covariances[slot] = p.add_scaled(factors.inners(w, w), 0.5)
        log_weight.value -= factors.log_determinant * lanes(antennas.length)
        for r in loop(antennas):
            z = factors.forward(mean(r))
            log_weight.value += 0.5 * factors.inner(z, z).real
            target.means[slot, r] = factors.backward(factors.divided(z))
    if target.shape.gaussian_users:  # their bursts are louder than the prior allows
        most = component.log_weight + _MOST_GAIN * lanes(size * target.antennas)
        log_weight.value = minimum(log_weight.value, most)
    target.log_weights[slot] = log_weight.value


def product(
    a: Component,
    b: Component,
    shape: Shape,
    take_mean: Callable[[Count, Vector], None] | None = None,
) -> tuple[Lanes, list[Hermitian]]:
    """The log-weight of the product of two widened components, and its channels' covariances.

    With S = A + B for their covariances, the product has A S^-1 B, and its mean is that of `a` plus
    A S^-1 times the difference. `take_mean` is given the channels' mean on each antenna.
    """
    b = turned_to(a, b, shape)
    misfit, covariances = Variable(0.0), []
    for pair in zip(a.parts, b.parts, strict=True):
        (antennas, p, own_mean), (_, q, other_mean) = pair
        factors = factorised(p + q)
        wa, wb = ([factors.forward(c.column(i)) for i in shape.channels] for c in (p, q))
        misfit.value += factors.log_determinant * lanes(antennas.length)
        for r in loop(antennas):
            m = own_mean(r)
            z = factors.forward(difference(other_mean(r), m))
            misfit.value = factors.inner(z, z, misfit.value)
            if take_mean:
                rows = zip(wa, shape.channels, strict=True)
                take_mean(r, tuple(factors.inner(w, z, m[i]) for w, i in rows))
        covariances.append(factors.inners(wa, wb))
    return a.log_weight + b.log_weight - misfit.value, covariances
