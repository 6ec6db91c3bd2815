"""The relative entropy rate between two hidden Markov models."""

from typing import Any

import numpy as np

from entropy._channel.comparison import compared
from entropy._channel.quadrature import TimeLimit
from entropy._core.checks import MAX_KERNEL, at_most, depth
from entropy._core.information import EPSILON
from entropy._core.options import Options, Seed
from entropy._core.result import InformationRate, Solution
from entropy._model.model import Model
from entropy._model.sources import model_of
from entropy._model.support import Support, has_impossible_word
from entropy._solvers.automatic import divergence_rate, divergence_states, exactly


def relative_rate(
    first: Any,
    second: Any,
    *,
    tolerance: float | None = None,
    unit: str = "bits",
    rng: Seed = 0,
    effort: float = 1.0,
    progress: bool | None = None,
) -> InformationRate:
    """D(first || second) per symbol: what it costs to model the first process by the second.

    It is infinite if the first can emit a word that the second cannot, or has tails too heavy for
    the second's. Then `value`, `lower` and `upper` are all infinite.

    Parameters
    ----------
    first, second : (source, channel), or a source that needs no channel
        As for `rate`. Both have emission matrices, whose columns are matched by their labels or
        else by position, or both have distributions.
    tolerance : float, optional
        The width of bracket to reach. The default is that of `rate` for the first model where the
        second is solved without sampling, and for their states added together otherwise.
    unit, rng, effort, progress
        As for `rate`.

    Returns
    -------
    InformationRate

    Examples
    --------
    >>> from entropy import bsc
    >>> round(relative_rate((0.2, bsc(0.1)), (0.3, bsc(0.2))), 12)
    0.043624200718
    >>> relative_rate(0.5, [[0.5, 0.5], [1, 0]]).value  # the second never emits two ones in a row
    inf
    """
    options = Options(tolerance=tolerance, unit=unit, rng=rng, effort=effort, progress=progress)
    p, q = _model("first", first), _model("second", second)
    solution, states = _solve(p, q, options)
    return InformationRate(**solution.fields(options.tolerance_for(states), options.unit))


def _model(name: str, given: Any) -> Model:
    """A pair is told from a 2 x 2 matrix by its first entry, which is no row of numbers."""
    is_pair = isinstance(given, tuple | list) and len(given) == 2 and depth(given[0]) != 1
    if isinstance(given, list) and is_pair and depth(given[0]) == depth(given[1]) == 2:
        raise TypeError(
            f"{name} is a list of two matrices, which is ambiguous: give (source, channel) as a "
            "tuple, or a labelled transition array as a NumPy array"
        )
    try:
        return model_of(*(given if is_pair else (given, None))).recurrent()
    except (ValueError, TypeError) as error:
        raise type(error)(f"{name} model: {error}") from error


def _solve(p: Model, q: Model, options: Options) -> tuple[Solution, int]:
    """The rate, and the number of states that sets its default tolerance."""
    states = p.distinct_states
    table = compared(
        p.emissions, q.emissions, options.table_accuracy(states), TimeLimit.of(options)
    )
    supports = Support.of(p, table.is_possible), Support.of(q, table.second_logs > -np.inf)
    if has_impossible_word(*supports):
        return exactly(np.inf), states
    if table.error == np.inf:
        return exactly(np.inf).widened(0, is_proved=False), states
    flows = [model.trellis(np.ones((len(model.targets), 1))).flows for model in (p, q)]
    *tables, marginal = table.scaled(*flows)
    first, second = (model.trellis(t).merged() for model, t in zip((p, q), tables, strict=True))
    size = max(first.states, second.states) ** 2 * first.outputs
    at_most("states squared times outputs", size, MAX_KERNEL)
    allowance = table.error + 8 * EPSILON * (1 + marginal + np.log(size))
    states = divergence_states(first, second, options.budget)
    solution = divergence_rate(first, second, options.goal(states, allowance)).shifted(marginal)
    return solution.widened(allowance, is_proved=not table.error).within(0, np.inf), states
