"""The search for the Markov input of the greatest information rate, by quasi-Newton ascent.

The rate can have several local maxima. So rough ascents, on small clouds of beliefs, start from
the uniform input and from random ones, and the best of them is polished.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from entropy._core.checks import Array, Indices
from entropy._model.cascade import Cascade
from entropy._model.trellis import Trellis
from entropy._solvers.sampling.gradient import gradient_cost, rate_and_gradient

RAREST = 1e-13  # no edge's probability falls to 0, so the chain keeps its states
POINTS_PER_STATE, MIN_POINTS, MAX_POINTS = 48, 24, 900  # in a cloud of beliefs
SMALLEST_RATE = 1e-6  # by which the rate is scaled, in nats
MIN_POINTS_PER_STATE = 3  # with fewer, the weights cannot be made stationary
MAX_RANDOM_STARTS = 8
POLISHING = 80  # evaluations that the budget should allow
ROUND = 25  # evaluations before the variables are scaled anew
ROUGH, FINE = 5e-4, 2e-8  # gradients, over the rate, at which an ascent stops
NEAR = 2e-3  # a line search that fails at a smaller gradient has met the noise of the clouds


class Found(NamedTuple):
    probabilities: Array  # of the input's edges
    information: float
    has_settled: bool


class _Term(NamedTuple):
    """One of the entropy rates that add up to the information rate."""

    sign: int
    trellis: Trellis
    edges: Indices  # the input's edge in each branch
    chances: Array  # the rest of the branch's probability

    def at(self, probabilities: Array) -> Trellis:
        leave = (self.trellis.leave > 0) * self.chances * probabilities[self.edges]
        return replace(self.trellis, leave=leave)


def search(
    cascade: Cascade,
    outputs: Trellis,
    guess: Array | None,
    budget: float,
    rng: np.random.Generator,
    report: Callable[[float], None],
) -> Found:
    """`outputs` is the cascade's own trellis. A `guess` takes the place of the rough ascents."""
    edges, states = len(cascade.source.tails), len(cascade.source.names)
    if edges == states:
        return Found(np.ones(edges), 0.0, has_settled=True)
    ascent = _Ascent(cascade, outputs, int(rng.integers(2**32)), lambda s: report(s / budget))
    fewest = max(MIN_POINTS, MIN_POINTS_PER_STATE * outputs.states)
    points = min(POINTS_PER_STATE * outputs.states, MAX_POINTS)
    while points > fewest and ascent.cost(points) * POLISHING > budget:
        points = int(0.9 * points)
    if guess is not None:
        return ascent.climb(guess, points, FINE, until=budget)
    rough = max(fewest, points // 4)
    best = ascent.climb(np.ones(edges), rough, ROUGH, until=budget / 2)
    for _ in range(min(1 + (edges - states) // 2, MAX_RANDOM_STARTS)):
        if ascent.spent < budget / 3:
            found = ascent.climb(rng.exponential(size=edges), rough, ROUGH, until=budget / 2)
            best = max(best, found, key=lambda each: each.information)
    return ascent.climb(best.probabilities, points, FINE, until=budget)


class _Ascent:
    def __init__(
        self, cascade: Cascade, outputs: Trellis, seed: int, report: Callable[[float], None]
    ) -> None:
        self.tails, self.seed, self.report, self.spent = cascade.source.tails, seed, report, 0.0
        edges = np.arange(len(self.tails))
        self.inputs = _Term(1, cascade.inputs(), edges, np.ones(len(edges)))
        self.terms = [
            self.inputs,
            _Term(1, outputs, cascade.edges, cascade.chances),
            _Term(-1, cascade.with_inputs(outputs), cascade.edges, cascade.chances),
        ]
        uniform, _ = self._evaluate(self._normalised(np.ones(len(edges))), MIN_POINTS)
        self.scale = max(uniform, SMALLEST_RATE)

    def cost(self, points: int) -> float:
        return sum(gradient_cost(term.trellis, points) for term in self.terms)

    def climb(self, weights: Array, points: int, flat: float, until: float) -> Found:
        """Ascend until the gradient is below `flat`, or `until` nominal seconds have been spent."""
        found, tries = Found(self._normalised(weights), -np.inf, has_settled=False), 3
        while True:
            left = int(np.clip((until - self.spent) / self.cost(points), 1, ROUND))
            before = found.information
            found, slope = self._round(found.probabilities, points, flat, left, tries)
            if found.has_settled and slope > NEAR and found.information > before:
                found, tries = found._replace(has_settled=False), 12
            if found.has_settled or self.spent >= until:
                return found

    def _round(
        self, start: Array, points: int, flat: float, evaluations: int, tries: int
    ) -> tuple[Found, float]:
        """Ascend in the square roots of the edges' stationary probabilities.

        In them the curvature is nearly even, and an optimum at probability 0 is an ordinary one.
        """
        from scipy.optimize import minimize

        def probabilities_of(roots: Array) -> Array:
            return self._normalised(self._normalised(roots**2) + RAREST)

        def loss(roots: Array) -> tuple[float, Array]:
            probabilities = probabilities_of(roots)
            information, gradient = self._evaluate(probabilities, points)
            gradient -= self._row_sums(probabilities * gradient)
            slopes = 2 * roots * gradient / self._row_sums(roots**2)
            return -information / self.scale, -slopes / self.scale

        visits = self.inputs.at(start).stationary[self.tails] + 1e-6
        roots = 4 * np.sqrt(visits * start)  # so that the first step, of length 1, is a modest one
        options = {
            "maxfun": evaluations,
            "maxls": tries,
            "maxcor": ROUND,
            "ftol": 1e-14,
            "gtol": flat,
        }
        end = minimize(loss, roots, jac=True, method="L-BFGS-B", options=options)
        found = Found(
            probabilities_of(end.x), -end.fun * self.scale, has_settled=end.nfev <= evaluations
        )
        return found, float(abs(end.jac).max())

    def _evaluate(self, probabilities: Array, points: int) -> tuple[float, Array]:
        """The information rate, and its derivative in each edge's probability."""
        information, gradient = 0.0, np.zeros(len(probabilities))
        for term in self.terms:
            rate, slopes = rate_and_gradient(term.at(probabilities), points, self.seed)
            information += term.sign * rate
            gradient += term.sign * np.bincount(term.edges, slopes * term.chances, len(gradient))
        self.spent += self.cost(points)
        self.report(self.spent)
        return information, gradient

    def _row_sums(self, per_edge: Array) -> Array:
        return np.bincount(self.tails, per_edge)[self.tails].astype(float)

    def _normalised(self, weights: Array) -> Array:
        return weights / self._row_sums(weights)
