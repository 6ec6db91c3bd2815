"""The checks and screening that every receiver starts with, and the wrapping that it ends with."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, zip_longest
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hmmjoint import _checks
from hmmjoint._engine.outliers import (
    KEEP_ALL,
    NEIGHBOURS_ONLY,
    POLICIES,
    check_kept,
    check_scale,
    screen_powers,
    thresholds_for,
)
from hmmjoint._model.constellation import GAUSSIAN
from hmmjoint._model.link import Link
from hmmjoint._model.per_user import as_fields
from hmmjoint._model.posterior import Posterior, UserPosterior
from hmmjoint._model.user import User

Samples = NDArray[np.complex128]
Vector = NDArray[np.float64]
Flags = NDArray[np.bool_]
Prior = NDArray[np.floating] | None
_LIKE_POWERS = 1.25  # about 1 dB


@dataclass(frozen=True, eq=False)
class Observation:
    """Samples and priors that fit a link, with one axis of frames. They may be the caller's."""

    received: NDArray[np.complexfloating]  # (frames, symbols, antennas)
    missing: NDArray[np.bool_]  # (frames, symbols)
    priors: tuple[Prior, ...]  # one per user, (frames, bits)
    leading_shape: tuple[int, ...]
    log_gain: float = 0.0  # of the front end's power gain, summed over antennas

    @property
    def n_symbols(self) -> int:
        return self.received.shape[1]

    def heard(self) -> Samples:
        """The samples, with 0 for those that are missing."""
        return np.where(self.missing[..., None], 0, self.received).astype(complex, copy=False)

    def masked(self) -> np.ma.MaskedArray:
        """The samples as a receiver takes them, with the caller's leading axes."""
        mask = np.broadcast_to(self.missing[..., None], self.received.shape)
        return self.unflattened(np.ma.array(self.received, mask=mask))  # type: ignore[return-value]

    def only(self, frames: NDArray[np.intp]) -> "Observation":
        priors = tuple(None if prior is None else prior[frames] for prior in self.priors)
        return Observation(
            self.received[frames], self.missing[frames], priors, frames.shape, self.log_gain
        )

    def hidden_rotations(self, link: Link) -> tuple[int, ...]:
        """How many rotations of each user's (h, x) are equally likely, whatever is received.

        It is 1 where the user's sign can be known, and 0 where every phase is as likely.
        """
        return tuple(
            1
            if prior is not None or any((user.preamble + user.pilots)[: self.n_symbols])
            else user.constellation.rotations
            for user, prior in zip(link.users, self.priors, strict=True)
        )

    def posterior(
        self, extrinsic_llrs: Sequence[Any], channels: Sequence[Any], **fields: Any
    ) -> Posterior:
        """Add the priors, and restore the caller's leading axes.

        The two sequences have an array or None for each user. Users past their ends get None.
        """

        def shaped(array: Any) -> Any:
            return None if array is None else self.unflattened(array)

        if self.log_gain and fields.get("log_likelihood") is not None:
            n_present = np.count_nonzero(~self.missing, axis=1)
            fields["log_likelihood"] = fields["log_likelihood"] - self.log_gain * n_present
        users = []
        for prior, extrinsic, channel in zip_longest(self.priors, extrinsic_llrs, channels):
            llr = extrinsic if extrinsic is None or prior is None else extrinsic + prior
            users.append(UserPosterior(shaped(llr), shaped(channel), shaped(extrinsic)))
        shared = {name: shaped(a) for name, a in (fields | {"missing": self.missing}).items()}
        return Posterior(**as_fields(users), **shared, n_users=len(users))

    def unflattened(self, array: NDArray[Any]) -> NDArray[Any]:
        return array.reshape(self.leading_shape + array.shape[1:])


def observe(
    received: ArrayLike,
    link: Link,
    outliers: str,
    workers: int | None = None,
    prior_llr: ArrayLike | None = None,
    interferer_prior_llr: ArrayLike | None = None,
    priors: Sequence[ArrayLike | None] | None = None,
) -> Observation:
    """Check the arguments, and mark masked and impossible samples as missing."""
    _checks.instance("link", link, Link)
    _checks.one_of("outliers", outliers, POLICIES)
    samples, missing, leading = _frames(received, link.antennas)
    samples = without_front_end(samples, link)
    n_symbols = samples.shape[1]
    short = {"prior_llr": prior_llr, "interferer_prior_llr": interferer_prior_llr}
    given = _checks.per_user("priors", priors, len(link.users), **short)
    checked = tuple(
        _prior(name, llr, leading, user, n_symbols)
        for (name, llr), user in zip(given.items(), link.users, strict=True)
    )
    thresholds = thresholds_for(link) if outliers == "erase" else KEEP_ALL
    screened = screen_powers(samples, missing, thresholds, workers)
    if outliers == "erase":
        check_scale(screened, link, n_symbols)
    else:
        check_kept(screened, link)
    return Observation(samples, missing, checked, leading, log_gain(link))


