"""Output distributions: Gaussian mixtures, and SciPy's seen through the same few methods."""

from dataclasses import dataclass
from typing import Any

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

NEGLIGIBLE_MASS = 1e-20
MAX_HALF_WIDTH = 2**19  # of a discrete distribution, in points


@dataclass(frozen=True)
class GaussianMixture:
    """The density sum_k weights[k] N(means[k], deviations[k]^2).

    It serves wherever a frozen scipy.stats distribution does.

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
        return sum(
            weight / deviation * np.exp(-0.5 * ((origin - mean + np.asarray(y)) / deviation) ** 2)
            for weight, mean, deviation in zip(*vars(self).values(), strict=True)
        ) / np.sqrt(2 * np.pi)

    @property
    def spread(self) -> float:
        return 2 * max(self.deviations)

    @property
    def breakpoints(self) -> Array:
        """A point near each peak, on a lattice so that neighbouring peaks share one."""
        spacing = 2 ** np.ceil(np.log2(self.deviations) + 2)
        return np.round(np.array(self.means) / spacing) * spacing


def gaussian(mean: float, deviation: float = 1.0) -> GaussianMixture:
    return GaussianMixture((1.0,), (mean,), (deviation,))


class _FromScipy:
    """A frozen distribution, taken apart into its family, its location and the other parameters."""

    def __init__(self, frozen: Any) -> None:
        self.family = getattr(frozen, "dist", frozen)
        names = [*(self.family.shapes or "").replace(",", " ").split(), "loc", "scale"]
        given = dict(zip(names, getattr(frozen, "args", ()), strict=False))
        self.parameters = given | getattr(frozen, "kwds", {})
        if len(self.parameters) < self.family.numargs:
            raise TypeError(f"channel: freeze {self.family.name} by calling it with its parameters")
        self.location = self.parameters.pop("loc", 0.0)
        with np.errstate(invalid="ignore"):
            ends = np.array(self.family.support(**self.parameters), dtype=float)
        if ends.shape != (2,) or np.ndim(self.location):
            raise ValueError(
                f"channel: {self.family.name} has array parameters; give one per state"
            )
        if np.isnan(ends).any() or not np.isfinite(self.location):
            raise ValueError(f"channel: {self.family.name} has invalid parameters")
        self.ends = ends


class Continuous(_FromScipy):
    def __init__(self, frozen: Any) -> None:
        super().__init__(frozen)
        low, median, high = self.family.ppf([0.25, 0.5, 0.75], **self.parameters)
        if not 0 < high - low < np.inf:
            raise ValueError(f"channel: {self.family.name} has no finite, positive spread")
        self.spread = high - low
        # Jumps, kinks and poles are nearly always at an end or at the median.
        self.breakpoints = self.location + np.append(self.ends[np.isfinite(self.ends)], median)

    def pdf(self, y: Any, origin: Any = 0.0) -> Array:
        return self.family.pdf(origin - self.location + y, **self.parameters)


class VonMises(Continuous):
    """SciPy's density repeats along the whole line, but its samples are angles in [-pi, pi]."""

    def __init__(self, frozen: Any) -> None:
        super().__init__(frozen)
        if self.parameters.get("scale", 1) != 1:
            raise ValueError("channel: vonmises is an angle and takes no scale; use vonmises_line")
        self.breakpoints = np.array([-np.pi, (self.location + np.pi) % (2 * np.pi) - np.pi, np.pi])

    def pdf(self, y: Any, origin: Any = 0.0) -> Array:
        return super().pdf(y, origin) * ((origin + np.pi + y >= 0) & (origin - np.pi + y <= 0))


class Discrete(_FromScipy):
    def masses(self) -> tuple[Array, Array, float]:
        """The outputs, their probabilities, and roughly the mass beyond them."""
        if hasattr(self.family, "xk"):  # rv_discrete(values=...), whose outputs need not be whole
            at_most("outputs", len(self.family.xk), MAX_OUTPUTS)
            return self._located(self.family.xk), self.family.pk, 0.0
        median = self.family.median(**self.parameters)
        half_width = 32
        while True:
            outputs = median + np.arange(-half_width, half_width + 1)
            pmf = self._pmf(outputs)
            beyond = half_width * (pmf[0] + pmf[-1])
            if (beyond < NEGLIGIBLE_MASS and pmf.sum() > 1 - 1e-6) or half_width >= MAX_HALF_WIDTH:
                return self._located(outputs[pmf > 0]), pmf[pmf > 0], beyond
            half_width *= 4

    def _located(self, outputs: Array) -> Array:
        """Shift so that equal outputs stay equal, though 1 + 0.14 is not 1.14 in binary."""
        whole, fraction = divmod(as_written(self.location), 1)
        return outputs + float(whole) + float(fraction)

    def _pmf(self, outputs: Array) -> Array:
        pmf = self.family.pmf(outputs, **self.parameters)
        if self.family.name == "poisson" and "mu" in self.parameters:
            # SciPy's loses a digit for each digit of the mean; p(k) = p(k - 1) mu / k does not.
            seen = np.flatnonzero(pmf > NEGLIGIBLE_MASS**2)
            shape = np.cumprod(np.r_[1, self.parameters["mu"] / outputs[seen[1:]]])
            pmf[seen] = shape / shape.sum() * pmf.sum().round(4)
        return pmf


Density = GaussianMixture | Continuous


def is_distribution(candidate: Any) -> bool:
    return hasattr(candidate, "pdf") or hasattr(candidate, "pmf")


def adapted(distribution: Any) -> Density | Discrete:
    if isinstance(distribution, GaussianMixture):
        return distribution
    from scipy import stats

    family = getattr(distribution, "dist", distribution)
    if isinstance(family, stats.rv_discrete):
        return Discrete(distribution)
    if not isinstance(family, stats.rv_continuous):
        raise TypeError(
            "channel must hold frozen univariate scipy.stats distributions, such as "
            f"scipy.stats.norm(0, 1); got {type(distribution).__name__}"
        )
    if type(family) is type(stats.vonmises) and np.isinf(family.b):  # else vonmises_line
        return VonMises(distribution)
    density = Continuous(distribution)
    if type(family) is type(stats.norm):  # known to be smooth, so it needs fewer nodes
        return gaussian(density.location, density.parameters.get("scale", 1.0))
    return density
