"""Luo and Guo's fixed-point equation for the cdf of the log-likelihood ratio, on their grid.

State 0 is the paper's +1. Equation numbers are the paper's; docs/entropy-method.md lists where
this differs from the printed formulas.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from entropy._core.checks import Array, Indices, at_most
from entropy._core.information import TINY, log_or_minus_infinity
from entropy._model.chain import stationary_law

MAX_ENTRIES = 10_000_000  # samples x outputs


@dataclass(frozen=True)
class Grid:
    """A chain and its channel, with the range of L cut into `samples` cells.

    That range is centre + [-alpha, alpha], and the grid's points are measured from its centre.
    The paper's chain is symmetric, so that the centre is 0.
    """

    transition: Array  # positive
    likelihoods: Array  # P(y | +1) and P(y | -1), (2, outputs)
    samples: int  # M

    def __post_init__(self) -> None:
        at_most("samples times outputs", self.samples * self.likelihoods.shape[1], MAX_ENTRIES)

    @property
    def _limits(self) -> Array:
        """L when the next state is known to be +1, and -1."""
        return np.subtract(*np.log(self.transition.T))

    @property
    def centre(self) -> float:
        return float(self._limits.mean())

    @property
    def alpha(self) -> float:
        """log((1 - epsilon) / epsilon). At epsilon = 1/2 the grid keeps a token width."""
        return float(np.subtract(*self._limits)) / 2 or 1e-100

    @property
    def mixing(self) -> float:
        """2 epsilon: one less the size of the chain's second eigenvalue."""
        return float(min(np.trace(self.transition), np.trace(self.transition[::-1])))

    @property
    def cell(self) -> float:
        return 2 * abs(self.alpha) / self.samples

    @cached_property
    def points(self) -> Array:
        """Eq. 22: the cells' centres, and one more beyond each end."""
        return self.cell * (np.arange(self.samples + 2) - (self.samples + 1) / 2)

    @cached_property
    def edges(self) -> Array:
        return self.cell * (np.arange(self.samples + 1) - self.samples / 2)

    @cached_property
    def r(self) -> Array:
        """Eq. 7: the log-likelihood ratio of each output, infinite where a state is ruled out."""
        return np.subtract(*log_or_minus_infinity(self.likelihoods))

    def h(self, l: Array) -> Array:
        """The inverse of eq. 8's q, in a form that is accurate for every epsilon."""
        tilt = np.subtract(*np.log(self.transition.diagonal()))
        return np.log(np.sinh((self.alpha + l) / 2) / np.sinh((self.alpha - l) / 2)) - tilt

    def quantise(self, x: Array) -> Indices:
        """Q: the index of the cell that holds x. The two end cells are half-lines."""
        return np.searchsorted(self.edges, x, side="right")

    @property
    def has_symmetric_chain(self) -> bool:
        return np.allclose(self.transition, self.transition.T, rtol=1e-14, atol=0)

    @property
    def is_symmetric(self) -> bool:
        """Whether swapping the states only relabels the outputs."""
        order = np.argsort(self.r)
        plus, minus = self.likelihoods[:, order]
        return self.has_symmetric_chain and np.allclose(plus, minus[::-1], rtol=1e-12, atol=1e-16)

    def equivocation(self, llr: Array, masses: Array) -> float:
        """Eq. 15, H(X_1 | X_0, Y), when L takes the values `llr` with `masses` given +1 and -1."""
        return self._expected(_binary_entropy, llr, masses)

    def log_loss(self, llr: Array, masses: Array) -> float:
        """-E log P(X_1 | X_0, Y), which is the equivocation too if L has the right law."""
        return self._expected(lambda odds: np.logaddexp(0, -odds), llr, masses)

    def _expected(self, loss: Callable[[Array], Array], llr: Array, masses: Array) -> float:
        """The mean `loss` of the log-odds that X_0, Y_1 and L give to the true X_1."""
        law = stationary_law(self.transition)
        ratios = llr + self.centre - np.subtract(*np.log(law))  # L less its prior
        total = 0.0
        for x0, x1 in np.ndindex(2, 2):
            likelihood = self.likelihoods[x1]
            odds = self._limits[x0] + self.r[likelihood > 0, None] + ratios
            mean = likelihood[likelihood > 0] @ loss(-odds if x1 else odds) @ masses[x1]
            total += float(law[x0] * self.transition[x0, x1] * mean)
        return total

    def error_bound(self, residual: float) -> float:
        """Theorem 3, in nats, for a cdf that misses its equation by `residual` in sum."""
        constant = abs(self.alpha) + self.likelihoods.mean(axis=0) @ abs(self.r) / 2
        return float(constant * self.cell * (1 + residual) / self.mixing)


def _binary_entropy(log_odds: Array) -> Array:
    size = np.minimum(abs(log_odds), -np.log(TINY))
    odds = np.exp(-size)
    return np.log1p(odds) + size * odds / (1 + odds)


@dataclass(frozen=True)
class Equation:
    """Eq. 26, F = A F + d. F is F+ for a symmetric model, and else F+ followed by F-."""

    matrix: Any  # A, sparse
    constant: Array  # d
    cdfs: int  # how many F holds

    def __call__(self, cdf: Array) -> Array:
        """Eq. 23: the operator Psi."""
        return self.matrix @ cdf + self.constant

    def both(self, cdf: Array) -> Array:
        """F+ and F- as two rows."""
        return cdf.reshape(2, -1) if self.cdfs == 2 else np.array([cdf, 1 - cdf[::-1]])


def discretise(grid: Grid) -> Equation:
    """Theorem 2 on the grid, folded into Theorem 1 when F-(l) = 1 - F+(-l)."""
    from scipy import sparse

    # Above epsilon = 1/2, q decreases, and the event L <= l turns into its complement.
    sign = np.sign(grid.alpha)
    plus, minus = (sign * _shift(grid, likelihood) for likelihood in grid.likelihoods)
    constant = np.r_[0, np.full(grid.samples, float(sign < 0)), 1]
    if grid.is_symmetric:
        stay, flip = grid.transition[0]
        mirrored = flip * minus[:, ::-1]
        return Equation(stay * plus - mirrored, constant + mirrored.sum(axis=1), cdfs=1)
    blocks = [[to_plus * plus, to_minus * minus] for to_plus, to_minus in grid.transition]
    return Equation(sparse.block_array(blocks, format="csr"), np.tile(constant, 2), cdfs=2)


def _shift(grid: Grid, likelihood: Array) -> Any:
    """The matrix of F -> E F(Q(h(x_i) - r(Y))). Its first and last rows are 0."""
    from scipy import sparse

    columns = grid.quantise(grid.h(grid.points[1:-1, None]) - grid.r)
    rows = np.repeat(np.arange(1, grid.samples + 1), len(likelihood))
    entries = np.tile(likelihood, grid.samples)
    return sparse.csr_array((entries, (rows, columns.ravel())), shape=(grid.samples + 2,) * 2)
