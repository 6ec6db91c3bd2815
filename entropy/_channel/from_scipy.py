"""SciPy's frozen distributions, its newer random variables and its kernel density estimates."""

from functools import partial
from typing import Any

import numpy as np

from entropy._channel.distributions import (
    Continuous,
    Density,
    Discrete,
    GaussianMixture,
    Histogram,
    Law,
    Listed,
    MixedDensity,
    Poisson,
    VonMises,
    gaussian,
)
from entropy._core.checks import Array


def is_distribution(candidate: Any) -> bool:
    return hasattr(candidate, "pdf") or hasattr(candidate, "pmf")


def adapted(distribution: Any) -> Density | Discrete:
    if isinstance(distribution, GaussianMixture):
        return distribution
    from scipy import stats

    family = getattr(distribution, "dist", distribution)
    if isinstance(family, stats.rv_discrete | stats.rv_continuous):
        return _from_frozen(distribution, family)
    if isinstance(distribution, stats.gaussian_kde) and distribution.d == 1:
        deviations = np.full(distribution.n, np.sqrt(distribution.covariance.item()))
        columns = distribution.weights, distribution.dataset[0], deviations
        return GaussianMixture(*map(tuple, columns))
    if hasattr(distribution, "icdf") and not isinstance(distribution, type):
        return _from_random_variable(distribution)
    raise TypeError(
        "channel must hold univariate scipy.stats distributions with their parameters, such as "
        f"scipy.stats.norm(0, 1); got {type(distribution).__name__}"
    )


def _from_frozen(frozen: Any, family: Any) -> Density | Discrete:
    from scipy import stats

    names = [*(family.shapes or "").replace(",", " ").split(), "loc", "scale"]
    parameters = dict(zip(names, getattr(frozen, "args", ()), strict=False))
    parameters |= getattr(frozen, "kwds", {})
    if len(parameters) < family.numargs:
        raise TypeError(f"channel: freeze {family.name} by calling it with its parameters")
    location, scale = parameters.pop("loc", 0.0), parameters.get("scale", 1.0)
    with np.errstate(invalid="ignore"):
        ends = _checked_ends(family.name, family.support(**parameters), location)
    is_discrete = isinstance(family, stats.rv_discrete)
    methods = (family.pmf, family.logpmf) if is_discrete else (family.pdf, family.logpdf)
    density, log_density, quantile = (partial(f, **parameters) for f in (*methods, family.ppf))
    is_builtin = type(family).__module__.startswith("scipy.")
    law = Law(family.name, location, ends, density, log_density, quantile, is_builtin)

    def is_like(known: Any) -> bool:
        return type(family) is type(known)

    if hasattr(family, "xk"):
        return Listed(law, family.xk, family.pk)
    if is_discrete:
        return Poisson(law, parameters["mu"]) if is_like(stats.poisson) else Discrete(law)
    if isinstance(family, stats.rv_histogram):
        bins = family._hbins  # SciPy has no public name for them
        masses = family.pdf((bins[1:] + bins[:-1]) / 2) * np.diff(bins)
        return Histogram(location + scale * bins, masses)
    if is_like(stats.vonmises) and np.isinf(family.b):  # else vonmises_line
        if scale != 1:
            raise ValueError("channel: vonmises is an angle and takes no scale; use vonmises_line")
        return VonMises(law)
    if is_like(stats.laplace):  # whose logpdf underflows
        law = law._replace(log_density=lambda x: -abs(x) / scale - np.log(2 * scale))
    # A Gaussian is known to be smooth, so it needs fewer nodes.
    return gaussian(location, scale) if is_like(stats.norm) else Continuous(law)


def _from_random_variable(variable: Any) -> Density | Discrete:
    """`stats.Normal`, `stats.Binomial` and the rest of the interface that SciPy 1.15 added."""
    from scipy import stats

    name = type(variable).__name__
    ends = _checked_ends(name, variable.support(), 0.0)
    if isinstance(variable, stats.Normal):
        return gaussian(variable.mean(), variable.standard_deviation())
    if isinstance(variable, stats.Mixture):
        components: list[Any] = [adapted(component) for component in variable.components]
        return MixedDensity(variable.weights, components)
    is_builtin = getattr(stats, name, None) is type(variable)
    # Both kinds have a pdf and a pmf, and the base class is not public.
    if any(base.__name__ == "DiscreteDistribution" for base in type(variable).__mro__):
        return Discrete(
            Law(name, 0, ends, variable.pmf, variable.logpmf, variable.icdf, is_builtin)
        )
    return Continuous(Law(name, 0, ends, variable.pdf, variable.logpdf, variable.icdf, is_builtin))


def _checked_ends(name: str, support: Any, location: Any) -> Array:
    ends = np.array(support, dtype=float)
    if ends.shape != (2,) or np.ndim(location):
        raise ValueError(f"channel: {name} has array parameters; give one per state")
    if np.isnan(ends).any() or not np.isfinite(location):
        raise ValueError(f"channel: {name} has invalid parameters")
    return ends
