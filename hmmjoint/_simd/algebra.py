"""Small vectors and matrices, whose sizes are fixed as the kernel is traced.

A vector is a tuple of numbers, and a matrix a tuple of rows. The integer 0 is a known zero.
"""

import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hmmjoint._simd.elementary import add_dot, conj, log, maximum
from hmmjoint._simd.lanes import Complex, Lanes, Number, Operand, add_product, lanes

Vector = tuple[Number, ...]
Matrix = tuple[Vector, ...]


def zero_number(is_complex: bool = True) -> Number:
    return Complex(lanes(0), lanes(0)) if is_complex else lanes(0)


def zero_vector(size: int) -> Vector:
    return (zero_number(),) * size


def sum_of_products(a: Iterable[Operand], b: Iterable[Operand], start: Operand = 0) -> Number:
    return functools.reduce(lambda total, p: add_product(total, *p), zip(a, b, strict=False), start)


def conjugated(v: Iterable[Number]) -> Vector:
    return tuple(map(conj, v))


def scaled(v: Vector, factor: Operand) -> Vector:
    return tuple(x * factor for x in v)


def add_scaled(u: Vector, v: Vector, factor: Operand) -> Vector:
    """u + v factor."""
    return tuple(add_product(a, b, factor) for a, b in zip(u, v, strict=True))


def difference(u: Vector, v: Vector) -> Vector:
    return tuple(a - b for a, b in zip(u, v, strict=True))


def picked(v: Vector, entries: Iterable[int]) -> Vector:
    return tuple(v[i] for i in entries)


def times(a: Matrix, v: Vector) -> Vector:
    return tuple(sum_of_products(row, v) for row in a)


@dataclass(frozen=True)
class Hermitian:
    """The rows of the lower triangle. The diagonal is real."""

    lower: Matrix

    @staticmethod
    def of(size: int, entry: Callable[[int, int], Operand]) -> "Hermitian":
        rows = ((*(entry(i, j) for j in range(i)), entry(i, i).real) for i in range(size))
        return Hermitian(tuple(rows))

    def __len__(self) -> int:
        return len(self.lower)

    def __getitem__(self, where: tuple[int, int]) -> Number:
        i, j = where
        return self.lower[i][j] if i >= j else conj(self.lower[j][i])

    def __add__(self, other: "Hermitian") -> "Hermitian":
        return self.add_scaled(other, 1)

    def __mul__(self, factor: Operand) -> "Hermitian":
        return Hermitian.of(len(self), lambda i, j: self[i, j] * factor)

    def add_scaled(self, other: "Hermitian", factor: Operand) -> "Hermitian":
        return Hermitian.of(len(self), lambda i, j: add_product(self[i, j], other[i, j], factor))

    def add_outer(self, u: Vector, v: Vector) -> "Hermitian":
        """P + u v^H, where that is Hermitian."""
        return Hermitian.of(len(self), lambda i, j: add_product(self[i, j], u[i], conj(v[j])))

    def column(self, j: int) -> Vector:
        return tuple(self[i, j] for i in range(len(self)))

    @property
    def rows(self) -> Matrix:
        return tuple(conjugated(self.column(i)) for i in range(len(self)))

    @property
    def diagonal(self) -> Vector:
        return tuple(row[-1] for row in self.lower)

    def block(self, entries: Sequence[int]) -> "Hermitian":
        return Hermitian.of(len(entries), lambda i, j: self[entries[i], entries[j]])

    def transformed(self, a: Matrix) -> "Hermitian":
        """A P A^H."""
        ap = [[sum_of_products(row, self.column(j)) for j in range(len(self))] for row in a]
        return Hermitian.of(len(a), lambda i, j: sum_of_products(ap[i], conjugated(a[j])))

    def form(self, u: Vector, start: Operand = 0) -> Lanes:
        """start + u^T P u*, ordered so that little of it depends on the last entry of u."""
        for i, row in enumerate(self.lower):
            before = sum_of_products(scaled(row[:i], 2), conjugated(u))
            start = add_dot(start, add_product(before, row[i], conj(u[i])), conj(u[i]))
        return start


def zero_matrix(size: int, is_complex: bool = True) -> Hermitian:
    return Hermitian.of(size, lambda *_: zero_number(is_complex))


def identity(size: int) -> Hermitian:
    return Hermitian.of(size, lambda i, j: int(i == j))


class Factors(NamedTuple):
    """P = L D L^H, where L is unit lower triangular."""

    below: Matrix  # the rows of L, short of the diagonal
    pivots: Vector  # D
    inverse_pivots: Vector

    def forward(self, v: Vector) -> Vector:
        """L^-1 v."""
        z: list[Number] = []
        for row, entry in zip(self.below, v, strict=True):
            z.append(sum_of_products((-l for l in row), z, entry))
        return tuple(z)

    def backward(self, v: Vector) -> Vector:
        """L^-H v."""
        z: list[Number] = []
        for i in reversed(range(len(v))):
            z.insert(0, sum_of_products((-conj(row[i]) for row in self.below[i + 1 :]), z, v[i]))
        return tuple(z)

    def divided(self, v: Vector) -> Vector:
        """D^-1 v."""
        return tuple(x * inverse for x, inverse in zip(v, self.inverse_pivots, strict=True))

    def solved(self, v: Vector) -> Vector:
        """P^-1 v."""
        return self.backward(self.divided(self.forward(v)))

    def inner(self, u: Vector, v: Vector, start: Operand = 0) -> Number:
        """start + u^H D^-1 v. With u and v from `forward`, that is an inner product under P^-1."""
        return sum_of_products(conjugated(self.divided(u)), v, start)

    def inners(self, us: Sequence[Vector], vs: Sequence[Vector]) -> Hermitian:
        """The matrix of `inner` products, where that is Hermitian."""
        return Hermitian.of(len(us), lambda i, j: self.inner(us[i], vs[j]))

    @property
    def log_determinant(self) -> Lanes:
        threes = (self.pivots[i : i + 3] for i in range(0, len(self.pivots), 3))  # stay in range
        return functools.reduce(
            operator.add, (log(functools.reduce(operator.mul, x)) for x in threes)
        )


def factorised(p: Hermitian, least_pivot: float | None = None) -> Factors:
    """Smaller pivots are raised to the least, which by default is below rounding.

    A given least is for a matrix that should lie between that and I. Where it doesn't, rows of L
    are shrunk too, or each would magnify the next without bound.
    """
    floor = least_pivot or 2.0 ** -(lanes(0).precision.mantissa_bits + 7)
    below: list[Vector] = []
    pivots: list[Lanes] = []
    inverses: list[Lanes] = []
    for row in p.lower:
        so_far = Factors(tuple(below), tuple(pivots), tuple(inverses))
        z = conjugated(so_far.forward(conjugated(row[:-1])))
        if least_pivot and len(z) > 1:
            room = 1 - least_pivot
            z = scaled(z, room / maximum(so_far.inner(z, z).real, room))
        below.append(so_far.divided(z))
        pivot = sum_of_products((-l for l in below[-1]), conjugated(z), row[-1]).real
        pivots.append(maximum(pivot, floor))
        inverses.append(1 / pivots[-1])
    return Factors(tuple(below), tuple(pivots), tuple(inverses))
