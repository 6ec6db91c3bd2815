"""A Kalman smoother of one user's channel on all antennas, in noise that couples the antennas.

Each antenna has a state of the user's fading law. At each time the channel h is seen as
z = h + e, where e has the covariance R. The backward pass is de Jong's (1989), which gives the
estimate from all the other times as z - M^-1 u, and that from every time as z - R u.
"""

from collections.abc import Callable, Iterator
from itertools import starmap
from typing import Any

from hmmjoint._simd.algebra import (
    Hermitian,
    Matrix,
    Vector,
    add_scaled,
    conjugated,
    sum_of_products,
    times,
    zero_number,
)
from hmmjoint._simd.control import fold, loop, select, when
from hmmjoint._simd.elementary import conj, maximum, minimum
from hmmjoint._simd.lanes import Complex, add_product
from hmmjoint._simd.tables import Table
from hmmjoint._simd.tracing import Index


def triangle(size: Index) -> Iterator[tuple[Any, Any]]:
    """Loop over the rows and columns of a matrix's lower triangle."""
    for a in loop(size):
        for b in loop(a + 1):
            yield a, b


def product(size: Index, u: Callable[[Index], Complex], v: Callable[[Index], Complex]) -> Complex:
    """The sum of u(i) v(i)."""
    return fold(size, zero_number(), lambda total, i: add_product(total, u(i), v(i)))


class Inverse:
    """Room for the inverse of a positive definite matrix."""

    def __init__(self, size: Index) -> None:
        self.size, self.entries = size, Table(zero_number(), size, size)
        self._column = Table(zero_number(), size)

    def invert(self, lower: Callable[[Index, Index], Complex]) -> None:
        """By the sweep operator, which works on the lower triangle and ends with minus it."""
        m, column = self.entries, self._column
        for a, b in triangle(self.size):
            m[a, b] = lower(a, b)
        for k in loop(self.size):
            scale = -1 / m[k, k].real
            for a in loop(self.size):
                at = maximum(a, k), minimum(a, k)
                column[a], m[at] = select(a < k, conj(m[at]), m[at]), 0
            column[k] = -1
            for a in loop(self.size):
                factor = column[a] * scale
                for b in loop(a + 1):
                    m[a, b] = add_product(m[a, b], factor, conj(column[b]))
        for a, b in triangle(self.size):
            m[a, b], m[b, a] = -m[a, b], -conj(m[a, b])

    def times(self, a: Index, vector: Callable[[Index], Complex]) -> Complex:
        """Entry a of its product with a vector."""
        return product(self.size, lambda b: self.entries[a, b], vector)


def _adjoint(block: Matrix) -> Matrix:
    return tuple(map(conjugated, zip(*block, strict=True)))


def _sandwiched(a: Matrix, block: Matrix) -> Matrix:
    """A B A^H."""
    columns = [times(a, column) for column in zip(*block, strict=True)]
    return tuple(conjugated(times(a, conjugated(row))) for row in zip(*columns, strict=True))


