"""The entropy rate."""

from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import numpy as np

from entropy._channel.quadrature import TimeLimit
from entropy._core.checks import one_of, whole_number
from entropy._core.options import Options, Seed
from entropy._core.result import Rate
from entropy._model.model import Model
from entropy._model.process import Process
from entropy._model.sources import model_of
from entropy._solvers.automatic import entropy_rate
from entropy._solvers.grid.methods import DEFAULT_SAMPLES, GRID_METHODS, grid_rate

METHODS = ("auto", *GRID_METHODS)
MAX_DIGITS = 300


@dataclass(frozen=True, kw_only=True)
class RateOptions(Options):
    method: str = "auto"
    samples: int | None = None
    digits: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        one_of("method", self.method, METHODS)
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
    rng: Seed = 0,
    effort: float = 1.0,
    progress: bool | None = None,
) -> Rate:
    """The entropy rate of a hidden Markov process, with a bracket around it.

    Parameters
    ----------
    source : float, array_like, DataFrame, networkx.DiGraph or fitted hmmlearn model
        A number is the flip probability of a symmetric two-state chain. A matrix is
        row-stochastic. An array with three axes is labelled[y, state, next_state], the
        probability of output y and that move. A graph's edges carry a "probability" or a "weight".
    channel : matrix, DataFrame, list or dict, optional
        `bsc`, `bec`, `z_channel`, `awgn`, an emission matrix, or scipy.stats distributions, one
        per state; or a dict of such rows by state or by edge. Leave it out for a source that
        has its own outputs, or to get the rate of the chain itself.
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
    options = RateOptions(
        tolerance=tolerance,
        unit=unit,
        method=method,
        samples=samples,
        digits=digits,
        rng=rng,
        effort=effort,
        progress=progress,
    )
    model = model_of(source, channel)
    if options.method in GRID_METHODS:
        samples = DEFAULT_SAMPLES if options.samples is None else options.samples
        tolerance = options.tolerance_for(states=2)
        return grid_rate(model, options.method, samples, tolerance, options.unit)
    recurrent = model.recurrent()
    if options.digits is None:
        return _automatic(recurrent, options)
    from entropy._solvers.proof import proved_digits

    digits = int(options.digits)
    proof = proved_digits(model, digits, options.unit)
    tolerance = options.tolerance or max(10.0**-digits, options.tolerance_for(states=2))
    return _with_proof(_automatic(recurrent, options), tolerance, *proof)


def _automatic(model: Model, options: Options) -> Rate:
    states = model.distinct_states
    process = Process.of(model, options.table_accuracy(states), TimeLimit.of(options))
    outputs = entropy_rate(process.trellis, options.goal(states, process.allowance))
    information = outputs.shifted(-process.trellis.noise_entropy)
    return process.rate(information, options.tolerance_for(states), options.unit)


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
