"""Numbers that hold one value per frame, in the lanes of a vector register.

One source serves float32 and float64, real and complex. Adding the integer 0 or multiplying by the
integers 0 and 1 emits nothing, so a matrix's known zeros are free.
"""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from hmmjoint._simd.tracing import Condition, Index, Symbol, current, emit

Operand = Any  # Lanes, Complex or a Python number
Number = Any  # Lanes on a real link, Complex on a complex one
WORD = ir.IntType(32)


@dataclasses.dataclass(frozen=True)
class Precision:
    """An IEEE format, and how far to take the series for exp and log in it."""

    element: ir.Type
    bits: int
    mantissa_bits: int
    exp_degree: int
    log_degree: int
    least_exponent: float  # exp of less is 0; the margin keeps slow subnormals out of products


PRECISIONS = {
    "float32": Precision(ir.FloatType(), 32, 23, 5, 7, -60.0),
    "float64": Precision(ir.DoubleType(), 64, 52, 11, 19, -600.0),
}


class Mask(Condition):
    """One truth value per lane."""

    def lift(self, other: Any) -> "Mask":
        if isinstance(other, Mask):
            return other
        return Mask(broadcast(other.value, self.value.type.count))


def broadcast(element: ir.Value, count: int) -> ir.Value:
    first = emit().insert_element(ir.VectorType(element.type, 1)(None), element, WORD(0))
    return emit().shuffle_vector(first, first, ir.VectorType(WORD, count)(None))


def _is(number: Operand, constant: int) -> bool:
    return type(number) is int and number == constant


def _alike(a: "Lanes", b: Operand) -> tuple[ir.Value, ir.Value]:
    """The operands' values, where one that has a single lane fills the other's."""
    like = b if isinstance(b, Lanes) and a.value.type.count == 1 else a
    return like.lift(a).value, like.lift(b).value


def _comparison(relation: str) -> Callable[..., Any]:
    return lambda self, other: Mask(emit().fcmp_ordered(relation, *_alike(self, other)))


def _compute(instruction: str, operands: Sequence[ir.Value]) -> "Lanes":
    # Fused multiply-add is the only liberty: full fast-math would break infinities.
    return Lanes(getattr(emit(), instruction)(*operands, flags=("contract",)))


class Lanes(Symbol):
    """One real number per lane. A scalar is a single lane of double precision."""

    imag = 0

    def __add__(self, other: Operand) -> Any:
        if isinstance(other, Complex):
            return other + self
        return self if _is(other, 0) else _compute("fadd", _alike(self, other))

    def __mul__(self, other: Operand) -> Any:
        if isinstance(other, Complex):
            return other * self
        if _is(other, 0) or _is(other, 1):
            return self if other else 0
        return _compute("fmul", _alike(self, other))

    def __sub__(self, other: Operand) -> Any:
        if isinstance(other, Complex):
            return -other + self
        return self if _is(other, 0) else _compute("fsub", _alike(self, other))

    def __rsub__(self, other: Operand) -> "Lanes":
        return -self if _is(other, 0) else self.lift(other) - self

    def __truediv__(self, other: Operand) -> "Lanes":
        return _compute("fdiv", _alike(self, other))

    def __rtruediv__(self, other: Operand) -> "Lanes":
        return self.lift(other) / self

    def __neg__(self) -> "Lanes":
        return _compute("fneg", [self.value])

    def __abs__(self) -> "Lanes":
        return self.intrinsic("fabs")

    __radd__, __rmul__ = __add__, __mul__
    __lt__, __le__, __eq__ = _comparison("<"), _comparison("<="), _comparison("==")
    __gt__, __ge__, __ne__ = _comparison(">"), _comparison(">="), _comparison("!=")

    @property
    def real(self) -> "Lanes":
        return self

    @property
    def precision(self) -> Precision:
        return next(p for p in PRECISIONS.values() if p.element == self.value.type.element)

    def lift(self, other: Operand) -> "Lanes":
        """The real part of `other`, with as many lanes as these and their precision."""
        kind = self.value.type
        if isinstance(other, Index):
            return Lanes(broadcast(emit().sitofp(other.value, kind.element), kind.count))
        if not isinstance(other.real, Lanes):
            return Lanes(kind([float(other.real)] * kind.count))
        value = other.real.converted(kind.element).value
        if value.type.count != kind.count:
            value = broadcast(emit().extract_element(value, WORD(0)), kind.count)
        return Lanes(value)

    def converted(self, element: ir.Type) -> "Lanes":
        if element == self.value.type.element:
            return self
        convert = emit().fpext if element == ir.DoubleType() else emit().fptrunc
        return Lanes(convert(self.value, ir.VectorType(element, self.value.type.count)))

    def intrinsic(self, name: str) -> "Lanes":
        kind = self.value.type
        symbol = f"llvm.{name}.v{kind.count}f{self.precision.bits}"
        signature = ir.FunctionType(kind, [kind])
        function = cgutils.get_or_insert_function(emit().module, signature, symbol)
        return Lanes(emit().call(function, [self.value]))