class VectorSmoother:
    """Matrices over all the states are held as blocks, one for each pair of antennas.

    Going forwards the state's mean has covariance P, whose columns for h are C. The innovation has
    the precision G, and the gain is K = C G. Going backwards, their room holds the adjoints.
    """

    def __init__(
        self, transition: Matrix, innovation: Matrix, n_symbols: Index, antennas: Index
    ) -> None:
        self._transition, self._innovation, self.antennas = transition, innovation, antennas
        self._zeros = vector = (zero_number(),) * len(transition)
        self._state = Table(vector, antennas)
        self._blocks = Table((vector,) * len(vector), antennas, antennas)
        self._columns, self._inverse = Table(vector, antennas, antennas), Inverse(antennas)
        self._m = Table(zero_number(), antennas, antennas)
        self._gains = Table(vector, n_symbols, antennas, antennas)
        self._precisions = Table(zero_number(), n_symbols, antennas, antennas)
        self._weighted = Table(zero_number(), n_symbols, antennas)  # G times the innovation
        self.u = Table(zero_number(), antennas)

    def start(self, variance: int) -> None:
        """From the prior with a `variance` of 1, and from the frame's end with 0."""
        size = range(len(self._zeros))
        for a in loop(self.antennas):
            self._state[a] = self._zeros
            for b in loop(self.antennas):
                self._blocks[a, b] = (self._zeros,) * len(size)
            self._blocks[a, a] = tuple(tuple(variance * (i == j) for j in size) for i in size)

    def forward(
        self, t: Index, z: Callable[[Index], Complex], noise: Callable[[Index, Index], Complex]
    ) -> None:
        """Take in z and R at time t, and predict the next."""
        n, g = self.antennas, self._inverse
        g.invert(lambda a, b: self._blocks[a, b][0][0] + noise(a, b))
        for a in loop(n):
            self.u[a] = z(a) - self._state[a][0]
            for b in loop(n):
                self._columns[a, b] = tuple(row[0] for row in self._blocks[a, b])
        for a in loop(n):
            self._weighted[t, a] = g.times(a, self.u.__getitem__)
            for b in loop(n):
                self._precisions[t, a, b] = g.entries[a, b]
                self._gains[t, a, b] = self._gain(a, b)
        for a in loop(n):
            self._state[a] = times(self._transition, self._updated_mean(t, a))
        for a, b in triangle(n):
            self._predict_block(t, a, b)

    def _gain(self, a: Index, b: Index) -> Vector:
        c, g = self._columns, self._inverse.entries
        return fold(self.antennas, self._zeros, lambda k, j: add_scaled(k, c[a, j], g[j, b]))

    def _updated_mean(self, t: Index, a: Index) -> Vector:
        return fold(
            self.antennas,
            self._state[a],
            lambda mean, j: add_scaled(mean, self._gains[t, a, j], self.u[j]),
        )

    def _predict_block(self, t: Index, a: Index, b: Index) -> None:
        """A (P - K C^H) A^H + Q. A row at a time fits in the registers."""

        def updated(i: int, row: Vector) -> Vector:
            def subtract(total: Vector, j: Index) -> Vector:
                return add_scaled(total, conjugated(self._columns[b, j]), -self._gains[t, a, j][i])

            return fold(self.antennas, row, subtract)

        block = _sandwiched(
            self._transition, tuple(starmap(updated, enumerate(self._blocks[a, b])))
        )
        rows = zip(block, self._innovation, strict=True)
        self._set(a, b, tuple(add_scaled(row, q, select(a == b, 1.0, 0.0)) for row, q in rows))

    def _set(self, a: Index, b: Index, block: Matrix) -> None:
        self._blocks[a, b], self._blocks[b, a] = block, _adjoint(block)
        with when(a == b):  # rounding errors that are not Hermitian would grow
            hermitian = Hermitian.of(len(block), lambda i, j: block[i][j])
            self._blocks[a, a] = hermitian.rows

    def backward(self, t: Index) -> None:
        """Step back over time t, which sets `u` and `shift`.

        With adjoints r and N: u = G innovation - K^H r, V = N K, and M = G + K^H V.
        """
        n, v, back = self.antennas, self._columns, _adjoint(self._transition)
        for a in loop(n):
            self.u[a] = self._weighted[t, a] - self._through_gain(t, a, self._state.__getitem__)
            for b in loop(n):
                v[a, b] = self._adjoint_times_gain(t, a, b)
        for a, b in triangle(n):
            m = self._precisions[t, a, b] + self._through_gain(t, a, lambda j, b=b: v[j, b])
            block = [list(row) for row in self._blocks[a, b]]
            for i, (left, right) in enumerate(zip(v[a, b], v[b, a], strict=True)):
                block[i][0] -= left
                block[0][i] -= conj(right)
            block[0][0] += m
            self._m[a, b] = m
            self._set(a, b, _sandwiched(back, tuple(map(tuple, block))))
        self._inverse.invert(lambda a, b: self._m[a, b])
        for a in loop(n):
            first, *rest = self._state[a]
            self._state[a] = times(back, (first + self.u[a], *rest))

    def shift(self, a: Index) -> Complex:
        """Entry a of M^-1 u."""
        return self._inverse.times(a, self.u.__getitem__)

    def _through_gain(self, t: Index, a: Index, vectors: Callable[..., Vector]) -> Complex:
        """Entry a of K^H times a vector over all the states."""

        def add(total: Complex, j: Index) -> Complex:
            return sum_of_products(conjugated(self._gains[t, j, a]), vectors(j), total)

        return fold(self.antennas, zero_number(), add)

    def _adjoint_times_gain(self, t: Index, a: Index, b: Index) -> Vector:
        def add(totals: Vector, j: Index) -> Vector:
            rows = zip(self._blocks[a, j], totals, strict=True)
            return tuple(sum_of_products(row, self._gains[t, j, b], total) for row, total in rows)

        return fold(self.antennas, self._zeros, add)
