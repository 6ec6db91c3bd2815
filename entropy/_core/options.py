"""The keywords that every question takes, and what they ask of a solver."""

from dataclasses import dataclass, replace

import numpy as np

from entropy._core.checks import one_of, positive_number, whole_number
from entropy._core.information import NATS_PER

Seed = int | np.random.Generator | None

DEFAULT_TOLERANCES = {1: 1e-12, 2: 1e-12, 3: 1e-11, 4: 1e-9}  # by number of states
LARGE_TOLERANCE, LARGE_AIM = 1e-7, 1e-9
BUDGET = 4.0  # nominal seconds of work at effort=1


@dataclass(frozen=True)
class Goal:
    """A bracket `width` wide within `budget`, and then one `aim` wide if half of it allows.

    Widths are in nats. The budget is in nominal seconds, which are counted from the sizes of
    the arrays, since a clock would not be repeatable.
    """

    width: float
    aim: float
    budget: float
    rng: Seed
    progress: bool | None

    def share(self, of_width: float, of_budget: float) -> "Goal":
        width, aim = of_width * self.width, of_width * self.aim
        return replace(self, width=width, aim=aim, budget=of_budget * self.budget)


@dataclass(frozen=True, kw_only=True)
class Options:
    tolerance: float | None = None
    unit: str = "bits"
    rng: Seed = 0
    effort: float = 1.0
    progress: bool | None = None

    def __post_init__(self) -> None:
        one_of("unit", self.unit, NATS_PER)
        positive_number("effort", self.effort)
        if self.tolerance is not None:
            object.__setattr__(self, "tolerance", positive_number("tolerance", self.tolerance))
        if not isinstance(self.rng, np.random.Generator | None):
            whole_number("rng, unless it is a Generator,", self.rng, 0, 2**128)

    @property
    def budget(self) -> float:
        return BUDGET * self.effort

    def tolerance_for(self, states: int) -> float:
        return self.tolerance or DEFAULT_TOLERANCES.get(states, LARGE_TOLERANCE)

    def _aim_for(self, states: int) -> float:
        return self.tolerance or min(self.tolerance_for(states), LARGE_AIM)

    def table_accuracy(self, states: int) -> float:
        """How closely to tabulate distributions, in nats."""
        return float(np.clip(self._aim_for(states) / 1000, 1e-15, 1e-9))

    def goal(self, states: int, allowance: float) -> Goal:
        """That of a rate with so many states."""
        nats = NATS_PER[self.unit]
        width, aim = self.tolerance_for(states) * nats, self._aim_for(states) * nats
        return self.goal_within(width, aim, allowance)

    def goal_within(self, width: float, aim: float, allowance: float) -> Goal:
        """What is left to a solver, when its bracket will be widened by `allowance` each way."""
        width, aim = (max(0.99 * wanted - 2 * allowance, allowance) for wanted in (width, aim))
        return Goal(width, aim, self.budget, self.rng, self.progress)
