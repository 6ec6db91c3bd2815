"""More than two states: average g + Pv - v over sampled beliefs, with a fitted v.

The average is that of g whatever v is; a good v only removes the variance.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from entropy._core.checks import Array, normalised
from entropy._core.information import EPSILON, TINY, Bracket, narrowest
from entropy._core.options import Goal
from entropy._core.progress import progress_bar
from entropy._solvers.sampling.control_variate import ControlVariate, fit, thin
from entropy._solvers.sampling.integrands import Integrand, belief_size
from entropy._solvers.sampling.paths import (
    BELIEFS_PER_PATH,
    UNSEEN,
    Beliefs,
    Sampler,
    step_cost,
    weighted_mean,
)
from entropy._solvers.sampling.simulation import CALLS, simulate

PILOT_PATHS = 384
MAX_TERMS = 4000
CLOUD_PER_EQUATION = 5
FORCED_IN_TRAINING = 2.5
OUTLYING_WEIGHT = 1e-3  # in training, beside a sampled belief's
RARE = 0.01  # the weight of a path that shows an event which the model seldom would
MIN_MEMORY, MAX_MEMORY = 32, 4096  # steps of run-in
FORGOTTEN = 1e-10  # disagreement between filters that began differently
MAX_BATCH_STEPS = 2**22  # paths times steps held at once
SAFETY = 5
OUTPUTS_SHARE = 1 / 8  # of the budget, for the pilot's sums over outputs


def sample(integrand: Integrand, goal: Goal) -> Bracket:
    """A 99.9% interval for the long-run average of g."""
    rng = np.random.default_rng(goal.rng)
    with progress_bar("Sampling", goal.progress) as report:
        if Costs(integrand, steps=2 * MIN_MEMORY).exceed(goal.budget):
            return simulate(integrand, goal.budget, rng, report)
        estimator = Estimator(integrand, goal.budget, rng, report)
        estimator.refine(goal.width)
        bracket = estimator.refine(goal.aim, share=0.5)
    # A very good fit leaves a residual that is all tail, so any room to spare goes on safety.
    return bracket.widened(np.clip((goal.aim - bracket.width) / 2, 0, SAFETY * bracket.width))


@dataclass(frozen=True)
class Average:
    """The average of g + Pv - v over independent paths, and a 99.9% interval around it."""

    variate: ControlVariate
    means: Array  # the weighted mean residual of each path
    weights: Array
    start_effects: Array  # how much each path's residual still depends on its start, weighted
    outlying_residual: float = 0.0  # the largest residual where paths seldom go

    @classmethod
    def of(cls, variate: ControlVariate, integrand: Integrand, beliefs: Beliefs) -> "Average":
        residuals = variate.residuals(integrand, np.concatenate(beliefs.ignorant))
        residuals = residuals.reshape(beliefs.weights.shape)
        weights = beliefs.weights.mean(axis=0)
        means = (beliefs.weights * residuals).mean(axis=0) / (weights + TINY)
        start_effects = abs(variate.residuals(integrand, beliefs.informed) - residuals[0])
        return cls(variate, means, weights, beliefs.informed_weights * start_effects)

    def checked_on(self, integrand: Integrand, outlying: Array) -> "Average":
        if not len(outlying):
            return self
        gaps = self.variate.residuals(integrand, outlying) - self.value
        return replace(self, outlying_residual=float(abs(gaps).max()))

    def joined(self, other: "Average") -> "Average":
        return Average(
            self.variate,
            np.append(self.means, other.means),
            np.append(self.weights, other.weights),
            np.append(self.start_effects, other.start_effects),
            self.outlying_residual,
        )

    @property
    def paths(self) -> int:
        return len(self.means)

    @property
    def terms(self) -> int:
        return len(self.variate.futures)

    @property
    def value(self) -> float:
        return float(np.average(self.means, weights=self.weights))

    @property
    def noise(self) -> float:
        """The part of the radius that more paths would shrink."""
        _, radius = weighted_mean(self.means, self.weights)
        return radius + UNSEEN * self.outlying_residual / self.paths

    @property
    def bias(self) -> float:
        """The part that they would not: a start not quite forgotten, and rounding."""
        rounding = 4 * EPSILON * np.linalg.norm(self.variate.coefficients)
        return 2 * self.start_effects.mean() + rounding

    @property
    def is_all_bias(self) -> bool:
        return self.noise <= self.bias / 4

    @property
    def bracket(self) -> Bracket:
        return Bracket.around(self.value, self.noise + self.bias)

    def paths_for(self, width: float) -> float:
        """About how many more paths would narrow the bracket to `width`."""
        room = width / 2 - self.bias
        return self.paths * (1.1 * (self.noise / room) ** 2 - 1) if room > 0 else np.inf


class Costs(NamedTuple):
    """Work in nominal seconds."""

    integrand: Integrand
    steps: float  # in a path

    @property
    def states(self) -> int:
        return belief_size(self.integrand)

    def path(self) -> float:
        filters = sum(map(step_cost, self.integrand.models))
        return self.steps * (80e-9 + 1.7 * filters + step_cost(self.integrand.trellis))

    def residuals(self, terms: int) -> float:
        """Of one path's beliefs."""
        states, models = self.states, len(self.integrand.models)
        per_term = 2.8 + 0.06 * states + 1.5 * (models - 1)
        per_output = 30 * models + 5 * states + 0.07 * states**2 + terms * per_term
        outputs = self.integrand.trellis.outputs
        return (BELIEFS_PER_PATH + 1) * ((outputs + 1) * per_output + 2 * terms) * 1e-9

    def exceed(self, budget: float) -> bool:
        """Whether even the pilot paths cost so much that plain simulation does better."""
        kernel = self.states**2 * self.integrand.trellis.outputs * (5 + 0.07 * self.states) * 1e-9
        sums, paths = kernel + PILOT_PATHS * self.residuals(0), PILOT_PATHS * self.path()
        return sums > OUTPUTS_SHARE * budget or paths + self.calls() > budget / 2

    def calls(self) -> float:
        """Of NumPy's calls for one batch of paths, however few."""
        return 3 * self.steps * CALLS

    def equations(self, terms: int) -> int:
        """Three to a term are enough to pin v down on a plane, and four beyond it."""
        return min(self.states, 4) * (terms + self.states)

    def training_paths(self, terms: int) -> int:
        return max(PILOT_PATHS, CLOUD_PER_EQUATION * self.equations(terms) // BELIEFS_PER_PATH)

    def fit(self, terms: int) -> float:
        """Of sampling, thinning and solving, and of trying the result on the pilot paths."""
        states, equations = self.states, self.equations(terms)
        per_belief = ((equations + terms) * (0.35 + 0.04 * states) + 2000) * 1e-9
        cloud = self.training_paths(terms) * (self.path() * 0.7 + BELIEFS_PER_PATH * per_belief)
        qr = equations * (terms + states) ** 2 * 0.055e-9
        rows = (equations / BELIEFS_PER_PATH + PILOT_PATHS) * self.residuals(terms)
        return cloud + qr + rows + 3 * self.calls()


class Estimator:
    """Spends a budget on a larger fit or on more paths, whichever gains more."""

    def __init__(
        self,
        integrand: Integrand,
        budget: float,
        rng: np.random.Generator,
        report: Callable[[float], None],
    ) -> None:
        self.integrand, self.budget, self.rng, self.report = integrand, budget, rng, report
        self.spent = 0.0
        self.sampler = self._settled_sampler()
        self.costs = Costs(integrand, self.sampler.steps)
        self.pilot = self._beliefs(PILOT_PATHS)
        self.outlying = self._outlying(PILOT_PATHS)
        self.average = self._on_pilot(ControlVariate.zero(integrand))
        self._charge(PILOT_PATHS * self._cost_per_path())
        self.best_on_pilot = self.average.bracket
        self.best = self.best_before = Bracket.around(self.average.value, np.inf)
        self.terms_tried = 0

    def refine(self, width: float, share: float = 1.0) -> Bracket:
        """Work until the bracket is `width` wide, or until `share` of the budget is spent."""
        while self.best.width > width:
            left, per_path = share * self.budget - self.spent, self._cost_per_path()
            needed = self.average.paths_for(width)
            unconfirmed = self._paths_to_trust() - self.average.paths
            terms = self._next_terms(width, 0.6 * left)
            if terms and self.costs.fit(terms) < needed * per_path:
                self._try_fit(terms)
                continue
            if unconfirmed > 0:
                self._add_paths(unconfirmed)
                continue
            # More paths supersede fewer even if they widen the bracket: they met an outlier.
            self.best = narrowest(self.best_before, self.average.bracket)
            exhausted = left < per_path * PILOT_PATHS / 4 or self.average.is_all_bias
            if self.best.width <= width or exhausted:
                break
            self._add_paths(min(max(needed, PILOT_PATHS), left / per_path))
        return self.best

    def _paths_to_trust(self) -> int:
        """The pilot chose v and may flatter it. More so with rare events, which few paths show."""
        rare = np.mean(self.pilot.weights[-1] < RARE)
        wanted = PILOT_PATHS * (2 + 10 * rare * self.costs.states)
        return int(max(min(wanted, self.budget / 4 / self._cost_per_path()), 1.25 * PILOT_PATHS))

    def _settled_sampler(self) -> Sampler:
        """Lengthen the run-in until the filter forgets its start, or it would cost too much."""
        affordable = self.budget / 25 / (PILOT_PATHS * Costs(self.integrand, steps=1.6).path())
        longest = int(np.clip(affordable, MIN_MEMORY, MAX_MEMORY))
        sampler = Sampler(self.integrand.models, MIN_MEMORY, self.rng)
        while sampler.memory < longest:
            self._charge(PILOT_PATHS * Costs(self.integrand, sampler.steps).path() / 2)
            disagreement = sampler.disagreement(PILOT_PATHS // 3)
            if disagreement < FORGOTTEN:
                break
            # It decays exponentially from about 0.1; aim a little past the mark.
            growth = np.log(FORGOTTEN) / np.log(min(10 * disagreement, 0.5))
            memory = min(int(sampler.memory * np.clip(growth, 1.5, 4)), longest)
            sampler = Sampler(self.integrand.models, memory, self.rng)
        return sampler

    def _next_terms(self, width: float, affordable: float) -> int:
        """The size of the next fit, or 0 if no larger one is worth trying."""
        # Widths are seen to fall as terms ** -order. For three states one generous fit is
        # quicker than two that are just enough.
        states = self.costs.states
        first, order = (300, 10.0) if states == 3 else (128, 12 / (states - 1))
        gain = self.average.bracket.width / width
        growth = np.exp(np.clip(np.log(gain) / order, 0.5, 1.3))
        terms = min(max(growth * self.terms_tried, first), MAX_TERMS)
        while terms > max(1.3 * self.terms_tried, 8):
            if self.costs.fit(int(terms)) <= affordable:
                return int(terms)
            terms *= 0.9
        return 0

    def _try_fit(self, terms: int) -> None:
        """Fit v on fresh paths, and keep it if it does better on the pilot paths."""
        candidate = self._on_pilot(self._fit(terms))
        if candidate.bracket.width < self.best_on_pilot.width:
            self.average, self.best_on_pilot = candidate, candidate.bracket
            self.best_before = self.best
        self.terms_tried = terms
        self._charge(self.costs.fit(terms))

    def _on_pilot(self, variate: ControlVariate) -> Average:
        average = Average.of(variate, self.integrand, self.pilot)
        return average.checked_on(self.integrand, self.outlying)

    def _fit(self, terms: int) -> ControlVariate:
        """Train on beliefs that reach further out than those that v will be averaged on."""
        sampler = Sampler(
            self.integrand.models, self.sampler.memory // 2, self.rng, FORCED_IN_TRAINING
        )
        paths = sampler.paths(self.costs.training_paths(terms))
        cloud, equations = sampler.beliefs(paths), self.costs.equations(terms)
        weights = np.sqrt(cloud.weights.ravel())
        # Futures are alike if the posteriors that they give are.
        law = np.concatenate([model.stationary for model in self.integrand.models]) + TINY
        posteriors = sampler.apart(np.concatenate(sampler.futures(paths)) * law + TINY)
        chosen, _ = thin(np.hstack(list(map(normalised, posteriors))), weights, terms, self.rng)
        futures = np.hstack(list(map(normalised, sampler.apart(chosen / law)))) + TINY
        outlying = self._outlying(2 * len(paths.weights))
        beliefs = np.vstack([*cloud.ignorant, outlying])
        weights = np.append(weights, np.full(len(outlying), OUTLYING_WEIGHT))
        parents = thin(beliefs, weights, equations // 2, self.rng)
        training = thin(*sampler.with_children(*parents), equations, self.rng)
        return fit(self.integrand, futures, *training)

    def _add_paths(self, wanted: float) -> None:
        """Add one batch, small enough to fit in memory and to let the progress bar move."""
        most = min(MAX_BATCH_STEPS / self.sampler.steps, 1 + 0.5 / self._cost_per_path())
        count = int(min(wanted, most, 4 * self.average.paths))
        more = Average.of(self.average.variate, self.integrand, self._beliefs(count))
        self.average = self.average.joined(more)
        self._charge(count * self._cost_per_path())

    def _beliefs(self, count: int) -> Beliefs:
        self._charge(self.costs.calls())
        return self.sampler.beliefs(self.sampler.paths(count))

    def _outlying(self, count: int) -> Array:
        """Where a run of chance could take a wrong model's filter, unlike any forced event.

        A v that is wild there can hide a wrong average behind a tiny residual everywhere else.
        """
        if len(self.integrand.models) == 1:
            return np.empty((0, self.costs.states))
        return self.sampler.outlying_beliefs(count)

    def _cost_per_path(self) -> float:
        return self.costs.path() + self.costs.residuals(self.average.terms)

    def _charge(self, seconds: float) -> None:
        self.spent += seconds
        self.report(self.spent / self.budget)
