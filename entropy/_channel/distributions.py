"""Output distributions: Gaussian mixtures, and SciPy's seen through the same few methods.

A density has `pdf` and `logpdf`, a `spread`, and `breakpoints` at which quadrature panels end.
A logarithm is -inf only where an output is impossible, and `UNDERFLOW` where it cannot be computed.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np

from entropy._core.checks import (
    MAX_OUTPUTS,
    Array,
    as_written,
    at_most,
    normalised,
    real_array,
    stochastic_matrix,
)
from entropy._core.information import EPSILON, TINY, log_or_minus_infinity

NEGLIGIBLE_MASS = 1e-20
MAX_HALF_WIDTH = 2**19  # of a discrete distribution, in points
UNDERFLOW = -1e300
BLOCK = 2**16  # array elements that stay in the cache
SCAN_POINTS, SCAN_REACH, MAX_PEAKS = 2**17, 1e6, 16  # of the search for a density's distant peaks


@dataclass(frozen=True)
class GaussianMixture:
    """The density sum_k weights[k] N(means[k], deviations[k]^2).

    It serves wherever a frozen scipy.stats distribution does.

    Parameters
    ----------
    weights, means, deviations : sequence of float
        One of each per component. The weights sum to 1.

    Examples
    --------
    >>> round(float(GaussianMixture([0.5, 0.5], [-1, 1], [1, 1]).pdf(0.0)), 4)
    0.242
    """

    weights: tuple[float, ...]
    means: tuple[float, ...]
    deviations: tuple[float, ...]

    def __post_init__(self) -> None:
        fields = real_array("weights, means and deviations", list(vars(self).values()))
        weights, means, deviations = fields.reshape(3, -1)
        stochastic_matrix("weights", [weights])
        if not (np.isfinite(fields).all() and (deviations > 0).all()):
            raise ValueError("means must be finite, and deviations finite and positive")
        for name, values in zip(vars(self), (normalised(weights), means, deviations), strict=True):
            object.__setattr__(self, name, tuple(values.tolist()))

    def pdf(self, y: Any, origin: Any = 0.0) -> Array:
        """The density at origin + y. A large origin costs y none of its digits."""
        return reduce(np.add, (np.exp(each) @ peaks for each, peaks in self._terms(y, origin)))

    def logpdf(self, y: Any, origin: Any = 0.0) -> Array:
        """The logarithm of `pdf`, which stays finite far into the tails."""
        terms = self._terms(y, origin)
        logs = [np.logaddexp.reduce(each + np.log(peaks), axis=-1) for each, peaks in terms]
        return np.maximum(np.logaddexp.reduce(logs), UNDERFLOW)

    def _terms(self, y: Any, origin: Any) -> Iterator[tuple[Array, Array]]:
        """The exponents and the peak heights of a block of components at a time."""
        y, origin = np.asarray(y)[..., None], np.asarray(origin)[..., None]
        size = max(1, BLOCK // np.broadcast(y, origin).size)
        for start in range(0, self._components.shape[1], size):
            weights, means, deviations = self._components[:, start : start + size]
            exponents = -0.5 * ((origin - means + y) / deviations) ** 2
            yield exponents, weights / deviations / np.sqrt(2 * np.pi)

    @cached_property
    def _components(self) -> Array:
        return np.array([self.weights, self.means, self.deviations])[:, np.array(self.weights) > 0]

    @property
    def spread(self) -> float:
        """A length over which the density falls, from which its tails are measured."""
        return 2 * max(self.deviations)

    @property
    def breakpoints(self) -> Array:
        """A point near each peak, on a lattice so that neighbouring peaks share one."""
        spacing = 2 ** np.ceil(np.log2(self.deviations) + 2)
        return np.round(np.array(self.means) / spacing) * spacing


def gaussian(mean: float, deviation: float = 1.0) -> GaussianMixture:
    return GaussianMixture((1.0,), (mean,), (deviation,))


class Law(NamedTuple):
    """What either of SciPy's two interfaces tells of a distribution, moved to location 0."""

    name: str
    location: float
    ends: Array  # of the support
    density: Callable[[Any], Array]  # or probability mass
    log_density: Callable[[Any], Array]
    quantile: Callable[[Any], Array]
    is_builtin: bool  # SciPy's own families have no holes in their support, and no distant peaks

    def checked_log(self, x: Array) -> Array:
        low, high = self.ends
        with np.errstate(all="ignore"):
            logs = np.fmax(self.log_density(x), UNDERFLOW)
        return np.where((low <= x) & (x <= high), logs, -np.inf)