def without_front_end(samples: NDArray[Any], link: Link) -> NDArray[Any]:
    """Undo the DC offset and the antennas' gains. Zeros, which stand for lost samples, stay."""
    with np.errstate(invalid="ignore", over="ignore"):  # a masked sample may hold anything
        if link.dc_offset:
            samples = samples - samples.any(axis=-1, keepdims=True) * np.array(link.dc_offset)
        return samples * np.reciprocal(link.antenna_gains) if link.antenna_gains else samples


def log_gain(link: Link) -> float:
    """By how much the antennas' gains lower a sample's log-density."""
    return 2 * math.fsum(map(math.log, link.antenna_gains))


def observe_unscreened(
    received: ArrayLike, like: Link, workers: int | None, outliers: str = "keep"
) -> Observation:
    """Check the samples against a link whose powers are not yet known.

    With "erase", zeros and the samples that stand out from their neighbours are marked as missing.
    """
    samples, missing, leading = _frames(received, like.antennas)
    screen_powers(samples, missing, NEIGHBOURS_ONLY if outliers == "erase" else KEEP_ALL, workers)
    return Observation(samples, missing, (None,) * len(like.users), leading)


def require_reference(observation: Observation, link: Link) -> None:
    """Refuse to detect symbols whose sign, or whose sender, nothing reveals."""
    n_symbols = observation.n_symbols
    if observation.hidden_rotations(link)[0] > 1:
        raise ValueError(
            f"the desired user has no known symbol in a frame of {n_symbols}, so its sign can't be"
            " told: give it pilots or a preamble, or pass prior_llr"
        )
    plain = [k for k, prior in enumerate(observation.priors) if prior is None]
    for first, second in combinations(plain, 2):
        if _interchangeable(link.users[first], link.users[second], n_symbols):
            raise ValueError(
                f"users {first} and {second} can't be told apart: they have the same pilots (up to"
                " a factor), constellation and fading, and much the same power. Give them different"
                " pilots, such as (1, SILENT, 0, 0) and (SILENT, 1, 0, 0), or pass priors"
            )


def refuse_breaks(link: Link, name: str) -> None:
    """For a reference that would no longer be exact, or a bound."""
    if link.break_probability:
        raise ValueError(f"{name} can't follow a link that has a break_probability")


def _interchangeable(first: User, second: User, n_symbols: int) -> bool:
    """Whether two users with known symbols could swap their channels and data unnoticed."""
    traits = [(u.constellation, u.fading, u.frequency_offset) for u in (first, second)]
    powers = sorted([first.power, second.power])
    alike = traits[0] == traits[1] and powers[1] <= _LIKE_POWERS * powers[0]
    if not alike or first.constellation is GAUSSIAN:
        return False
    x, z = first.known_symbols(n_symbols), second.known_symbols(n_symbols)
    parallel = abs(np.vdot(x, z)) > (1 - 1e-9) * np.linalg.norm(x) * np.linalg.norm(z)
    return bool(parallel) and np.array_equal(
        first.data_mask(n_symbols), second.data_mask(n_symbols)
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


def _prior(name: str, llr: ArrayLike | None, leading: tuple[int, ...], user: User, n: int) -> Prior:
    if llr is None:
        return None
    if user.constellation is GAUSSIAN:
        raise ValueError(f"{name} was given, but GAUSSIAN symbols carry no bits")
    prior: NDArray[Any] = np.ma.filled(np.ma.asanyarray(llr), 0)
    shape = (*leading, user.bits_in(n))
    if prior.dtype.kind not in "fiu":
        raise TypeError(f"{name} must be an array of real numbers, got {prior.dtype}")
    if prior.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, an LLR per data bit, got {prior.shape}")
    if np.isnan(prior.min(initial=0)):
        raise ValueError(f"{name} holds NaN")
    return prior.reshape(math.prod(leading), shape[-1])
