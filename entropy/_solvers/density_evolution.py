"""Two states: the least errors of guessing the state, from the law of the filter's log-odds.

That law is the fixed point of Luo and Guo's equation, which is iterated here on a uniform grid.
Rounding to the grid at random loses information, and so bounds the errors from above. Rounding by
a genie, whose choice tells just enough to make the grid's value the true log-odds, bounds them
from below. Every iterate gives valid bounds, and their gap falls as the square of the spacing.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from entropy._core.checks import Array, Indices
from entropy._core.information import Bracket, log_ratio
from entropy._core.options import Goal
from entropy._core.progress import progress_bar
from entropy._model.trellis import Trellis

CERTAIN = 28.0  # log-odds beyond this are certainty, to within ROUNDING
ROUNDING = 1e-11  # that, and the noise of the transforms
NEGLIGIBLE = 1e-18  # the probability of an output that need not widen the grid
COARSEST = 1 / 4
MAX_POINTS = 2**21
SETTLED = 0.003  # a step's change in the law, over the square of the spacing
POINT_COST, STEP_COST = 60e-9, 80e-6  # nominal seconds

Rounding = Callable[[Array, float], Array]


def _at_random(above: Array, spacing: float) -> Array:
    """The chance of rounding up given each state, for log-odds `above` a point of the grid."""
    return np.array([above, above]) / spacing


def _by_genie(above: Array, spacing: float) -> Array:
    return np.expm1([-above, above]) / np.expm1([[-spacing], [spacing]])


class _LogOddsLaw(NamedTuple):
    log_odds: Array  # (points,)
    masses: Array  # (2 states, points)


class _Quantiser:
    """Moves masses from given log-odds to the two nearest multiples of `spacing`."""

    def __init__(self, log_odds: Array, spacing: float, rounding: Rounding, ends: Array) -> None:
        first, last = int(np.floor(ends.min() / spacing)), int(np.floor(ends.max() / spacing)) + 1
        self.grid: Array = spacing * np.arange(first, last + 1, dtype=float)
        inside = log_odds.clip(ends.min(), ends.max())
        self._below: Indices = np.floor(inside / spacing).astype(int) - first
        self._up = rounding(inside - self.grid[self._below], spacing)

    def __call__(self, masses: Array) -> Array:
        size, raised = len(self.grid), masses * self._up
        return np.array(
            [
                np.bincount(self._below, mass - up, size) + np.bincount(self._below + 1, up, size)
                for mass, up in zip(masses, raised, strict=True)
            ]
        )


class _Evolution:
    """The law of the predicted log-odds, jointly with the state, on one grid."""

    def __init__(
        self, trellis: Trellis, start: _LogOddsLaw, spacing: float, rounding: Rounding
    ) -> None:
        from scipy import fft

        self._transition, self._stationary = trellis.transition, trellis.stationary
        limits, ratios = _limits(trellis), log_ratio(trellis.emit)
        reach = CERTAIN + abs(limits).max()
        likely = ratios[trellis.emit.max(axis=0) > NEGLIGIBLE].clip(-reach, reach)
        channel = _Quantiser(ratios, spacing, rounding, likely)
        arrival = _Quantiser(start.log_odds, spacing, rounding, limits)
        self.law = _LogOddsLaw(arrival.grid, arrival(start.masses))
        self.points = len(arrival.grid) + len(channel.grid) - 1
        filtered = arrival.grid[0] + channel.grid[0] + spacing * np.arange(self.points)
        beliefs = 1 / (1 + np.exp([-filtered, filtered]))
        predicted = log_ratio(self._transition.T @ beliefs)
        self._quantise = _Quantiser(predicted, spacing, rounding, limits)
        self._length = fft.next_fast_len(self.points, real=True)
        self._channel = np.fft.rfft(channel(trellis.emit), self._length)

    def _filtered(self) -> Array:
        """Adding an output's log-likelihood ratio is a convolution, given the state."""
        spectrum = np.fft.rfft(self.law.masses, self._length) * self._channel
        return np.fft.irfft(spectrum, self._length)[:, : self.points]

    def step(self) -> float:
        """Take one more output into account, and return how much the law changed."""
        before = self.law.masses
        masses = self._quantise(self._transition.T @ self._filtered())
        masses *= (self._stationary / masses.sum(axis=1))[:, None]  # or rounding would build up
        self.law = self.law._replace(masses=masses)
        return float(abs(masses - before).sum())

    def errors(self) -> Array:
        """A two-state chain is reversible, so the future's log-odds have the law of the past's."""
        predicted, filtered = self.law.masses, self._filtered()
        length = 2 ** int(np.ceil(np.log2(predicted.shape[1] + self.points)))
        spectrum = np.fft.rfft(filtered, length) * np.fft.rfft(predicted, length)
        smoothed = np.fft.irfft(spectrum, length) / self._stationary[:, None]
        return np.array([masses.min(axis=0).sum() for masses in (predicted, filtered, smoothed)])


def bounded_errors(trellis: Trellis, goal: Goal) -> list[Bracket]:
    """Brackets on the errors of prediction, filtering and smoothing, on ever finer grids."""
    law = trellis.stationary
    ignorant = _LogOddsLaw(log_ratio(law[:, None]), law[:, None])
    informed = _LogOddsLaw(_limits(trellis), trellis.transition.T * law)
    # Outputs that say nothing would never wear off the knowledge of a chain's first state.
    laws = [informed if log_ratio(trellis.emit).any() else ignorant, ignorant]
    spacing, spent = COARSEST, 0.0
    with progress_bar("Iterating", goal.progress) as report:
        while True:
            pair = [
                _Evolution(trellis, start, spacing, rounding)
                for start, rounding in zip(laws, (_by_genie, _at_random), strict=True)
            ]
            cost = 2 * (STEP_COST + POINT_COST * pair[0].points)
            spent += 6 * cost + 2 * POINT_COST * trellis.outputs  # setting up, and `errors`
            while max(each.step() for each in pair) > SETTLED * spacing**2 and spent < goal.budget:
                spent += cost
                report(spent / goal.budget)
            lower, upper = (each.errors() for each in pair)
            gap, laws = (upper - lower).max(), [each.law for each in pair]
            # Errors that are themselves small are worth a few digits.
            wanted = max(min(goal.aim, 1e-3 * upper.min()), ROUNDING)
            finer = 2 if gap < 3 * wanted else 4
            too_fine = (
                finer * pair[0].points > MAX_POINTS or spent + 20 * finer * cost > goal.budget
            )
            if gap <= wanted or too_fine:
                ends = zip(np.minimum(lower, upper), np.maximum(lower, upper), strict=True)
                return [
                    Bracket((low + high) / 2, low, high).widened(ROUNDING) for low, high in ends
                ]
            spacing /= finer


def _limits(trellis: Trellis) -> Array:
    """The log-odds of the next state, given each state."""
    return log_ratio(trellis.transition.T).clip(-CERTAIN, CERTAIN)
