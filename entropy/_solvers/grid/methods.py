"""Three ways to solve the discretised fixed-point equation, and what its solution gives."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from entropy._channel.quadrature import TimeLimit
from entropy._channel.tabulation import FINEST
from entropy._core.checks import Array, at_most, one_of, whole_number
from entropy._core.information import EPSILON, NATS_PER, TINY, Bracket
from entropy._core.options import Options
from entropy._core.result import Rate, Solution
from entropy._model.model import Model
from entropy._model.process import Process
from entropy._model.sources import model_of
from entropy._solvers.grid.fixed_point import Equation, Grid, discretise

DEFAULT_SAMPLES = 800
RAREST = 1e-12  # stands in for a transition probability of 0, which leaves L unbounded
DAMPING = 0.9
MAX_DENSE = 8000  # unknowns
MAX_ITERATION_WORK = 1e10  # matrix entries visited


def _linear(equation: Equation, grid: Grid) -> Array:
    """Section IV-A: solve (I - A) F = d."""
    from scipy import sparse
    from scipy.sparse.linalg import splu

    if len(grid.r) > 4:  # the factors then fill in
        at_most("samples for method='linear'", grid.samples, MAX_DENSE // equation.cdfs)
    system = sparse.eye_array(len(equation.constant)) - equation.matrix
    return splu(system.tocsc()).solve(equation.constant)


def _iterative(equation: Equation, grid: Grid) -> Array:
    """Section IV-B: F <- (1 - t) F + t Psi F.

    The distance left to go is the last step over 2 epsilon, so the threshold is scaled by that.
    """
    cdf = np.tile((1 + np.sign(grid.points)) / 2, equation.cdfs)
    threshold = max(1e-11 * grid.mixing, 2 * EPSILON)
    for _ in range(int(MAX_ITERATION_WORK / (equation.matrix.nnz + 20_000))):
        step = equation(cdf) - cdf
        if abs(step).mean() <= threshold:
            return cdf
        cdf += DAMPING * step
    raise ValueError("method='iterative' mixes too slowly for this chain; use method='linear'")


def _quadratic_programme(equation: Equation, grid: Grid) -> Array:
    """The talk: minimise |(I - A) F - d|^2 over non-decreasing F, by an active set."""
    from scipy.optimize import nnls

    size = len(equation.constant)
    system = (np.eye(size) - equation.matrix.toarray()).reshape(size, equation.cdfs, -1)
    on_increments = np.cumsum(system[..., ::-1], axis=-1)[..., ::-1].reshape(size, size)
    increments, _ = nnls(on_increments, equation.constant, maxiter=30 * size)
    return np.cumsum(increments.reshape(equation.cdfs, -1), axis=-1).ravel()


class _Method(NamedTuple):
    solve: Callable[[Equation, Grid], Array]
    max_samples: int


GRID_METHODS = {
    "linear": _Method(_linear, 20_000),
    "iterative": _Method(_iterative, 1_000_000),
    "qp": _Method(_quadratic_programme, 2_000),
}


class LlrCdf(NamedTuple):
    """The cdf of L = log P(X_0 = +1 | Y_1, Y_2, ...) / P(X_0 = -1 | Y_1, Y_2, ...).

    Attributes
    ----------
    llr : ndarray, shape (samples + 2,)
        The points of the grid.
    given_plus, given_minus : ndarray
        P(L <= llr) given X_0 = +1, which is state 0, and given X_0 = -1.
    """

    llr: Array
    given_plus: Array
    given_minus: Array


def llr_cdf(
    source: Any, channel: Any = None, *, samples: int = DEFAULT_SAMPLES, method: str = "iterative"
) -> LlrCdf:
    """The cdf of the log-likelihood ratio of a two-state chain, given each state.

    The ratio is of the posterior probabilities, so the chain's own odds are part of it.

    Parameters
    ----------
    source, channel
        As for `rate`.
    samples : int
        Cells of the grid.
    method : {"iterative", "linear", "qp"}

    Returns
    -------
    LlrCdf

    Examples
    --------
    >>> from entropy import bsc
    >>> cdf = llr_cdf(0.05, bsc(0.2))
    >>> round(float(cdf.given_plus[cdf.llr < 0][-1]), 2)  # how often L points the wrong way
    0.16
    """
    one_of("method", method, GRID_METHODS)
    grid, process = grid_of(model_of(source, channel), method, samples)
    return LlrCdf(grid.centre + grid.points, *_solve(grid, process, method).cdfs)


def grid_rate(model: Model, method: str, samples: int, tolerance: float, unit: str) -> Rate:
    grid, process = grid_of(model, method, samples)
    if not grid.has_symmetric_chain:
        raise ValueError(f"method={method!r} needs a symmetric two-state source")
    _, information, bound = _solve(grid, process, method)
    solution = Solution(Bracket.around(information, bound), "proved", method)
    return process.rate(solution, tolerance, unit, error_bound=bound / NATS_PER[unit])


def grid_of(model: Model, method: str, samples: int) -> tuple[Grid, Process]:
    whole_number(f"samples for method={method!r}", samples, 2, GRID_METHODS[method].max_samples)
    recurrent = model.recurrent()
    if not (model.has_two_emitting_states and recurrent.has_two_emitting_states):
        raise ValueError(
            f"method={method!r} needs two recurrent states, with outputs on the states"
        )
    transition = recurrent.branching
    if not transition.diagonal().any():
        raise ValueError(f"method={method!r} needs a flip probability below 1")
    process = Process.of(recurrent, FINEST, TimeLimit.of(Options(progress=False)))
    positive = np.where(transition > 0, transition, RAREST)
    return Grid(positive, process.table.likelihoods, samples), process


class _FixedPoint(NamedTuple):
    cdfs: Array  # F+ and F-
    information: float  # the rate of I(X; Y), in nats
    error_bound: float


def _solve(grid: Grid, process: Process, method: str) -> _FixedPoint:
    _check_resolution(grid)
    equation = discretise(grid)
    # With outputs that say nothing L is 0, where the iteration starts; the others are singular.
    solve = GRID_METHODS[method].solve if grid.r.any() else _iterative
    try:
        raw = solve(equation, grid)
    except RuntimeError as error:  # SciPy's word for a singular factor, or a cycling active set
        raise ValueError(f"method={method!r} failed at samples={grid.samples}: {error}") from error
    cdfs = np.maximum.accumulate(equation.both(raw).clip(0, 1), axis=1)
    cdfs[:, 0], cdfs[:, -1] = 0, 1
    solution = cdfs[: equation.cdfs].ravel()
    bound = grid.error_bound(residual=abs(equation(solution) - solution).sum())
    return _FixedPoint(cdfs, _checked_information(grid, process, np.diff(cdfs)), bound)


def _checked_information(grid: Grid, process: Process, masses: Array) -> float:
    """Theorem 3's bound is too loose to expose a poor grid; two forms of one entropy do."""
    equivocation = grid.equivocation(grid.edges, masses)
    information = process.trellis.path_entropy - equivocation
    discrepancy = abs(grid.log_loss(grid.edges, masses) - equivocation)
    if grid.r.any() and discrepancy > max(information / 4, 1e-9):
        raise ValueError(
            f"samples={grid.samples} is too coarse for this channel: rounding to the grid rivals "
            "the mutual information; use more samples, or the default method"
        )
    return information


def _check_resolution(grid: Grid) -> None:
    """An output must move L by a cell or more, or the grid does not see the channel."""
    moves = np.minimum(abs(grid.r), 2 * abs(grid.alpha))
    step = np.average(moves, weights=abs(np.subtract(*grid.likelihoods)) + TINY)
    if 0 < step < grid.cell:
        raise ValueError(
            f"samples={grid.samples} is too coarse for this channel: an output moves the "
            f"log-likelihood ratio by {step:.2g} and a cell is {grid.cell:.2g} wide; use at least "
            f"samples={int(grid.samples * grid.cell / step) + 1}, or the default method"
        )
