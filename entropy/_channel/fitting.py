"""A channel fitted to labelled samples."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from entropy._channel.distributions import GaussianMixture
from entropy._core.checks import MAX_STATES, Array, at_most, real_array, whole_number

SAMPLES_PER_COMPONENT = 10


def fit_channel(
    states: Any, outputs: Any, *, max_components: int = 4, rng: int | np.random.Generator | None = 0
) -> dict[Hashable, GaussianMixture]:
    """Fit a Gaussian mixture to the outputs seen in each state.

    A bracket from `rate` then holds for the fitted channel; it leaves out the error of the fit.

    Parameters
    ----------
    states : array_like, shape (n,)
        The state behind each sample: 0, 1, ..., or +1 and -1, or the nodes of a graph.
    outputs : array_like of float, shape (n,)
    max_components : int
        The number of components is chosen, up to this, by the Bayesian information criterion.
    rng : seed or Generator

    Returns
    -------
    dict
        A distribution for each state, to pass as the `channel` of `rate`.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> states = rng.choice([1, -1], 4000)
    >>> channel = fit_channel(states, states + rng.normal(size=4000))
    >>> round(channel[1].means[0], 1)
    1.0
    """
    whole_number("max_components", max_components, 1, 64)
    labels, values = np.asarray(states), real_array("outputs", outputs)
    if values.shape[1:] == (1,):
        values = values[:, 0]
    if values.ndim != 1 or labels.shape != values.shape or not len(values):
        raise ValueError(
            f"states and outputs must be 1-D and as long, got {labels.shape} and {values.shape}"
        )
    if not np.isfinite(values).all():
        raise ValueError("outputs must be finite")
    distinct = np.unique(labels).tolist()
    at_most("distinct states", len(distinct), MAX_STATES)
    seed = int(np.random.default_rng(rng).integers(2**32))
    return {state: _fit(state, values[labels == state], max_components, seed) for state in distinct}


def _fit(state: Hashable, values: Array, max_components: int, seed: int) -> GaussianMixture:
    from sklearn import mixture

    most = min(max_components, len(np.unique(values)) // SAMPLES_PER_COMPONENT)
    if most == 0:
        raise ValueError(
            f"outputs has fewer than {SAMPLES_PER_COMPONENT} distinct values in state {state!r}; "
            "for discrete outputs, count them into an emission matrix"
        )
    # scikit-learn's floor on variances is absolute, so microvolts must be standardised.
    centre, scale = values.mean(), values.std()
    data = ((values - centre) / scale)[:, None]
    fits = (
        mixture.GaussianMixture(
            size, covariance_type="spherical", tol=1e-5, max_iter=1000, random_state=seed
        ).fit(data)
        for size in range(1, most + 1)
    )
    best = min(fits, key=lambda fit: fit.bic(data))
    means, deviations = centre + scale * best.means_[:, 0], scale * np.sqrt(best.covariances_)
    return GaussianMixture(best.weights_, means, deviations)
