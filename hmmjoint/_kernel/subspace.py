"""Coordinates over the antennas in which the first few span some users' channels.

Doubt about symbols only mixes the users' channels, so the uncertainty that it leaves lies in their
span. Shared evenly among many antennas, it would be too small there and too large elsewhere. So a
component has one covariance in this signal subspace, and another in the rest. Gaussian users have
a subspace of their own, which comes first.
"""

from hmmjoint._kernel.job import Shape
from hmmjoint._kernel.mixture import Mixture
from hmmjoint._kernel.symmetry import phase
from hmmjoint._simd.algebra import add_scaled, picked, scaled, zero_number
from hmmjoint._simd.control import Span, fold, loop
from hmmjoint._simd.elementary import abs2, conj, sqrt
from hmmjoint._simd.lanes import lanes
from hmmjoint._simd.tables import Choice, Table
from hmmjoint._simd.tracing import Count

_TINY = 1e-24


class Subspace:
    """A unitary change of coordinates, as one Householder reflection for each spanning user."""

    def __init__(self, shape: Shape, antennas: Count) -> None:
        self._entries = picked(shape.channels, sum(shape.subspaces, ()))
        self._spans = [Span(i, antennas - i) for i in range(len(self._entries))]
        self._normals = [Table((zero_number(),), 1, antennas) for _ in self._entries]

    def aim(self, mixture: Mixture, j: Count | Choice, y: Table) -> None:
        """At the means of component `j`. Where they are 0, or parallel, the sample stands in."""
        # Just clear of rounding, or the subspace would follow the noise that it is to judge.
        least = 2.0 ** -(lanes(0).precision.mantissa_bits // 2 + 2)
        for i, (entry, normal) in enumerate(zip(self._entries, self._normals, strict=True)):
            share = least * 3**i  # unequal, or equal means would stay parallel
            for r in loop(mixture.antennas):
                normal[0, r] = add_scaled((mixture.means[j, r][entry],), y[0, r], share)
            for earlier in range(i):
                self._reflect(earlier, normal, 0)
            self._make_normal(i)

    def _make_normal(self, i: int) -> None:
        """Turn a vector into the normal, of length root 2, of the mirror that puts it on axis i."""
        normal, span = self._normals[i], self._spans[i]
        length = sqrt(fold(span, _TINY, lambda total, r: total + abs2(normal[0, r][0])))
        (first,) = normal[0, i]
        normal[0, i] = (first + phase(first) * length,)
        scale = 1 / sqrt(fold(span, 0.0, lambda total, r: total + abs2(normal[0, r][0])) * 0.5)
        for r in loop(span):
            normal[0, r] = scaled(normal[0, r], scale)

    def _reflect(self, i: int, table: Table, j: Count) -> None:
        normal, span = self._normals[i], self._spans[i]
        along = fold(
            span, table.like, lambda total, r: add_scaled(total, table[j, r], conj(normal[0, r][0]))
        )
        for r in loop(span):
            table[j, r] = add_scaled(table[j, r], along, -normal[0, r][0])

    def enter(self, table: Table, j: Count) -> None:
        """Change row `j`, which has a vector for each antenna, into these coordinates."""
        for i in range(len(self._normals)):
            self._reflect(i, table, j)

    def leave(self, table: Table, j: Count) -> None:
        for i in reversed(range(len(self._normals))):
            self._reflect(i, table, j)
