"""How well the hidden state can be known."""

from typing import Any

import numpy as np

from entropy._channel.quadrature import TimeLimit
from entropy._channel.tabulation import binned
from entropy._core.options import Options, Seed
from entropy._core.result import PROBABILITY, DecisionErrors, ErrorProbability, Solution
from entropy._model.sources import model_of
from entropy._solvers.automatic import exactly
from entropy._solvers.density_evolution import bounded_errors
from entropy._solvers.sampling.state_errors import sampled_errors

FIXED_POINT_TOLERANCE = 1e-6
SAMPLED_TOLERANCE, SAMPLED_AIM = 5e-3, 1e-3
FIXED_POINT_CELLS, SAMPLED_CELLS = 8192, 256  # to a panel of a density


def decision_errors(
    source: Any,
    channel: Any = None,
    *,
    tolerance: float | None = None,
    rng: Seed = 0,
    effort: float = 1.0,
    progress: bool | None = None,
) -> DecisionErrors:
    """The least probability of guessing the state wrongly: in prediction, filtering and smoothing.

    Where outputs are on edges, the state to be guessed is the one that an edge leads to.

    Parameters
    ----------
    source, channel
        As for `rate`.
    tolerance : float, optional
        The width of bracket to reach. The default is 1e-6 for two states with outputs on the
        states. Other models are sampled: to 5e-3, and then towards 1e-3 for half of the budget.
    rng, effort, progress
        As for `rate`.

    Returns
    -------
    DecisionErrors

    Examples
    --------
    >>> from entropy import bsc
    >>> [round(error, 4) for error in decision_errors(0.05, bsc(0.2))]
    [0.161, 0.1233, 0.0712]
    """
    options = Options(tolerance=tolerance, rng=rng, effort=effort, progress=progress)
    model = model_of(source, channel).recurrent()
    is_pair = model.has_two_emitting_states
    cells = FIXED_POINT_CELLS if is_pair else SAMPLED_CELLS
    table = binned(model.emissions, cells, TimeLimit.of(options))
    trellis = model.trellis(table.likelihoods)
    width = options.tolerance or (FIXED_POINT_TOLERANCE if is_pair else SAMPLED_TOLERANCE)
    aim = options.tolerance or min(width, SAMPLED_AIM)
    goal = options.goal_within(width, aim, table.error)
    if trellis.states == 1:
        solutions = [exactly(0)] * 3
    elif is_pair:
        solutions = [Solution(b, "proved", "fixed point") for b in bounded_errors(trellis, goal)]
    else:
        solutions = [Solution(b, "statistical", "sampling") for b in sampled_errors(trellis, goal)]
    blind = float(np.sort(trellis.stationary)[:-1].sum())  # the error of guessing with no outputs
    allowed = (
        s.widened(table.error, is_proved=not table.error).within(0, blind) for s in solutions
    )
    return DecisionErrors(*(ErrorProbability(**s.fields(width, PROBABILITY)) for s in allowed))
