"""The checks and screening that every receiver starts with, and the wrapping that it ends with."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hmmjoint import _checks
from hmmjoint._engine.outliers import (
    POLICIES,
    check_kept,
    check_scale,
    possible_powers,
    screen_powers,
)
from hmmjoint._model.link import Link
from hmmjoint._model.posterior import Posterior

Prior = NDArray[np.floating] | None
_ANY_POWER = (0.0, math.inf)


@dataclass(frozen=True, eq=False)
class Observation:
    """Samples and priors that fit a link, with one axis of frames. They may be the caller's."""

    received: NDArray[np.complexfloating]  # (frames, symbols, antennas)
    missing: NDArray[np.bool_]  # (frames, symbols)
    priors: tuple[Prior, Prior]  # the desired user's and the interferer's, (frames, bits)
    leading_shape: tuple[int, ...]

    @property
    def n_symbols(self) -> int:
        return self.received.shape[1]

    def only(self, frames: NDArray[np.intp]) -> "Observation":
        own, other = (None if prior is None else prior[frames] for prior in self.priors)
        return Observation(self.received[frames], self.missing[frames], (own, other), frames.shape)

    def posterior(
        self, extrinsic_llr: Any, interferer_extrinsic_llr: Any = None, **fields: Any
    ) -> Posterior:
        """Add the priors, and restore the caller's leading axes."""
        for name, llr, prior in zip(
            ("llr", "interferer_llr"),
            (extrinsic_llr, interferer_extrinsic_llr),
            self.priors,
            strict=True,
        ):
            fields[name] = llr if llr is None or prior is None else llr + prior
        fields |= {"extrinsic_llr": extrinsic_llr, "missing": self.missing}
        present = ((name, array) for name, array in fields.items() if array is not None)
        return Posterior(**{name: self.unflattened(array) for name, array in present})

    def unflattened(self, array: NDArray[Any]) -> NDArray[Any]:
        return array.reshape(self.leading_shape + array.shape[1:])


def observe(
    received: ArrayLike,
    link: Link,
    outliers: str,
    workers: int | None = None,
    prior_llr: ArrayLike | None = None,
    interferer_prior_llr: ArrayLike | None = None,
) -> Observation:
    """Check the arguments, and mark masked and impossible samples as missing."""
    _checks.instance("link", link, Link)
    _checks.one_of("outliers", outliers, POLICIES)
    samples, missing, leading = _frames(received, link.antennas)
    n_symbols = samples.shape[1]
    if link.interferer is None and interferer_prior_llr is not None:
        raise ValueError("interferer_prior_llr was given, but the link has no interferer")
    priors = (
        _prior("prior_llr", prior_llr, leading, link.desired, n_symbols),
        _prior("interferer_prior_llr", interferer_prior_llr, leading, link.interferer, n_symbols),
    )
    bounds = possible_powers(link) if outliers == "erase" else _ANY_POWER
    screened = screen_powers(samples, missing, bounds, workers)
    if outliers == "erase":
        check_scale(screened, link, n_symbols)
    else:
        check_kept(screened, link)
    return Observation(samples, missing, priors, leading)


def observe_unscreened(received: ArrayLike, like: Link, workers: int | None) -> Observation:
    """Check the samples against a link whose powers are not yet known."""
    samples, missing, leading = _frames(received, like.antennas)
    screen_powers(samples, missing, _ANY_POWER, workers)
    return Observation(samples, missing, (None, None), leading)


def require_reference(observation: Observation, link: Link) -> None:
    """Refuse to detect symbols whose sign nothing reveals."""
    user, n_symbols = link.desired, observation.n_symbols
    first_cycle = (user.preamble + user.pilots)[:n_symbols]
    if observation.priors[0] is None and not any(first_cycle) and user.constellation.rotations > 1:
        raise ValueError(
            f"the desired user has no known symbol in a frame of {n_symbols}, so its sign can't be"
            " told: give it pilots or a preamble, or pass prior_llr"
        )


def _frames(
    received: ArrayLike, antennas: int
) -> tuple[NDArray[np.complexfloating], NDArray[np.bool_], tuple[int, ...]]:
    array = np.ma.asanyarray(received) if isinstance(received, list | tuple) else received
    samples, mask = np.asarray(array), np.ma.getmask(array)
    if samples.dtype.kind != "c":
        raise TypeError(f"received must be an array of complex samples, got {samples.dtype}")
    shape = (*samples.shape, 1) if samples.ndim == 1 and antennas == 1 else samples.shape
    if len(shape) < 2 or shape[-1] != antennas or shape[-2] == 0:
        raise ValueError(
            f"received must have shape (..., symbols, antennas = {antennas}) with at least one"
            f" symbol, got shape {samples.shape}"
        )
    flat = (math.prod(shape[:-2]), *shape[-2:])
    _checks.possible_size(*flat)
    if mask is np.ma.nomask:
        return samples.reshape(flat), np.zeros(flat[:2], bool), shape[:-2]
    return samples.reshape(flat), np.ascontiguousarray(mask.reshape(flat).any(-1)), shape[:-2]


def _prior(name: str, llr: ArrayLike | None, leading: tuple[int, ...], user: Any, n: int) -> Prior:
    if llr is None:
        return None
    prior: NDArray[Any] = np.ma.filled(np.ma.asanyarray(llr), 0)
    shape = (*leading, user.bits_in(n))
    if prior.dtype.kind not in "fiu":
        raise TypeError(f"{name} must be an array of real numbers, got {prior.dtype}")
    if prior.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, an LLR per data bit, got {prior.shape}")
    if np.isnan(prior.min(initial=0)):
        raise ValueError(f"{name} holds NaN")
    return prior.reshape(math.prod(leading), shape[-1])
