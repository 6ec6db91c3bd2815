"""Elementary functions of lanes. Numba's own exp and log are scalar."""

import functools
import math
from typing import Any, TypeVar

from hmmjoint._simd.lanes import (
    Complex,
    Lanes,
    Mask,
    Number,
    Operand,
    leafwise,
    mantissa_and_exponent,
    near_minimax,
    polynomial,
    times_power_of_two,
)
from hmmjoint._simd.tracing import formula

T = TypeVar("T")
LOG_2 = math.log(2)


@formula
def select(mask: Mask, if_true: T, if_false: T) -> T:
    """Choose per lane between two values or two like records."""
    builder = mask.builder
    return leafwise(
        lambda a, b: type(a)(builder, builder.select(mask.value, a.value, b.value)),
        if_true,
        if_false,
    )


@formula
def filled(like: T, value: Operand) -> T:
    """A record shaped as `like`, with `value` everywhere."""
    return leafwise(lambda leaf: leaf.lift(value), like)


@formula
def cast(like: Number, value: Complex) -> Number:
    """`value` as a number of the kind of `like`, which on a real link drops the imaginary part."""
    return value if isinstance(like, Complex) else value.real


@formula
def maximum(a: Lanes, b: Operand) -> Lanes:
    """The greater, or `b` where `a` is NaN."""
    return select(a > b, a, a.lift(b))


@formula
def minimum(a: Lanes, b: Operand) -> Lanes:
    """The lesser, or `b` where `a` is NaN."""
    return select(a < b, a, a.lift(b))


@formula
def sqrt(x: Lanes) -> Lanes:
    return x.intrinsic("sqrt")


@formula
def conj(z: Number) -> Number:
    return Complex(z.real, -z.imag) if isinstance(z, Complex) else z


@formula
def add_dot(total: Lanes, a: Number, b: Number) -> Lanes:
    """total + Re(a b*), in an order that fuses."""
    total = total + a.real * b.real
    return total + a.imag * b.imag if isinstance(a, Complex) else total


@formula
def add_inner(total: Number, a: Complex, b: Complex) -> Number:
    """total + a b*. A real total takes the real part: it stands for two real models."""
    if isinstance(total, Complex):
        return Complex(add_dot(total.real, a, b), total.imag + a.imag * b.real - a.real * b.imag)
    return add_dot(total, a, b)


@formula
def dot(a: Number, b: Number) -> Lanes:
    """Re(a b*)."""
    return add_dot(a.real.lift(-0.0), a, b)  # adding -0.0 is free; adding 0.0 is not


@formula
def abs2(z: Number) -> Lanes:
    return dot(z, z)


@functools.cache
def _exp2_series(degree: int) -> list[float]:
    """2^f for |f| <= 1/2, exact at 0."""
    taylor = [LOG_2**k / math.factorial(k) for k in range(1, 25)]
    return [1.0, *near_minimax(taylor, -0.5, 0.5, degree - 1)]


@functools.cache
def _log1p_series(degree: int) -> list[float]:
    """log(1 + f) / f, for 1 + f from sqrt(1/2) to sqrt(2)."""
    taylor = [(-1) ** k / (k + 1) for k in range(48)]
    return near_minimax(taylor, math.sqrt(0.5) - 1, math.sqrt(2) - 1, degree)


@formula
def exp(x: Lanes) -> Lanes:
    """e^x for x up to 80 (700 in double). Exactly 0 at NaN and below `least_exponent`."""
    rounder = 1.5 * 2.0**x.precision.mantissa_bits  # adding it rounds to a whole number
    biased = x * (1 / LOG_2) + rounder
    fraction = x * (1 / LOG_2) - (biased - rounder)
    power = times_power_of_two(polynomial(_exp2_series(x.precision.exp_degree), fraction), biased)
    return select(x > x.precision.least_exponent, power, x.lift(0))


@formula
def log(x: Lanes) -> Lanes:
    """The logarithm of a positive normal number. At 0 it is finite: about -88 (-709 in double)."""
    mantissa, exponent = mantissa_and_exponent(x)
    f = mantissa - 1
    return f * polynomial(_log1p_series(x.precision.log_degree), f) + exponent * LOG_2


@formula
def softplus(x: Lanes) -> Any:
    """log(1 + e^x)."""
    return maximum(x, 0) + log(1 + exp(-abs(x)))


@formula
def log_add(a: Lanes, b: Lanes) -> Lanes:
    """log(e^a + e^b); either or both may be -inf."""
    return maximum(a, b) + log(1 + exp(-abs(a - b)))


@formula
def floor(x: Lanes) -> Lanes:
    return x.intrinsic("floor")
