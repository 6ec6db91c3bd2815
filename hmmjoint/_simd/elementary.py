"""Elementary functions of lanes. Numba's own exp and log are scalar."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

from hmmjoint._simd.control import Variable, select
from hmmjoint._simd.lanes import (
    Complex,
    Lanes,
    Number,
    Operand,
    mantissa_and_exponent,
    near_minimax,
    polynomial,
    times_power_of_two,
)

LOG_2 = math.log(2)


def maximum(a: Any, b: Operand) -> Any:
    """The greater, or `b` where `a` is NaN."""
    return select(a > b, a, b)


def minimum(a: Any, b: Operand) -> Any:
    """The lesser, or `b` where `a` is NaN."""
    return select(a < b, a, b)


def sqrt(x: Lanes) -> Lanes:
    return x.intrinsic("sqrt")


def conj(z: Number) -> Number:
    return Complex(z.real, -z.imag) if isinstance(z, Complex) else z


def add_dot(total: Operand, a: Number, b: Number) -> Lanes:
    """total + Re(a b*), in an order that fuses."""
    return total + a.real * b.real + a.imag * b.imag


def dot(a: Number, b: Number) -> Lanes:
    """Re(a b*)."""
    return add_dot(0, a, b)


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


def exp(x: Lanes) -> Lanes:
    """e^x for x up to 80 (700 in double). Exactly 0 at NaN and below `least_exponent`."""
    rounder = 1.5 * 2.0**x.precision.mantissa_bits  # adding it rounds to a whole number
    biased = x * (1 / LOG_2) + rounder
    fraction = x * (1 / LOG_2) - (biased - rounder)
    power = times_power_of_two(polynomial(_exp2_series(x.precision.exp_degree), fraction), biased)
    return select(x > x.precision.least_exponent, power, x.lift(0))


def log(x: Lanes) -> Lanes:
    """The logarithm of a positive normal number. At 0 it is finite: about -88 (-709 in double)."""
    mantissa, exponent = mantissa_and_exponent(x)
    f = mantissa - 1
    return f * polynomial(_log1p_series(x.precision.log_degree), f) + exponent * LOG_2


def softplus(x: Lanes) -> Lanes:
    """log(1 + e^x)."""
    return maximum(x, 0) + log(1 + exp(-abs(x)))


def log_add(a: Lanes, b: Lanes) -> Lanes:
    """log(e^a + e^b); either or both may be -inf."""
    return maximum(a, b) + log(1 + exp(-abs(a - b)))


def log_sum(terms: Callable[[], Iterator[Lanes]]) -> Lanes:
    """The log of the sum of the exponentials of what a loop yields. It never saturates."""
    greatest, total = Variable(-math.inf), Variable(0.0)
    for term in terms():
        greatest.value = maximum(term, greatest.value)
    for term in terms():
        total.value += exp(term - greatest.value)
    return greatest.value + log(total.value)


def floor(x: Lanes) -> Lanes:
    return x.intrinsic("floor")
