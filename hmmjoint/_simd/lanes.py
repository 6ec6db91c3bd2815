"""Numbers that hold one value per frame, in the lanes of a vector register.

Arithmetic on `Lanes` emits LLVM instructions. `tracing.formula` makes functions of them callable
from compiled loops, so one source serves float32 and float64, real and complex.
"""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from llvmlite import ir
from numba.core import cgutils

T = TypeVar("T")
Operand = Any  # Lanes, Complex or a Python number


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


class Vector:
    """An LLVM vector value and the builder that extends it."""

    def __init__(self, builder: ir.IRBuilder, value: ir.Value) -> None:
        self.builder, self.value = builder, value

    def __bool__(self) -> bool:
        raise TypeError("lanes can't steer a branch: use select")


class Mask(Vector):
    """One truth value per lane."""

    def __and__(self, other: "Mask") -> "Mask":
        return Mask(self.builder, self.builder.and_(self.value, other.value))

    def __or__(self, other: "Mask") -> "Mask":
        return Mask(self.builder, self.builder.or_(self.value, other.value))

    def __xor__(self, other: "Mask") -> "Mask":
        return Mask(self.builder, self.builder.xor(self.value, other.value))

    def __invert__(self) -> "Mask":
        return Mask(self.builder, self.builder.not_(self.value))


def _arithmetic(instruction: str, reflected: bool = False) -> Callable[..., Any]:
    def method(self: "Lanes", other: Operand) -> Any:
        if isinstance(other, Complex):
            return NotImplemented
        left, right = (self.lift(other), self) if reflected else (self, self.lift(other))
        # Fused multiply-add is the only liberty: full fast-math would break infinities.
        emit = getattr(self.builder, instruction)
        return Lanes(self.builder, emit(left.value, right.value, flags=("contract",)))

    return method


def _comparison(relation: str) -> Callable[..., Any]:
    def method(self: "Lanes", other: Operand) -> Mask:
        builder = self.builder
        return Mask(builder, builder.fcmp_ordered(relation, self.value, self.lift(other).value))

    return method


class Lanes(Vector):
    """One real number per lane."""

    __add__, __radd__ = _arithmetic("fadd"), _arithmetic("fadd", True)
    __sub__, __rsub__ = _arithmetic("fsub"), _arithmetic("fsub", True)
    __mul__, __rmul__ = _arithmetic("fmul"), _arithmetic("fmul", True)
    __truediv__, __rtruediv__ = _arithmetic("fdiv"), _arithmetic("fdiv", True)
    __lt__, __le__, __eq__ = _comparison("<"), _comparison("<="), _comparison("==")
    __gt__, __ge__, __ne__ = _comparison(">"), _comparison(">="), _comparison("!=")

    def __neg__(self) -> "Lanes":
        return Lanes(self.builder, self.builder.fneg(self.value, flags=("contract",)))

    def __abs__(self) -> "Lanes":
        return self.intrinsic("fabs")

    @property
    def real(self) -> "Lanes":
        return self

    @property
    def precision(self) -> Precision:
        return next(p for p in PRECISIONS.values() if p.element == self.value.type.element)

    def lift(self, other: Operand) -> "Lanes":
        """`other` as lanes like these."""
        if isinstance(other, Lanes):
            return other
        return Lanes(self.builder, self.value.type([float(other)] * self.value.type.count))

    def intrinsic(self, name: str) -> "Lanes":
        kind = self.value.type
        symbol = f"llvm.{name}.v{kind.count}f{self.precision.bits}"
        signature = ir.FunctionType(kind, [kind])
        function = cgutils.get_or_insert_function(self.builder.module, signature, symbol)
        return Lanes(self.builder, self.builder.call(function, [self.value]))


@dataclasses.dataclass(frozen=True)
class Complex:
    """One complex number per lane. It mixes with `Lanes` at the cost of real arithmetic."""

    real: Lanes
    imag: Lanes

    def __add__(self, other: Operand) -> "Complex":
        if isinstance(other, Complex):
            return Complex(self.real + other.real, self.imag + other.imag)
        return Complex(self.real + other, self.imag)

    def __sub__(self, other: Operand) -> "Complex":
        return self + -other

    def __mul__(self, other: Operand) -> "Complex":
        if isinstance(other, Complex):
            return Complex(
                self.real * other.real - self.imag * other.imag,
                self.real * other.imag + self.imag * other.real,
            )
        return Complex(self.real * other, self.imag * other)

    def __neg__(self) -> "Complex":
        return Complex(-self.real, -self.imag)

    __radd__, __rmul__ = __add__, __mul__


Number = Any  # Lanes on a real link, Complex on a complex one


def parts(record: Any) -> list[Any]:
    return [getattr(record, field.name) for field in dataclasses.fields(record)]


def leafwise(function: Callable[..., Any], first: T, *others: T) -> T:
    """Apply `function` to the matching vectors of like records."""
    if isinstance(first, Vector):
        return function(first, *others)
    columns = zip(*map(parts, (first, *others)), strict=True)
    return type(first)(*(leafwise(function, *column) for column in columns))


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
    return x.builder.bitcast(x.value, kind), lambda n: kind([n] * kind.count)


def times_power_of_two(x: Lanes, biased: Lanes) -> Lanes:
    """x 2^n, where n sits in the lowest mantissa bits of `biased`."""
    builder, (n, constant) = x.builder, _integers(biased)
    bits = builder.add(_integers(x)[0], builder.shl(n, constant(x.precision.mantissa_bits)))
    return Lanes(builder, builder.bitcast(bits, x.value.type))


def mantissa_and_exponent(x: Lanes) -> tuple[Lanes, Lanes]:
    """m from sqrt(1/2) to sqrt(2) and a whole n, with x = m 2^n."""
    builder, (bits, constant) = x.builder, _integers(x)
    shift = constant(x.precision.mantissa_bits)
    n = builder.ashr(builder.sub(bits, _integers(x.lift(math.sqrt(0.5)))[0]), shift)
    m = builder.bitcast(builder.sub(bits, builder.shl(n, shift)), x.value.type)
    narrow = builder.trunc(n, ir.VectorType(ir.IntType(32), n.type.count))  # AVX2 lacks int64's
    return Lanes(builder, m), Lanes(builder, builder.sitofp(narrow, x.value.type))