class Continuous:
    def __init__(self, law: Law) -> None:
        low, median, high = law.quantile([0.25, 0.5, 0.75])
        if not 0 < high - low < np.inf:
            raise ValueError(f"channel: {law.name} has no finite, positive spread")
        self.law, self.spread = law, high - low
        # Jumps, kinks and poles are nearly always at an end or at the median.
        self.breakpoints = law.location + np.append(law.ends[np.isfinite(law.ends)], median)

    def pdf(self, y: Any, origin: Any = 0.0) -> Array:
        return self.law.density(origin - self.law.location + y)

    def logpdf(self, y: Any, origin: Any = 0.0) -> Array:
        return self.law.checked_log(origin - self.law.location + y)

    def add_peaks(self) -> None:
        """Scan far and wide for local maxima, and make breakpoints of the highest."""
        reach = np.arcsinh(SCAN_REACH)
        offsets = self.spread * np.sinh(np.linspace(-reach, reach, SCAN_POINTS))
        median = self.breakpoints[-1]
        with np.errstate(all="ignore"):
            f = self.pdf(offsets, median)
        peaks = 1 + np.flatnonzero((f[1:-1] > f[:-2]) & (f[1:-1] >= f[2:]))
        highest = peaks[np.argsort(-f[peaks])[:MAX_PEAKS]]
        self.breakpoints = np.append(median + offsets[highest], self.breakpoints)


class VonMises(Continuous):
    """SciPy's density repeats along the whole line, but its samples are angles in [-pi, pi]."""

    def __init__(self, law: Law) -> None:
        super().__init__(law)
        self.breakpoints = np.array([-np.pi, (law.location + np.pi) % (2 * np.pi) - np.pi, np.pi])

    def pdf(self, y: Any, origin: Any = 0.0) -> Array:
        return np.where(self._is_angle(y, origin), super().pdf(y, origin), 0.0)

    def logpdf(self, y: Any, origin: Any = 0.0) -> Array:
        return np.where(self._is_angle(y, origin), super().logpdf(y, origin), -np.inf)

    @staticmethod
    def _is_angle(y: Any, origin: Any) -> Any:
        return (origin + np.pi + y >= 0) & (origin - np.pi + y <= 0)


class Histogram:
    def __init__(self, edges: Array, masses: Array) -> None:
        self.breakpoints, self.spread = edges, edges[-1] - edges[0]
        self._heights = np.pad(normalised(masses) / np.diff(edges), 1)

    def pdf(self, y: Any, origin: Any = 0.0) -> Array:
        # A point just below an edge must stay below it, however origin + y rounds.
        x = np.where(y < 0, np.minimum(origin + y, np.nextafter(origin, -np.inf)), origin + y)
        return self._heights[self.breakpoints.searchsorted(x, side="right")]

    def logpdf(self, y: Any, origin: Any = 0.0) -> Array:
        return log_or_minus_infinity(self.pdf(y, origin))


class MixedDensity:
    def __init__(self, weights: Array, components: list["Density"]) -> None:
        self._parts = [part for part in zip(weights, components, strict=True) if part[0] > 0]
        self.breakpoints: Array = np.hstack([component.breakpoints for component in components])
        self.spread: float = max(component.spread for component in components)

    def pdf(self, y: Any, origin: Any = 0.0) -> Array:
        return np.sum([weight * part.pdf(y, origin) for weight, part in self._parts], axis=0)

    def logpdf(self, y: Any, origin: Any = 0.0) -> Array:
        logs = [np.log(weight) + component.logpdf(y, origin) for weight, component in self._parts]
        return np.logaddexp.reduce(logs)


