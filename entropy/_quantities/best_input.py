"""The best Markov input of a channel."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from entropy._channel.finite_state import Branches, branches_of
from entropy._channel.quadrature import TimeLimit
from entropy._core.checks import Array, at_most, normalised, whole_number
from entropy._core.options import Options, Seed
from entropy._core.progress import progress_bar
from entropy._core.result import BestInput
from entropy._model.cascade import Cascade
from entropy._model.inputs import MAX_HISTORIES, MAX_ORDER, RunLength, markov_input
from entropy._model.process import Process
from entropy._quantities.information_rate import information_fields
from entropy._solvers.input_search import search

SEARCH_BUDGET = 30.0  # nominal seconds at effort=1
SEARCH_ACCURACY = 1e-9  # of the table that the search sees
MANY_STATES = 16  # beyond which the search starts from the best input of a lower order
UNIFORM_SHARE = 0.01  # mixed into that start, since a probability of 0 would stay so


def best_markov_input(
    channel: Any,
    order: int | None = None,
    constraint: RunLength | None = None,
    *,
    tolerance: float | None = None,
    unit: str = "bits",
    rng: Seed = 0,
    effort: float = 1.0,
    progress: bool | None = None,
) -> BestInput:
    """The Markov input of a given order with the greatest information rate that a search finds.

    That rate is a lower bound on the capacity, not the capacity: a higher order may do better,
    and the search climbs to local maxima.

    Parameters
    ----------
    channel : FiniteStateChannel, or a memoryless channel
        As for `information_rate`.
    order : int, optional
        How many past inputs the next one may depend on; 0 makes them independent. The default is
        1, or the least that the constraint needs.
    constraint : RunLength, optional
        From `run_length`, for a channel with two inputs. It needs an order of at least k, or of
        d if there is no k.
    tolerance, unit, rng, progress
        As for `information_rate`.
    effort : float
        Scales the budgets: about 30 seconds at most for the search, and 4 for the bracket.

    Returns
    -------
    BestInput
        A float that has the input as its `source`, and a bracket on that input's rate.

    Examples
    --------
    >>> from entropy import bec, run_length
    >>> best = best_markov_input(bec(0.1), order=1, constraint=run_length(1))
    >>> round(best, 10), best.source.round(6).tolist()
    (0.6380154673, [[0.604515, 0.395485], [1.0, 0.0]])
    """
    options = Options(tolerance=tolerance, unit=unit, rng=rng, effort=effort, progress=progress)
    branches, states, inputs = branches_of(channel)
    if not isinstance(constraint, RunLength | None):
        raise TypeError(f"constraint must come from run_length, got {type(constraint).__name__}")
    if order is None:
        order = max(1, constraint.memory if constraint else 0)
    order = whole_number("order", order, 0, MAX_ORDER)
    problem = _Problem(branches, states, len(inputs), constraint, options)
    law, has_settled = problem.best_law(order, SEARCH_BUDGET * options.effort)
    fields = information_fields(problem.cascade(law), options)
    fields["converged"] &= has_settled
    return BestInput(**fields, source=law, order=order)


class _Problem(NamedTuple):
    branches: Branches
    states: Sequence[Hashable]
    inputs: int
    constraint: RunLength | None
    options: Options

    def cascade(self, law: Array) -> Cascade:
        return Cascade.of(markov_input(law).recurrent(), self.branches, self.states)

    def best_law(self, order: int, budget: float) -> tuple[Array, bool]:
        """P(next input | history), and whether the search settled within its budget."""
        law = normalised(_allowed(self.inputs, order, self.constraint))
        cascade, guess = self.cascade(law), None
        source = cascade.source
        edges = np.array(source.names)[source.tails], source.symbols
        lower = max(order - 2, self.constraint.memory if self.constraint else 0)
        if len(cascade.model.names) > MANY_STATES and 0 < lower < order:
            simpler, _ = self.best_law(lower, budget := budget / 2)
            guess = (np.resize(simpler, law.shape) + UNIFORM_SHARE * law)[edges]
        outputs = Process.of(cascade.model, SEARCH_ACCURACY, TimeLimit.of(self.options)).trellis
        rng = np.random.default_rng(self.options.rng)
        with progress_bar(f"Searching at order {order}", self.options.progress) as report:
            found = search(cascade, outputs, guess, budget, rng, report)
        law[edges] = found.probabilities
        return law, found.has_settled


def _allowed(inputs: int, order: int, constraint: RunLength | None) -> Array:
    """1 where a symbol may follow a history."""
    at_most("histories (inputs to the power of the order)", inputs**order, MAX_HISTORIES)
    if constraint is None:
        return np.ones((inputs**order, inputs))
    if inputs != 2:
        raise ValueError(f"a run-length constraint needs two inputs, and channel has {inputs}")
    if order < constraint.memory:
        raise ValueError(
            f"order must be at least {constraint.memory} to count the zeros of "
            f"run_length({constraint.d}, {constraint.k}), got {order}"
        )
    return constraint.allowed(order).astype(float)
