"""The 2x2 Gaussian algebra.

The state on each antenna is (h, h'), each scaled to unit power, so its prior is CN(0, I) and the
users' amplitudes go with their symbols: y = x h + z h' + n. Given the symbols, the antennas are
independent and share one covariance, which is real on a real link.
"""

from dataclasses import dataclass

from hmmjoint._simd.elementary import (
    abs2,
    add_dot,
    add_inner,
    conj,
    dot,
    filled,
    log,
    maximum,
    minimum,
    select,
    sqrt,
)
from hmmjoint._simd.lanes import Complex, Lanes, Mask, Number, Operand
from hmmjoint._simd.tracing import formula, record

TINY = 1e-30


@record
@dataclass(frozen=True)
class Channels:
    """A value for h and one for h'."""

    desired: Number
    interferer: Number

    def __add__(self, other: "Channels") -> "Channels":
        return Channels(self.desired + other.desired, self.interferer + other.interferer)

    def __sub__(self, other: "Channels") -> "Channels":
        return Channels(self.desired - other.desired, self.interferer - other.interferer)

    def __neg__(self) -> "Channels":
        return Channels(-self.desired, -self.interferer)

    def __mul__(self, factor: Operand) -> "Channels":
        return Channels(self.desired * factor, self.interferer * factor)


@record
@dataclass(frozen=True)
class Hermitian:
    """[[p00, p01], [p01*, p11]]."""

    p00: Lanes
    p01: Number
    p11: Lanes

    def __add__(self, other: "Hermitian") -> "Hermitian":
        return Hermitian(self.p00 + other.p00, self.p01 + other.p01, self.p11 + other.p11)

    def __mul__(self, factor: Operand) -> "Hermitian":
        return Hermitian(self.p00 * factor, self.p01 * factor, self.p11 * factor)

    def plus_identity(self, factor: Operand) -> "Hermitian":
        return Hermitian(self.p00 + factor, self.p01, self.p11 + factor)

    @property
    def determinant(self) -> Lanes:
        return maximum(self.p00 * self.p11 - abs2(self.p01), TINY)

    @property
    def adjugate(self) -> "Hermitian":
        return Hermitian(self.p11, -self.p01, self.p00)

    @property
    def inverse(self) -> "Hermitian":
        return self.adjugate * (1 / self.determinant)


@record
@dataclass(frozen=True)
class Component:
    """A weighted Gaussian, less its means: those come one per antenna."""

    log_weight: Lanes
    covariance: Hermitian


@formula
def times(p: Hermitian, v: Channels) -> Channels:
    """P v."""
    return Channels(
        p.p00 * v.desired + p.p01 * v.interferer, conj(p.p01) * v.desired + p.p11 * v.interferer
    )


@formula
def add_outer(p: Hermitian, v: Channels) -> Hermitian:
    """P + v v^H."""
    return Hermitian(
        add_dot(p.p00, v.desired, v.desired),
        add_inner(p.p01, v.desired, v.interferer),
        add_dot(p.p11, v.interferer, v.interferer),
    )


@formula
def trace_of_product(p: Hermitian, q: Hermitian) -> Lanes:
    """tr(P Q). With Q the sum of v v^H, that is the sum of v^H P v."""
    return 2 * dot(p.p01, q.p01) + p.p00 * q.p00 + p.p11 * q.p11


@formula
def turned(v: Channels, r: Number) -> Channels:
    """The mean after h' is rotated to r h'."""
    return Channels(v.desired, v.interferer * r)


@formula
def turned_covariance(p: Hermitian, r: Number) -> Hermitian:
    """The covariance after h' is rotated to r h'."""
    return Hermitian(p.p00, p.p01 * conj(r), p.p11)


@formula
def prior_covariance(like: Hermitian) -> Hermitian:
    return filled(like, 0).plus_identity(1)


@formula
def may_need_capping(p: Hermitian) -> Mask:
    return (p.p00 + p.p11 > 1) | (p.p00 < 0) | (p.p00 * p.p11 <= abs2(p.p01))


