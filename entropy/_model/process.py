"""A model made ready to solve, and the quantities that follow from its mutual information."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from entropy._channel.quadrature import TimeLimit
from entropy._channel.tabulation import Tabulation, tabulate
from entropy._core.checks import Array, normalised
from entropy._core.information import EPSILON, NATS_PER, Bracket, entropy
from entropy._core.result import Guarantee, Rate
from entropy._model.chain import closed_class
from entropy._model.model import Model
from entropy._model.trellis import Trellis

TABULATING = 10.0  # seconds at effort=1; only densities that SciPy finds numerically need them


def recurrent_part(model: Model) -> Model:
    """The model, normalised, without the states and branches that it leaves for good."""
    branching = normalised(model.branching)
    states = closed_class(branching @ np.eye(len(branching))[model.targets], model.names)
    branches = np.flatnonzero(branching[states].any(axis=0))
    emissions = model.emissions
    return Model(
        branching[states][:, branches],
        np.searchsorted(states, model.targets[branches]),
        emissions[branches]
        if isinstance(emissions, np.ndarray)
        else [emissions[e] for e in branches],
        [model.names[state] for state in states],
    )


@dataclass(frozen=True)
class Process:
    """The stationary process of an irreducible model. X is its path of branches, Y its outputs."""

    trellis: Trellis  # before any merging, so that X is the user's
    table: Tabulation

    @classmethod
    def of(
        cls, model: Model, accuracy: float, effort: float = 1.0, progress: bool | None = False
    ) -> "Process":
        table = tabulate(
            model.emissions, accuracy, TimeLimit(TABULATING * max(effort, 1), progress)
        )
        enter = np.eye(len(model.branching))[model.targets]
        return cls(Trellis(model.branching, table.likelihoods, enter), table)

    def _averaged(self, per_branch: Array) -> float:
        return float(self.trellis.stationary @ self.trellis.leave @ per_branch)

    @property
    def source_entropy(self) -> float:
        """The rate of H(X)."""
        return float(self.trellis.stationary @ entropy(self.trellis.leave))

    @property
    def noise_entropy(self) -> float:
        """The rate of H(Y | X)."""
        return self._averaged(self.table.entropies)

    @property
    def tabulated_noise_entropy(self) -> float:
        """The same for the table, which shares the channel's I(X; Y) but not its entropies."""
        return self._averaged(entropy(self.table.likelihoods))

    @property
    def allowance(self) -> float:
        """For tabulating the channel, and for rounding."""
        magnitude = 1 + abs(self.noise_entropy) + np.log(self.trellis.outputs * self.trellis.states)
        return self.table.error + 4 * EPSILON * magnitude

    def rate(
        self, information: Bracket, guarantee: Guarantee, tolerance: float, unit: str, **more: Any
    ) -> Rate:
        """H(Y) = H(Y | X) + I(X; Y) and H(X | Y) = H(X) - I(X; Y), from I(X; Y) in nats."""
        source, scale = self.source_entropy, NATS_PER[unit]
        information = information.within(0, source)
        bracket = information.shifted(self.noise_entropy).widened(self.allowance)
        value, lower, upper = (float(end / scale) for end in bracket)
        return Rate(
            value=value,
            lower=lower,
            upper=upper,
            guarantee="residual" if guarantee == "proved" and self.table.error else guarantee,
            converged=upper - lower <= tolerance,
            tolerance=tolerance,
            mutual_information=float(information.value / scale),
            equivocation=float((source - information.value) / scale),
            unit=unit,
            differential=self.table.differential,
            **more,
        )
