"""The choice of solver for a rate: a closed form, collocation or sampling."""

import numpy as np

from entropy._core.checks import Array
from entropy._core.information import TINY, Bracket, entropy
from entropy._core.options import Goal
from entropy._core.result import Solution
from entropy._model.trellis import Trellis
from entropy._solvers import collocation
from entropy._solvers.sampling.estimator import sample
from entropy._solvers.sampling.integrands import Divergence, Information
from entropy._solvers.sampling.simulation import check_within_range


def entropy_rate(given: Trellis, goal: Goal) -> Solution:
    """The entropy rate of the outputs, in nats."""
    trellis = given.merged()
    if trellis.is_unifilar:
        return exactly(trellis.floor)
    floor, ceiling = trellis.floor, trellis.ceiling
    if trellis.states == 2:
        trellis = _bounded(trellis)
        gain = collocation.average_information(trellis, goal)
        solution = Solution(gain, "residual", "collocation")
    else:
        solution = Solution(sample(Information(trellis), goal), "statistical", "sampling")
    memoryless = float(entropy(trellis.stationary @ trellis.predictions))
    return solution.shifted(trellis.floor).within(floor, max(floor, min(ceiling, memoryless)))


def is_sampled(trellis: Trellis) -> bool:
    merged = trellis.merged()
    return merged.states > 2 and not merged.is_unifilar


def divergence_rate(first: Trellis, second: Trellis, goal: Goal) -> Solution:
    """The relative entropy rate of two merged models in nats, given that it is finite.

    The columns of `second.emit` may be scaled, which takes away the mean logarithm of the scales.
    """
    check_within_range(first, second)
    if _is_markov(second):
        return exactly(_markov_cross_entropy(first, second)).minus(entropy_rate(first, goal))
    if _suits_collocation(first, second, goal.budget):
        half = goal.share(of_width=1 / 2, of_budget=1)
        bracket = collocation.cross_entropy(first, _bounded(second), half.aim)
        return Solution(bracket, "residual", "collocation").minus(entropy_rate(first, half))
    return Solution(sample(Divergence(first, second), goal), "statistical", "sampling")


def divergence_states(first: Trellis, second: Trellis, budget: float) -> int:
    """The size of the problem that `divergence_rate` leaves to sampling, if any."""
    is_direct = _is_markov(second) or _suits_collocation(first, second, budget)
    return first.states if is_direct else first.states + second.states


def exactly(value: float) -> Solution:
    return Solution(Bracket.around(value, 0), "proved", "closed form")


def _bounded(trellis: Trellis) -> Trellis:
    """A prediction's log-odds are bounded even if the channel's are not."""
    return trellis.predictive() if len(trellis.emit) == 2 else trellis


def _suits_collocation(first: Trellis, second: Trellis, budget: float) -> bool:
    return second.states == 2 and collocation.suits(first, _bounded(second), budget)


def _leads_to(trellis: Trellis) -> Array:
    """Whether each output can lead to each state, (states, outputs)."""
    return np.sign(trellis.enter.T @ trellis.emit)


def _is_markov(trellis: Trellis) -> bool:
    """Whether the last output alone tells the state."""
    return bool((_leads_to(trellis).sum(axis=0) <= 1).all())


def _markov_cross_entropy(first: Trellis, second: Trellis) -> float:
    """-E log Q(next output | last output)."""
    joint = _leads_to(second) @ (first.emit.T * first.flows) @ first.enter  # of the models' states
    return -float(((joint @ first.predictions) * np.log(second.predictions + TINY)).sum())
