"""More than two states: average g + Pv - v over sampled beliefs, with a fitted v.

The average is that of g whatever v is; a good v only removes the variance. Work is counted in
nominal seconds from the sizes of the arrays, never read from a clock, so a seed fixes the result.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ._checks import Array
from ._control_variate import ControlVariate, fit
from ._information import EPSILON, Bracket, narrowest
from ._paths import BELIEFS_PER_PATH, Beliefs, Paths, Schedule, draw_paths, has_forgotten
from ._thinning import thin
from ._trellis import Trellis

# A normal 99.9% interval takes 3.3. The rest pays for heavy tails and for stopping on the data.
STANDARD_ERRORS = 4.5
PILOT_PATHS = 384
MAX_BATCH_STEPS = 2**22  # paths times steps held at once
FIRST_TERMS, MAX_TERMS = 128, 4000
EQUATIONS_PER_TERM, CLOUD_PER_EQUATION = 3, 8


@dataclass(frozen=True)
class Average:
    """The residuals of one control variate on independent, weighted paths."""

    variate: ControlVariate
    means: Array  # over each path
    doubts: Array  # how much each path's residual still depends on its start
    weights: Array

    @classmethod
    def of(cls, variate: ControlVariate, trellis: Trellis, beliefs: Beliefs) -> "Average":
        settled = variate.residuals(trellis, np.concatenate(beliefs.settled))
        settled = settled.reshape(BELIEFS_PER_PATH, -1)
        doubts = abs(variate.residuals(trellis, beliefs.informed) - settled[0])
        return cls(variate, settled.mean(axis=0), doubts, beliefs.weights)

    def joined(self, other: "Average") -> "Average":
        names = ("means", "doubts", "weights")
        return replace(self, **{n: np.r_[getattr(self, n), getattr(other, n)] for n in names})

    @property
    def terms(self) -> int:
        return len(self.variate.futures)

    @property
    def value(self) -> float:
        return float(np.average(self.means, weights=self.weights))

    @property
    def noise(self) -> float:
        """The part of the radius that more paths would shrink."""
        shares = self.weights * (self.means - self.value) / self.weights.sum()
        return STANDARD_ERRORS * float(np.linalg.norm(shares)) + 2 * abs(shares).max()

    @property
    def bias(self) -> float:
        """The part that they would not: a start not quite forgotten, and rounding."""
        rounding = 4 * EPSILON * float(np.linalg.norm(self.variate.coefficients))
        return 2 * float(np.average(self.doubts, weights=self.weights)) + rounding

    @property
    def bracket(self) -> Bracket:
        return Bracket.around(self.value, self.noise + self.bias)

    def paths_for(self, width: float) -> float:
        """About how many more paths would narrow the bracket to `width`."""
        room = width / 2 - self.bias
        return len(self.means) * (1.1 * (self.noise / room) ** 2 - 1) if room > 0 else np.inf


class Estimator:
    """Spends a budget on a larger fit or on more paths, whichever gains more."""

    def __init__(
        self,
        trellis: Trellis,
        budget: float,
        rng: np.random.Generator,
        report: Callable[[float], None],
    ) -> None:
        self.trellis, self.budget, self.rng, self.report = trellis, budget, rng, report
        self.spent = 0.0
        self.schedule = self._find_schedule()
        self.pilot = self._beliefs(PILOT_PATHS)
        self.average = self._average(ControlVariate.zero(trellis.states), self.pilot)
        self.pilot_width = self.average.bracket.width
        self.best = self.average.bracket
        self.terms_tried = 0

    def refine(self, width: float, share: float = 1.0) -> Bracket:
        """Work until the bracket is `width` wide, or until `share` of the budget is spent."""
        while self.best.width > width:
            left = share * self.budget - self.spent
            per_path = self._path_cost() + self._residual_cost(self.average.terms)
            needed = self.average.paths_for(width)
            terms = self._next_terms(width, 0.6 * left)
            if terms and self._fit_cost(terms) < needed * per_path:
                self._try_fit(terms)
            elif left > PILOT_PATHS * per_path / 4 and self.average.noise > self.average.bias / 4:
                most = min(4 * len(self.average.means), MAX_BATCH_STEPS / self.schedule.steps)
                count = min(max(needed, PILOT_PATHS), left / per_path, most, 0.5 / per_path + 1)
                more = self._average(self.average.variate, self._beliefs(int(count)))
                self.average = self.average.joined(more)
            else:
                break
            self.best = narrowest(self.best, self.average.bracket)
        return self.best

    def _find_schedule(self) -> Schedule:
        """Double the run-in until the filter forgets its start, or it is no longer affordable."""
        self.schedule = Schedule(16)
        while PILOT_PATHS * self._path_cost() < self.budget / 60:
            paths = draw_paths(self.trellis, PILOT_PATHS // 4, self.schedule.memory, self.rng)
            self._charge(PILOT_PATHS * self._path_cost() / 2)
            if has_forgotten(self.trellis, paths) or self.schedule.steps > MAX_BATCH_STEPS / 1024:
                break
            self.schedule = Schedule(2 * self.schedule.memory)
        return self.schedule

    def _next_terms(self, width: float, affordable: float) -> int:
        """The size of the next fit, or 0 if no larger one is worth trying."""
        order = 12 / (self.trellis.states - 1)  # widths are seen to fall as terms ** -order
        growth = np.exp(np.clip(np.log(self.average.bracket.width / width) / order, 0.5, 1.3))
        terms = min(max(growth * self.terms_tried, FIRST_TERMS), MAX_TERMS)
        while terms > max(1.3 * self.terms_tried, 8):
            if self._fit_cost(int(terms)) <= affordable:
                return int(terms)
            terms *= 0.9
        return 0

    def _try_fit(self, terms: int) -> None:
        paths = self._paths(self._training_paths(terms))
        weights = np.tile(paths.weights, BELIEFS_PER_PATH)
        futures = self.schedule.futures(self.trellis, paths)
        beliefs = np.concatenate(self.schedule.beliefs(self.trellis, paths).settled)
        variate = fit(
            self.trellis,
            thin(futures, weights, terms, self.rng)[0],
            *thin(beliefs, weights, self._equations(terms), self.rng),
        )
        self._charge(self._solve_cost(terms))
        self.terms_tried = terms
        candidate = self._average(variate, self.pilot)
        if candidate.bracket.width < self.pilot_width:
            self.average, self.pilot_width = candidate, candidate.bracket.width

    def _equations(self, terms: int) -> int:
        return EQUATIONS_PER_TERM * (terms + self.trellis.states)

    def _training_paths(self, terms: int) -> int:
        return max(PILOT_PATHS, CLOUD_PER_EQUATION * self._equations(terms) // BELIEFS_PER_PATH)

    def _paths(self, count: int) -> Paths:
        self._charge(count * self._path_cost())
        return draw_paths(self.trellis, count, self.schedule.steps, self.rng)

    def _beliefs(self, count: int) -> Beliefs:
        return self.schedule.beliefs(self.trellis, self._paths(count))

    def _average(self, variate: ControlVariate, beliefs: Beliefs) -> Average:
        self._charge(len(beliefs.weights) * self._residual_cost(len(variate.futures)))
        return Average.of(variate, self.trellis, beliefs)

    def _charge(self, seconds: float) -> None:
        self.spent += seconds
        self.report(self.spent / self.budget)

    def _path_cost(self) -> float:
        states, branches = self.trellis.leave.shape
        return self.schedule.steps * (80 + 5 * branches + 0.2 * states * branches) * 1e-9

    def _residual_cost(self, terms: int) -> float:
        """Of one path's beliefs."""
        n = self.trellis.states
        per_output = 30 + 5 * n + 0.05 * n**2 + terms * (1.3 + 0.04 * n)
        return (BELIEFS_PER_PATH + 1) * ((self.trellis.outputs + 1) * per_output + 2 * terms) * 1e-9

    def _solve_cost(self, terms: int) -> float:
        equations, states = self._equations(terms), self.trellis.states
        cloud = BELIEFS_PER_PATH * self._training_paths(terms)
        thinning = cloud * ((equations + terms) * (0.3 + 0.04 * states) + 2000) * 1e-9
        qr = equations * (terms + states) ** 2 * 0.045e-9
        return thinning + qr + equations / BELIEFS_PER_PATH * self._residual_cost(terms)

    def _fit_cost(self, terms: int) -> float:
        sampling = self._training_paths(terms) * self._path_cost()
        return sampling + self._solve_cost(terms) + PILOT_PATHS * self._residual_cost(terms)
