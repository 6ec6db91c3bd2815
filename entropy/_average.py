"""The average of g + Pv - v over independent paths, and a 99.9% interval around it."""

from dataclasses import dataclass

import numpy as np

from ._checks import Array
from ._control_variate import ControlVariate
from ._information import EPSILON, TINY, Bracket
from ._paths import Beliefs
from ._trellis import Trellis

# A normal 99.9% interval takes 3.3. The rest pays for heavy tails and for stopping on the data.
STANDARD_ERRORS = 4.5


@dataclass(frozen=True)
class Average:
    variate: ControlVariate
    means: Array  # the weighted mean residual of each path
    weights: Array
    doubts: Array  # how much each path's residual still depends on its start, weighted

    @classmethod
    def of(cls, variate: ControlVariate, trellis: Trellis, beliefs: Beliefs) -> "Average":
        residuals = variate.residuals(trellis, np.concatenate(beliefs.ignorant))
        residuals = residuals.reshape(beliefs.weights.shape)
        weights = beliefs.weights.mean(axis=0)
        means = (beliefs.weights * residuals).mean(axis=0) / (weights + TINY)
        doubts = abs(variate.residuals(trellis, beliefs.informed) - residuals[0])
        return cls(variate, means, weights, beliefs.informed_weights * doubts)

    def joined(self, other: "Average") -> "Average":
        return Average(
            self.variate,
            np.append(self.means, other.means),
            np.append(self.weights, other.weights),
            np.append(self.doubts, other.doubts),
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
        shares = self.weights * (self.means - self.value) / self.weights.sum()
        return STANDARD_ERRORS * float(np.linalg.norm(shares)) + 2 * abs(shares).max()

    @property
    def bias(self) -> float:
        """The part that they would not: a start not quite forgotten, and rounding."""
        return 2 * self.doubts.mean() + 4 * EPSILON * np.linalg.norm(self.variate.coefficients)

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
