"""The entry point: reduce the model, and choose the method."""

from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import numpy as np

from entropy._core.checks import one_of, positive_number, whole_number
from entropy._core.information import EPSILON, NATS_PER, Bracket
from entropy._core.progress import progress_bar
from entropy._core.result import Guarantee, Rate
from entropy._model.model import Model
from entropy._model.process import Process, recurrent_part
from entropy._model.sources import model_of
from entropy._model.trellis import Trellis, distinct_rows
from entropy._solvers.collocation import average_information
from entropy._solvers.grid.methods import DEFAULT_SAMPLES, GRID_METHODS, grid_rate
from entropy._solvers.sampling.estimator import Estimator

METHODS = ("auto", *GRID_METHODS)
DEFAULT_TOLERANCES = {1: 1e-12, 2: 1e-12, 3: 1e-11, 4: 1e-9}  # by number of states
LARGE_TOLERANCE, LARGE_AIM = 1e-7, 1e-9
BUDGET = 4.0  # nominal seconds of sampling at effort=1
SAFETY = 5
MAX_DIGITS = 300


@dataclass(frozen=True, kw_only=True)
class Options:
    """The keywords of `rate`."""

    tolerance: float | None = None
    unit: str = "bits"
    method: str = "auto"
    samples: int | None = None
    digits: int | None = None
    rng: int | np.random.Generator | None = 0
    effort: float = 1.0
    progress: bool | None = None

    def __post_init__(self) -> None:
        one_of("unit", self.unit, NATS_PER)
        one_of("method", self.method, METHODS)
        positive_number("effort", self.effort)
        if self.tolerance is not None:
            object.__setattr__(self, "tolerance", positive_number("tolerance", self.tolerance))
        if not isinstance(self.rng, np.random.Generator | None):
            whole_number("rng, unless it is a Generator,", self.rng, 0, 2**128)
        if self.samples is not None and self.method == "auto":
            raise ValueError(f"samples needs a grid method: one of {', '.join(GRID_METHODS)}")
        if self.digits is not None:
            whole_number("digits", self.digits, 1, MAX_DIGITS)
            if self.method != "auto":
                raise ValueError(f"digits cannot be combined with method={self.method!r}")


def rate(
    source: Any,
    channel: Any = None,
    *,
    tolerance: float | None = None,
    unit: str = "bits",
    method: str = "auto",
    samples: int | None = None,
    digits: int | None = None,
    rng: int | np.random.Generator | None = 0,
    effort: float = 1.0,
    progress: bool | None = None,
) -> Rate:
    """The entropy rate of a hidden Markov process, with a bracket around it.

    Parameters
    ----------
    source : float, matrix, networkx.DiGraph or fitted hmmlearn model
        A number is the flip probability of a symmetric two-state chain. A matrix is
        row-stochastic. A graph's edges carry a "probability" or a "weight".
    channel : matrix, list or dict, optional
        `bsc`, `bec`, `z_channel`, `awgn`, an emission matrix, or frozen scipy.stats
        distributions, one per state; or a dict of such rows by state or by edge. Leave it out for
        an hmmlearn model, or a graph whose nodes or edges have an "output".
    tolerance : float, optional
        The width of bracket to reach. The default is 1e-12, 1e-11 and 1e-9 for 2, 3 and 4 states.
        For more it is 1e-7, and up to half of the budget goes on trying for 1e-9.
    unit : {"bits", "nats"}
    method : {"auto", "linear", "iterative", "qp"}
        "auto" takes the closed form, collocation or sampling. The others are Luo and Guo's grid
        methods, for a symmetric two-state chain.
    samples : int, optional
        Cells of the grid methods; 800 by default.
    digits : int, optional
        Prove this many decimal places, for two states, a matrix channel and positive transitions.
    rng : seed or Generator
        For sampling, which is used with more than two states.
    effort : float
        Scales the budget of sampling, which is about four seconds at 1. Above 1 it also extends
        the ten seconds allowed for tabulating slow densities.
    progress : bool, optional
        Show a bar on stderr. By default one appears after a second, in a terminal or notebook.

    Returns
    -------
    Rate
        Its `converged` says whether the tolerance was met. The bracket holds either way.

    Examples
    --------
    >>> from entropy import bsc
    >>> result = rate(0.05, bsc(0.2))
    >>> round(result.value, 12), result.guarantee, result.converged
    (0.859861110812, 'residual', True)
    """
    options = Options(
        tolerance=tolerance,
        unit=unit,
        method=method,
        samples=samples,
        digits=digits,
        rng=rng,
        effort=effort,
        progress=progress,
    )
    return solve(model_of(source, channel), options)


