"""The least errors of guessing the state, by running the optimal decisions on sampled paths.

A decision that sees only a window of outputs errs at least as often as the best one. One that is
also told the states at the window's ends errs at most as often. So both are averaged.
"""

from itertools import islice

import numpy as np

from entropy._core.checks import Array, Indices
from entropy._core.information import Bracket
from entropy._core.options import Goal
from entropy._core.progress import progress_bar
from entropy._model.trellis import Trellis
from entropy._solvers.sampling.paths import UNSEEN, Filter, Simulator, step_cost, weighted_mean
from entropy._solvers.sampling.simulation import CALLS, DRAWING

PILOT_PATHS = 64
MIN_MARGIN = 4  # steps between a decision and the ends of its window
DECISIONS = 6  # on a path, in margins
BURST = 2 / DECISIONS  # the share of a path's decisions that one unseen event can spoil
MAX_BATCH_VALUES = 2**21  # paths times steps times states held at once


def sampled_errors(trellis: Trellis, goal: Goal) -> list[Bracket]:
    """Brackets on the errors of prediction, filtering and smoothing."""
    windows = _Windows(trellis, np.random.default_rng(goal.rng))
    with progress_bar("Sampling", goal.progress) as report:
        batches = [windows.lengthened(goal)]
        while True:
            errors, weights = (np.concatenate(part, axis=-1) for part in zip(*batches, strict=True))
            brackets = [_bracket(ignorant, informed, weights) for ignorant, informed in errors]
            width = max(bracket.width for bracket in brackets)
            left = (goal.budget if width > goal.width else goal.budget / 2) - windows.spent
            count = int(min(windows.paths_for(left), windows.most_paths, 3 * len(weights)))
            if width <= goal.aim or left < windows.cost(PILOT_PATHS):
                return brackets
            batches.append(windows.sample(count))
            report(windows.spent / goal.budget)


def _bracket(ignorant: Array, informed: Array, weights: Array) -> Bracket:
    (high, above), (low, below) = weighted_mean(ignorant, weights), weighted_mean(informed, weights)
    unseen = UNSEEN * BURST / len(weights)
    return Bracket(
        (low + high) / 2, min(low, high) * (1 - unseen) - below, max(low, high) + above + unseen
    )


class _Windows:
    def __init__(self, trellis: Trellis, rng: np.random.Generator) -> None:
        self.trellis, self.simulator = trellis, Simulator(trellis, rng)
        self.filter = Filter.forward(*trellis.factors)
        self.margin, self.spent = MIN_MARGIN, 0.0
        deciding = (12 + 0.1 * trellis.states) * trellis.states * 1e-9
        self.per_step = DRAWING / 2 + 3 * step_cost(trellis) + deciding

    @property
    def steps(self) -> int:
        return (DECISIONS + 2) * self.margin

    @property
    def most_paths(self) -> int:
        return max(PILOT_PATHS, MAX_BATCH_VALUES // (self.steps * self.trellis.states))

    def cost(self, count: int) -> float:
        return self.steps * (2 * CALLS + (count + self.trellis.states) * self.per_step)

    def paths_for(self, seconds: float) -> float:
        return (seconds - self.cost(0)) / (self.steps * self.per_step)

    def lengthened(self, goal: Goal) -> tuple[Array, Array]:
        """Double the margin until the two decisions agree, or more paths would gain more."""
        while True:
            errors, weights = pilot = self.sample(PILOT_PATHS)
            gap = (abs(errors[:, 0] - errors[:, 1]) @ weights).max() / weights.sum()
            enough = goal.aim / 20 + UNSEEN * BURST / max(self.paths_for(goal.budget), 1)
            if gap <= enough or self.spent > goal.budget / 8:
                return pilot
            self.margin *= 2

    def sample(self, count: int) -> tuple[Array, Array]:
        """Each path's mean errors, (3 decisions, ignorant and informed, paths), and its weight."""
        self.spent += self.cost(count)
        model, margin = self.trellis, self.margin
        walk = self.simulator.walk(count, self.steps)
        ones = np.ones(model.states)
        past = self._beliefs(self.filter, model.stationary, walk.states[0], walk.outputs[:-margin])
        later = walk.outputs[margin:][::-1]
        future = self._beliefs(self.filter.backward(), ones, walk.states[-1], later)
        both = past * future[::-1]
        errors = [_error(each) for each in (model.transition.T @ past, past, both)]
        return np.reshape(errors, (len(errors), 2, -1)), walk.weights

    def _beliefs(self, filter: Filter, unknown: Array, known: Indices, outputs: Indices) -> Array:
        """(times, states, paths) from `margin` steps on: the ignorant, and then the informed."""
        start = np.vstack([np.tile(unknown, (len(known), 1)), np.eye(len(unknown))[known]])
        steps = filter.steps(start, np.tile(outputs, 2))
        return np.array([vectors for vectors, _ in islice(steps, self.margin - 1, None)])


def _error(posteriors: Array) -> Array:
    return (1 - posteriors.max(axis=1) / posteriors.sum(axis=1)).mean(axis=0)
