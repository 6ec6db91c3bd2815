"""Rotations of the channels of users that have no pilots.

Turning such a user's channel one way and its symbols the other changes nothing that is received.
So one component stands for all its rotations, and is aligned before it meets another.
"""

import cmath
import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

from hmmjoint._kernel.job import ANY_PHASE, Shape
from hmmjoint._kernel.mixture import Component, Gaussian
from hmmjoint._simd.algebra import (
    Hermitian,
    Matrix,
    Vector,
    add_scaled,
    conjugated,
    picked,
    sum_of_products,
    zero_number,
    zero_vector,
)
from hmmjoint._simd.control import fold, select
from hmmjoint._simd.elementary import abs2, conj, dot, log, maximum, sqrt
from hmmjoint._simd.lanes import Complex, Lanes, Number
from hmmjoint._simd.records import conformed
from hmmjoint._simd.tracing import Count

_TINY = 1e-30


def roots_of_unity(order: int) -> list[complex]:
    return [cmath.exp(2j * cmath.pi * k / order) for k in range(order)]


def _rotations(order: int) -> list[Complex]:
    def exact(x: float) -> float:  # an int costs no arithmetic
        return round(x) if abs(x - round(x)) < 1e-12 else x

    return [Complex(exact(z.real), exact(z.imag)) for z in roots_of_unity(order)]


def zero_overlap(order: int) -> Number:
    """Room for as much of an overlap as decides among `order` rotations."""
    return zero_number(order == ANY_PHASE or order > 2)


def aligned(overlap: Number, order: int) -> Lanes:
    """The greatest Re(overlap r*), over the rotations r."""
    if order == ANY_PHASE:
        return sqrt(abs2(overlap))
    projections = [dot(overlap, r) for r in _rotations(order)]
    if order % 2 == 0:
        projections = [abs(x) for x in projections[: order // 2]]
    return functools.reduce(maximum, projections)


def phase(z: Number) -> Number:
    """z / |z|, or 1 at 0."""
    return select(abs2(z) > _TINY, z * (1 / sqrt(abs2(z))), 1)


def best_rotation(overlap: Number, order: int) -> Number:
    """The rotation at which `aligned` is reached."""
    if order in (ANY_PHASE, 1):
        return 1 if order == 1 else phase(overlap)
    first, *others = (conformed(zero_overlap(order), r) for r in _rotations(order))
    return functools.reduce(lambda a, b: select(dot(overlap, b - a) > 0, b, a), others, first)


def rotated(component: Gaussian, rotations: Vector, owners: Sequence[int]) -> Gaussian:
    """With each user's entries multiplied by that user's rotation."""
    p, r = component.covariance, [rotations[user] for user in owners]

    def entry(i: int, j: int) -> Number:
        return p[i, j] if owners[i] == owners[j] else p[i, j] * (r[i] * conj(r[j]))

    def mean(antenna: Any) -> Vector:
        return tuple(x * turn for x, turn in zip(component.mean(antenna), r, strict=True))

    return Gaussian(component.antennas, Hermitian.of(len(p), entry), mean)


def nearest_unitary(overlap: Matrix) -> Matrix:
    """The unitary U of greatest Re tr(U^H overlap), by sweeps over pairs of columns."""
    n = len(overlap)
    if n == 1:
        return ((phase(overlap[0][0]),),)
    columns: list[Vector] = [tuple(int(i == j) for i in range(n)) for j in range(n)]
    for pair in list(itertools.combinations(range(n), 2)) * (1 if n == 2 else 3):
        (a, b), (c, d) = (
            [sum_of_products(conjugated(columns[i]), (row[j] for row in overlap)) for j in pair]
            for i in pair
        )
        turn = phase(a * d - b * c)
        p, q = a + turn * conj(d) + _TINY**0.5, c - turn * conj(b)
        norm = 1 / sqrt(abs2(p) + abs2(q))
        steps = (p * norm, q * norm), (-turn * conj(q) * norm, turn * conj(p) * norm)
        old = list(zip(*(columns[i] for i in pair), strict=True))
        for i, step in zip(pair, steps, strict=True):
            columns[i] = tuple(sum_of_products(row, step) for row in old)
    return tuple(zip(*columns, strict=True))


def turned_to(a: Component, b: Component, shape: Shape) -> Component:
    """`b`, with its Gaussian users' channels at the phase or in the mixture that best fits `a`."""
    free = [k for k, order in enumerate(shape.rotations) if order == ANY_PHASE]
    for users in [free] if shape.mixed else [[k] for k in free]:
        b = _mixed_to_fit(a, b, users, shape)
    return b


def _mixed_to_fit(a: Component, b: Component, users: Sequence[int], shape: Shape) -> Component:
    """The best unitary mixture stands for all of them. Laplace's method gives it its weight."""
    entries, n = picked(shape.channels, users), len(users)

    def add_antenna(own: Gaussian, other: Gaussian, total: Matrix, r: Count) -> Matrix:
        column, row = picked(own.mean(r), entries), conjugated(picked(other.mean(r), entries))
        return tuple(add_scaled(sums, row, m) for sums, m in zip(total, column, strict=True))

    overlap: Matrix = (zero_vector(n),) * n
    for own, other in zip(a.parts, b.parts, strict=True):
        overlap = fold(own.antennas, overlap, functools.partial(add_antenna, own, other))
    u = nearest_unitary(overlap)
    fit: Any = sum(dot(overlap[i][j], u[i][j]) for i in range(n) for j in range(n))
    spread = sum(c.parts[0].covariance[i, i] for c in (a, b) for i in entries)
    log_width = -n * n / 2 * log(1 + 4 * math.pi * fit / spread)
    return b.scaled(log_width).map(Gaussian.transformed, _on_states(u, users, shape))


def _on_states(u: Matrix, users: Sequence[int], shape: Shape) -> Matrix:
    """The matrix that mixes by `u` the whole states of some users, which are of one order."""
    places = [(user, i - shape.channels[user]) for i, user in enumerate(shape.owners)]

    def entry(row: tuple[int, int], column: tuple[int, int]) -> Number:
        (user, lag), (other, other_lag) = row, column
        if user in users and other in users and lag == other_lag:
            return u[users.index(user)][users.index(other)]
        return int(row == column)

    return tuple(tuple(entry(row, column) for column in places) for row in places)
