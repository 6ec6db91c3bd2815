"""A model made ready to solve."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from entropy._channel.quadrature import TimeLimit
from entropy._channel.tabulation import Tabulation, tabulate
from entropy._core.checks import MAX_KERNEL, at_most
from entropy._core.information import EPSILON, NATS_PER
from entropy._core.result import Rate, Solution
from entropy._model.model import Model
from entropy._model.trellis import Trellis


@dataclass(frozen=True)
class Process:
    """The stationary process of an irreducible model. X is its path of branches, Y its outputs."""

    trellis: Trellis  # before any merging, so that X is the user's
    table: Tabulation

    @classmethod
    def of(cls, model: Model, accuracy: float, limit: TimeLimit) -> "Process":
        table = tabulate(model.emissions, accuracy, limit)
        trellis = model.trellis(table.likelihoods)
        at_most("states squared times outputs", trellis.states**2 * trellis.outputs, MAX_KERNEL)
        return cls(trellis, table)

    @property
    def noise_entropy(self) -> float:
        """The rate of H(Y | X). The trellis shares the channel's I(X; Y), but not its entropies."""
        return float(self.trellis.flows @ self.table.entropies)

    @property
    def allowance(self) -> float:
        """For tabulating the channel, and for rounding."""
        magnitude = 1 + abs(self.noise_entropy) + np.log(self.trellis.outputs * self.trellis.states)
        return self.table.error + 4 * EPSILON * magnitude

    def rate(self, information: Solution, tolerance: float, unit: str, **more: Any) -> Rate:
        """H(Y) = H(Y | X) + I(X; Y) and H(X | Y) = H(X) - I(X; Y), from I(X; Y) in nats."""
        source, scale = self.trellis.path_entropy, NATS_PER[unit]
        mutual = information.bracket.within(0, source)
        outputs = information._replace(bracket=mutual.shifted(self.noise_entropy))
        return Rate(
            **self.allowed_for(outputs).fields(tolerance, unit),
            mutual_information=float(mutual.value / scale),
            equivocation=float((source - mutual.value) / scale),
            differential=self.table.differential,
            **more,
        )

    def allowed_for(self, solution: Solution) -> Solution:
        return solution.widened(self.allowance, is_proved=not self.table.error)