@formula
def capped(p: Hermitian) -> Hermitian:
    """P with its eigenvalues clipped to [0, 1].

    Wider than the prior, a component would explode when the prior is divided out.
    """
    middle = (p.p00 + p.p11) * 0.5
    radius = sqrt(abs2((p.p00 - p.p11) * 0.5) + abs2(p.p01))
    high, low = (minimum(maximum(v, 0), 1) for v in (middle + radius, middle - radius))
    shrink = (high - low) / maximum(2 * radius, TINY)
    clipped = (p.plus_identity(-middle) * shrink).plus_identity((high + low) * 0.5)
    return select(may_need_capping(p) & ((middle + radius > 1) | (middle < radius)), clipped, p)


# Predicting: h <- a h + CN(0, 1 - a^2).


@record
@dataclass(frozen=True)
class Fading:
    """a and 1 - a^2, for both users."""

    correlation: Channels
    innovation: Channels


@formula
def predicted_mean(m: Channels, fading: Fading) -> Channels:
    a = fading.correlation
    return Channels(m.desired * a.desired, m.interferer * a.interferer)


@formula
def predicted_covariance(p: Hermitian, fading: Fading) -> Hermitian:
    a, q = fading.correlation, fading.innovation
    return Hermitian(
        a.desired * a.desired * p.p00 + q.desired,
        a.desired * a.interferer * p.p01,
        a.interferer * a.interferer * p.p11 + q.interferer,
    )


# Updating on y = x h + z h' + n.


@record
@dataclass(frozen=True)
class Hypothesis:
    """A pair of symbols, and the noise variance that goes with it."""

    x: Number
    z: Number
    noise: Lanes
    log_prior: Lanes


@record
@dataclass(frozen=True)
class Gain:
    """How a sample's residual moves the mean, and what its square costs in log-weight."""

    mean: Channels
    precision: Lanes


@formula
def updated(c: Component, u: Hypothesis, antennas: Operand) -> tuple[Component, Gain]:
    """The part of a Kalman update that does not depend on the sample, less pi^-antennas."""
    p = c.covariance
    k = times(p, Channels(conj(u.x), conj(u.z)))
    s = maximum(add_dot(add_dot(u.noise, k.desired, conj(u.x)), k.interferer, conj(u.z)), u.noise)
    precision = 1 / s
    gain = k * precision
    covariance = Hermitian(  # P - k k^H / s; p00 is an output, so it avoids the cancellation
        (p.p00 * u.noise + p.determinant * abs2(u.z)) * precision,
        p.p01 - gain.desired * conj(k.interferer),
        p.p11 - dot(gain.interferer, k.interferer),
    )
    log_weight = c.log_weight - antennas * log(s)
    return Component(log_weight, covariance), Gain(gain, precision)


@formula
def residual(y: Complex, m: Channels, u: Hypothesis) -> Complex:
    return y - u.x * m.desired - u.z * m.interferer


# The posterior is past x future / prior. Dividing each message by the square root of the prior
# leaves both proper, so a pair is then a plain product of Gaussians, which is well conditioned.


@formula
def widening(p: Hermitian) -> Hermitian:
    """G = (I - P/2)^-1, which carries the mean over the division by the root of the prior."""
    return (p * -0.5).plus_identity(1).inverse


@formula
def widened(c: Component, outer: Hermitian, antennas: Operand) -> Component:
    """`c` over the root of the prior; `outer` sums m m^H over its means."""
    p, g = c.covariance, widening(c.covariance)
    log_mass = antennas * log(g.determinant) + 0.5 * trace_of_product(g, outer)
    return Component(c.log_weight + log_mass, p.plus_identity(-0.5 * p.determinant) * g.determinant)


@formula
def product_log_weight(a: Component, b: Component, gap: Hermitian, antennas: Operand) -> Lanes:
    """The weight of a product; `gap` sums d d^H over the differences of the means."""
    s = a.covariance + b.covariance
    misfit = trace_of_product(s.adjugate, gap) / s.determinant
    return a.log_weight + b.log_weight - misfit - antennas * log(s.determinant)


@formula
def product_covariance(a: Component, b: Component) -> Hermitian:
    """(P^-1 + Q^-1)^-1."""
    p, q = a.covariance, b.covariance
    return (p * q.determinant + q * p.determinant) * (1 / (p + q).determinant)


@formula
def product_mean(a: Component, b: Component, m: Channels, difference: Channels) -> Channels:
    """The mean of the product, from the mean of `a` and that of `b` less it."""
    return m + times(a.covariance, times((a.covariance + b.covariance).inverse, difference))