class Masses(NamedTuple):
    outputs: Array
    probabilities: Array
    beyond: float  # roughly the mass outside the outputs


class Discrete:
    """A distribution on the whole numbers, moved by its location."""

    def __init__(self, law: Law) -> None:
        self.law = law

    @cached_property
    def masses(self) -> Masses:
        """Widen a window about the median until the tails are negligible and no mass is missing."""
        median, (low, high) = self.law.quantile(0.5), self.law.ends
        rounding = 1e-6 if self.law.is_builtin else EPSILON
        half_width = 32
        while True:
            outputs = median + np.arange(-half_width, half_width + 1)
            pmf = self._pmf(outputs)
            beyond = half_width * (pmf[0] + pmf[-1])
            whole = pmf.sum() >= 1 - rounding or (outputs[0] < low and high < outputs[-1])
            if (beyond < NEGLIGIBLE_MASS and whole) or half_width >= MAX_HALF_WIDTH:
                return Masses(self.located(outputs[pmf > 0]), pmf[pmf > 0], beyond)
            half_width *= 4

    def logpmf(self, outputs: Array) -> Array:
        whole = np.round(outputs - self.law.location)
        logs = np.where(self.located(whole) == outputs, self.law.checked_log(whole), -np.inf)
        if self.masses.probabilities.tolist() == [1]:  # as in poisson(0), whose support is not {0}
            logs[:] = -np.inf
        known = np.isin(outputs, self.masses.outputs[self.masses.probabilities > TINY])
        places = self.masses.outputs.searchsorted(outputs[known])
        logs[known] = np.log(self.masses.probabilities[places])  # these have more digits
        return logs

    def around(self, points: Array) -> Array:
        """The possible outputs next to each of `points`."""
        return self.located(np.add.outer(np.round(points - self.law.location), [-1, 0, 1]).ravel())

    def located(self, outputs: Array) -> Array:
        """Shift so that equal outputs stay equal, though 1 + 0.14 is not 1.14 in binary."""
        whole, fraction = divmod(as_written(self.law.location), 1)
        return outputs + float(whole) + float(fraction)

    def _pmf(self, outputs: Array) -> Array:
        with np.errstate(all="ignore"):  # a formula may overflow far out, where the mass is 0
            return np.nan_to_num(self.law.density(outputs), posinf=0)


class Poisson(Discrete):
    def __init__(self, law: Law, mean: float) -> None:
        super().__init__(law)
        self._mean = mean

    def _pmf(self, outputs: Array) -> Array:
        """SciPy's loses a digit for each digit of the mean; p(k) = p(k - 1) mu / k does not."""
        pmf = super()._pmf(outputs)
        seen = np.flatnonzero(pmf > NEGLIGIBLE_MASS**2)
        shape = np.cumprod(np.r_[1, self._mean / outputs[seen[1:]]])
        pmf[seen] = shape / shape.sum() * pmf.sum().round(4)
        return pmf


class Listed(Discrete):
    """rv_discrete(values=...), whose outputs need not be whole."""

    def __init__(self, law: Law, outputs: Array, probabilities: Array) -> None:
        super().__init__(law)
        at_most("outputs", len(outputs), MAX_OUTPUTS)
        self.masses = Masses(self.located(outputs), probabilities, 0.0)

    def logpmf(self, outputs: Array) -> Array:
        places = self.masses.outputs.searchsorted(outputs).clip(max=len(self.masses.outputs) - 1)
        is_listed = self.masses.outputs[places] == outputs
        return log_or_minus_infinity(self.masses.probabilities[places] * is_listed)


Density = GaussianMixture | Continuous | Histogram | MixedDensity


def is_user_defined(distribution: Density | Discrete) -> bool:
    return isinstance(distribution, Continuous | Discrete) and not distribution.law.is_builtin