def lanes(number: Operand) -> Lanes:
    """A real number in every lane, in the working precision."""
    return Lanes(current().vector(None)).lift(number)


def scalar(element: ir.Value) -> Lanes:
    return Lanes(broadcast(element, 1)).converted(ir.DoubleType())


@dataclasses.dataclass(frozen=True)
class Complex:
    """One complex number per lane. It mixes with `Lanes` at the cost of real arithmetic."""

    real: Operand
    imag: Operand

    def __add__(self, other: Operand) -> "Complex":
        return Complex(self.real + other.real, self.imag + other.imag)

    def __sub__(self, other: Operand) -> "Complex":
        return Complex(self.real - other.real, self.imag - other.imag)

    def __rsub__(self, other: Operand) -> "Complex":
        return -self + other

    def __mul__(self, other: Operand) -> Number:
        return add_product(0, self, other)

    def __neg__(self) -> "Complex":
        return Complex(-self.real, -self.imag)

    __radd__, __rmul__ = __add__, __mul__


def add_product(total: Operand, a: Operand, b: Operand) -> Number:
    """total + a b, in an order that fuses."""
    real = total.real + a.real * b.real - a.imag * b.imag
    imag = total.imag + a.real * b.imag + a.imag * b.real
    return real if _is(imag, 0) else Complex(real, imag)


def polynomial(coefficients: Sequence[float], x: Lanes) -> Lanes:
    """Horner's rule; the coefficients ascend."""
    total = x.lift(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total


def near_minimax(series: Sequence[float], low: float, high: float, degree: int) -> list[float]:
    """A Taylor series, shortened to `degree` on [low, high] by dropping Chebyshev terms."""
    chebyshev = np.polynomial.Polynomial(series).convert([low, high], np.polynomial.Chebyshev)
    return list(chebyshev.truncate(degree + 1).convert(kind=np.polynomial.Polynomial).coef)


def _integers(x: Lanes) -> tuple[ir.Value, Callable[[int], ir.Constant]]:
    """The bit patterns of `x`, and a maker of integer constants to go with them."""
    kind = ir.VectorType(ir.IntType(x.precision.bits), x.value.type.count)
    return emit().bitcast(x.value, kind), lambda n: kind([n] * kind.count)


def times_power_of_two(x: Lanes, biased: Lanes) -> Lanes:
    """x 2^n, where n sits in the lowest mantissa bits of `biased`."""
    builder, (n, constant) = emit(), _integers(biased)
    bits = builder.add(_integers(x)[0], builder.shl(n, constant(x.precision.mantissa_bits)))
    return Lanes(builder.bitcast(bits, x.value.type))


def mantissa_and_exponent(x: Lanes) -> tuple[Lanes, Lanes]:
    """m from sqrt(1/2) to sqrt(2) and a whole n, with x = m 2^n."""
    builder, (bits, constant) = emit(), _integers(x)
    shift = constant(x.precision.mantissa_bits)
    n = builder.ashr(builder.sub(bits, _integers(x.lift(math.sqrt(0.5)))[0]), shift)
    m = builder.bitcast(builder.sub(bits, builder.shl(n, shift)), x.value.type)
    narrow = builder.trunc(n, ir.VectorType(ir.IntType(32), n.type.count))  # AVX2 lacks int64's
    return Lanes(m), Lanes(builder.sitofp(narrow, x.value.type))