def solve(model: Model, options: Options) -> Rate:
    if options.method in GRID_METHODS:
        samples = DEFAULT_SAMPLES if options.samples is None else options.samples
        tolerance = options.tolerance or DEFAULT_TOLERANCES[2]
        return grid_rate(model, options.method, samples, tolerance, options.unit)
    recurrent = recurrent_part(model)
    if options.digits is None:
        return _automatic(recurrent, options)
    from entropy._solvers.proof import proved_digits

    digits = int(options.digits)
    proof = proved_digits(model, digits, options.unit)
    tolerance = options.tolerance or max(10.0**-digits, DEFAULT_TOLERANCES[2])
    return _with_proof(_automatic(recurrent, options), tolerance, *proof)


def _automatic(model: Model, options: Options) -> Rate:
    states = len(distinct_rows(model.branching)[0])
    tolerance = options.tolerance or DEFAULT_TOLERANCES.get(states, LARGE_TOLERANCE)
    aim = options.tolerance or min(tolerance, LARGE_AIM)
    process = Process.of(model, np.clip(aim / 1000, 1e-15, 1e-9), options.effort, options.progress)

    def room(width: float) -> float:
        """What is left to the solver, in nats, of a bracket's width."""
        return max(0.99 * width * NATS_PER[options.unit] - 2 * process.allowance, process.allowance)

    trellis = process.trellis.merged()
    hidden_entropy, floor = trellis.hidden_entropy, trellis.floor
    guarantee: Guarantee
    if hidden_entropy <= EPSILON:
        method, guarantee, gain = "closed form", "proved", Bracket(0, 0, hidden_entropy)
    elif trellis.states == 2:
        if len(trellis.emit) == 2:
            trellis = trellis.predictive()  # its log-odds are bounded even if the channel's are not
        method, guarantee = "collocation", "residual"
        gain = average_information(trellis, room(aim))
    else:
        method, guarantee = "sampling", "statistical"
        gain = _sample(trellis, room(aim), room(tolerance), options)
    bracket = gain.shifted(trellis.floor).within(floor, floor + hidden_entropy)
    information = bracket.shifted(-process.tabulated_noise_entropy)
    return process.rate(information, guarantee, tolerance, options.unit, method=method)


def _sample(trellis: Trellis, aim: float, width: float, options: Options) -> Bracket:
    with progress_bar("Sampling", options.progress) as report:
        rng = np.random.default_rng(options.rng)
        estimator = Estimator(trellis, BUDGET * options.effort, rng, report)
        estimator.refine(width)
        bracket = estimator.refine(aim, share=0.5)
    # A very good fit leaves a residual that is all tail, so any room to spare goes on safety.
    return bracket.widened(np.clip((aim - bracket.width) / 2, 0, SAFETY * bracket.width))


def _with_proof(
    estimate: Rate, tolerance: float, decimal: Decimal, enclosure: tuple[Decimal, Decimal]
) -> Rate:
    low, high = map(float, enclosure)
    lower, upper = float(np.nextafter(low, -np.inf)), float(np.nextafter(high, np.inf))
    return replace(
        estimate,
        value=min(max(estimate.value, low), high),
        lower=lower,
        upper=upper,
        guarantee="proved",
        converged=upper - lower <= tolerance,
        tolerance=tolerance,
        method="ball arithmetic",
        decimal=decimal,
        enclosure=enclosure,
    )
